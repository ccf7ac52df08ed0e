/* SPDX-License-Identifier: MIT */
/* The x86-64 runtime: instructions, CPUs, traps and ring 3. */
#ifndef GUEST_X86_CPU_H
#define GUEST_X86_CPU_H

#include "tests/guests/runtime/guest.h"
#include "tests/guests/x86/runtime/layout.h"

#define CR4_PCE BIT(8)

/* Instructions */

struct cpuid {
	uint32_t eax, ebx, ecx, edx;
};

static inline struct cpuid cpuid(uint32_t leaf)
{
	struct cpuid r;

	asm volatile("cpuid"
		     : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
		     : "a"(leaf), "c"(0));
	return r;
}

static inline uint64_t rdmsr(uint32_t msr)
{
	uint32_t low, high;

	asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr) : "memory");
	return (uint64_t)high << 32 | low;
}

static inline void wrmsr(uint32_t msr, uint64_t value)
{
	asm volatile("wrmsr" : : "c"(msr), "a"((uint32_t)value), "d"(value >> 32) : "memory");
}

static inline uint64_t rdpmc(uint32_t index)
{
	uint32_t low, high;

	asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index) : "memory");
	return (uint64_t)high << 32 | low;
}

static inline void outb(uint16_t port, uint8_t value)
{
	asm volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

static inline uint8_t inb(uint16_t port)
{
	uint8_t value;

	asm volatile("inb %1, %0" : "=a"(value) : "Nd"(port));
	return value;
}

static inline void interrupts_on(void)
{
	asm volatile("sti" : : : "memory");
}

static inline void interrupts_off(void)
{
	asm volatile("cli" : : : "memory");
}

void allow_user_rdpmc(bool allow);

/* Traps */

struct trap_frame {
	uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax;
	uint64_t vector, error_code, rip, cs, rflags, rsp, ss;
};

struct gate {
	uint16_t offset_low, selector, type, offset_middle;
	uint64_t offset_high;
};

/* All CPUs share the table and the handlers. A trap with no handler or fixup ends the guest. */
extern struct gate idt[VECTORS];
void trap_set_handler(unsigned int vector, void (*handler)(const struct trap_frame *frame));
void trap_init(void);
struct gate kernel_gate(const void *entry);
void load_idt(const struct gate table[VECTORS]);
extern const char spare_gp_stub[];

/* Wraps one instruction in an asm statement: a fault at exactly its address is noted and skipped.
 */
#define CATCH(instruction)              \
	"8: " instruction "\n9:\n"      \
	".pushsection .fixups, \"a\"\n" \
	".quad 8b, 9b\n"                \
	".popsection\n"

struct fault {
	bool taken;
	uint8_t vector;
	uint8_t ring;
	uint32_t error_code;
	uint64_t rip;
};

/* The fault that CATCH noted on this CPU since the last call, if any. */
struct fault fault_collect(void);
bool is_gp(struct fault fault, uint32_t error_code);

struct fault try_rdmsr(uint32_t msr, uint64_t *value);
struct fault try_wrmsr(uint32_t msr, uint64_t value);
struct fault try_rdpmc(uint32_t index, uint64_t *value);

/* Loads ES. A selector past the GDT's end gives a #GP that has nothing to do with the PMU. */
struct fault try_load_segment(uint16_t selector);
extern const char load_segment_instruction[];

/* Waits for a byte from the serial port. */
char console_get(void);

/* CPUs */

struct tss {
	uint32_t reserved;
	uint64_t rsp0;
	uint8_t unused[90];
	uint16_t io_map;
} __attribute__((packed));

/* Both stacks lie inside, so the stack pointer tells the CPU in either ring. */
struct cpu {
	struct tss tss;
	unsigned int index;
	struct fault fault;
	_Alignas(16) uint8_t user_stack[4096];
	uint8_t kernel_stack[];
} __attribute__((aligned(CPU_AREA_SIZE)));

static inline struct cpu *this_cpu(void)
{
	char *stack;

	asm("mov %%rsp, %0" : "=r"(stack));
	return (struct cpu *)(stack - (uintptr_t)stack % CPU_AREA_SIZE);
}

/* Calls the function in ring 3, with the interrupt flag as it is. */
void run_in_user(void (*function)(void *argument), void *argument);

unsigned int cpu_count(void);

/* Runs the function on CPUs 0 to count - 1 at once and waits for all. The first call starts them.
 */
void run_on_cpus(unsigned int count, void (*function)(unsigned int cpu));

/* The life of every CPU but the first. */
_Noreturn void smp_serve(void);

#endif
