// SPDX-License-Identifier: MIT
/* The IDT, trap handlers, and instructions that may fault. */
#include "tests/guests/x86/runtime/cpu.h"

#define GATE_INTERRUPT 0x8e00
#define GATE_DPL3      0x6000
#define EXCEPTIONS     32

struct fixup {
	uint64_t instruction, resume;
};

/* Shared with entry.S and the linker script. */
extern const struct fixup fixups_start[], fixups_end[];
extern const char trap_stubs[VECTORS][TRAP_STUB_SIZE], leave_user[];
void trap_dispatch(struct trap_frame *frame);

struct gate idt[VECTORS];
static void (*handlers[VECTORS])(const struct trap_frame *frame);

struct gate kernel_gate(const void *entry)
{
	const uintptr_t offset = (uintptr_t)entry;

	return (struct gate){ .offset_low = (uint16_t)offset,
			      .selector = KERNEL_CS,
			      .type = GATE_INTERRUPT,
			      .offset_middle = (uint16_t)(offset >> 16) };
}

void trap_init(void)
{
	for (unsigned int vector = 0; vector < VECTORS; vector++)
		idt[vector] = kernel_gate(trap_stubs[vector]);
	idt[VECTOR_BP] = kernel_gate(leave_user);
	idt[VECTOR_BP].type |= GATE_DPL3;
}

void load_idt(const struct gate table[VECTORS])
{
	const struct {
		uint16_t limit;
		const struct gate *base;
	} __attribute__((packed)) pointer = { VECTORS * sizeof(*table) - 1, table };

	asm volatile("lidt %0" : : "m"(pointer) : "memory");
}

void trap_set_handler(unsigned int vector, void (*handler)(const struct trap_frame *frame))
{
	handlers[vector] = handler;
}

static bool fix_up(struct trap_frame *frame)
{
	for (const struct fixup *fixup = fixups_start; fixup < fixups_end; fixup++) {
		if (fixup->instruction != frame->rip)
			continue;
		this_cpu()->fault = (struct fault){ .taken = true,
						    .vector = (uint8_t)frame->vector,
						    .ring = frame->cs & 3,
						    .error_code = (uint32_t)frame->error_code,
						    .rip = frame->rip };
		frame->rip = fixup->resume;
		return true;
	}
	return false;
}

void trap_dispatch(struct trap_frame *frame)
{
	const bool is_fault = frame->vector < EXCEPTIONS && frame->vector != VECTOR_NMI;

	if (handlers[frame->vector])
		handlers[frame->vector](frame);
	else if (!is_fault || !fix_up(frame))
		bail_out("CPU %u: vector %lu, error code 0x%lx, at 0x%lx:0x%lx, RCX 0x%lx",
			 this_cpu()->index, frame->vector, frame->error_code, frame->cs, frame->rip,
			 frame->rcx);
}

struct fault fault_collect(void)
{
	const struct fault fault = this_cpu()->fault;

	this_cpu()->fault = (struct fault){ 0 };
	return fault;
}

bool is_gp(struct fault fault, uint32_t error_code)
{
	return fault.taken && fault.vector == VECTOR_GP && fault.error_code == error_code;
}

struct fault try_rdmsr(uint32_t msr, uint64_t *value)
{
	uint32_t low = 0, high = 0;

	asm volatile(CATCH("rdmsr") : "+a"(low), "+d"(high) : "c"(msr) : "memory");
	*value = (uint64_t)high << 32 | low;
	return fault_collect();
}

struct fault try_wrmsr(uint32_t msr, uint64_t value)
{
	asm volatile(CATCH("wrmsr")
		     :
		     : "c"(msr), "a"((uint32_t)value), "d"(value >> 32)
		     : "memory");
	return fault_collect();
}

struct fault try_rdpmc(uint32_t index, uint64_t *value)
{
	uint32_t low = 0, high = 0;

	asm volatile(CATCH("rdpmc") : "+a"(low), "+d"(high) : "c"(index) : "memory");
	*value = (uint64_t)high << 32 | low;
	return fault_collect();
}

struct fault try_load_segment(uint16_t selector)
{
	asm volatile(".globl load_segment_instruction\n"
		     "load_segment_instruction:\n" CATCH("mov %0, %%es")
		     :
		     : "r"(selector)
		     : "memory");
	return fault_collect();
}
