// SPDX-License-Identifier: MIT
/* Does the one bad thing that a line on the console names. The VMM must neither crash nor hang. */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/runtime/pmu.h"
#include "tests/guests/x86/soft/paging.h"

#define NOT_RAM	       UINT64_C(0x80000000)
#define FAR_BEYOND_RAM UINT64_C(0xfffffff000)
#define NOT_CANONICAL  UINT64_C(0x8000000000000000)
#define IOAPIC	       0xfec00000
#define LAPIC	       0xfee00000
#define EXCEPTIONS     32
#define VECTOR_UD      6

static _Alignas(PAGE_SIZE) uint8_t frame[PAGE_SIZE];

static void jump_to(const volatile void *address)
{
	asm volatile("jmp *%0" : : "r"(address) : "memory");
}

static void trap_with_idt(uint64_t base)
{
	load_idt((const struct gate *)base);
	asm volatile("ud2");
}

static void jump_outside_ram(void)
{
	jump_to(map_scratch(0, NOT_RAM | PTE_ALL));
}

static void jump_to_device(void)
{
	jump_to((void *)LAPIC);
}

static void jump_not_canonical(void)
{
	jump_to((void *)NOT_CANONICAL);
}

static void run_off_ram(void)
{
	volatile uint8_t *const last = (uint8_t *)map_scratch(0, (uintptr_t)frame | PTE_ALL) + 4095;

	map_scratch(1, FAR_BEYOND_RAM | PTE_ALL);
	*last = 0xb8; /* MOV, whose operand is in the next page */
	jump_to(last);
}

/* Every size at every offset, so some accesses cross registers, and some leave the page. */
static void wild_mmio(void)
{
	static const uint64_t targets[] = { NOT_RAM, FAR_BEYOND_RAM, IOAPIC, LAPIC };

	map_scratch(1, (uintptr_t)frame | PTE_ALL);
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		const char *const page = map_scratch(0, targets[i] | PTE_ALL);

		for (size_t offset = 0; offset < PAGE_SIZE; offset++)
			asm volatile("notb (%0); notw (%0); notl (%0); notq (%0)"
				     :
				     : "r"(page + offset)
				     : "memory");
	}
}

static void wild_ioapic(void)
{
	volatile uint32_t *const ioapic = map_scratch(0, IOAPIC | PTE_ALL);

	for (uint32_t index = 0; index < 0x200; index++) {
		ioapic[0] = index;
		ioapic[4] = ~ioapic[4];
	}
}

static void wild_x2apic(void)
{
	uint64_t value;

	trap_set_handler(VECTOR_GP, NULL);
	apic_enter_x2apic();
	for (uint32_t msr = 0x800; msr < 0xc00; msr++) {
		try_rdmsr(msr, &value);
		try_wrmsr(msr, ~value);
		try_wrmsr(msr, 0xff);
	}
}

static void idt_outside_ram(void)
{
	trap_with_idt((uintptr_t)map_scratch(0, NOT_RAM | PTE_ALL));
}

static void idt_unmapped(void)
{
	trap_with_idt(SCRATCH);
}

static void idt_of_junk(void)
{
	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = 0x8e;
	trap_with_idt((uintptr_t)frame);
}

static void triple_fault(void)
{
	trap_with_idt((uintptr_t)frame);
}

/* Of all handlers, only guest_exit(0) needs no stack. */
static void trap_on_stack(uint64_t top)
{
	idt[VECTOR_UD] = kernel_gate(guest_exit);
	asm volatile("mov %0, %%rsp; ud2" : : "r"(top), "D"(0));
}

static void stack_unmapped(void)
{
	trap_on_stack(SCRATCH + PAGE_SIZE);
}

static void stack_outside_ram(void)
{
	trap_on_stack((uintptr_t)map_scratch(0, NOT_RAM | PTE_ALL) + PAGE_SIZE);
}

static void root_table_outside_ram(void)
{
	asm volatile("mov %0, %%cr3" : : "r"(FAR_BEYOND_RAM) : "memory");
}

static void page_table_outside_ram(void)
{
	page_directory()[1] = NOT_RAM | PTE_ALL;
	*(volatile uint8_t *)map_scratch(0, 0) = 1;
}

static void page_table_in_device(void)
{
	page_directory()[1] = LAPIC | PTE_ALL;
	jump_to(map_scratch(6, 0));
}

/* The rest never end. */

static void endless_loop(void)
{
	asm volatile("cli; jmp .");
}

static void endless_halt(void)
{
	asm volatile("1: cli; hlt; jmp 1b");
}

/* No instruction ever completes: the handler is the fault, and each frame lands on the last. */
static void endless_faults(void)
{
	static const size_t first_ist_at = 36;
	extern const char undefined_instruction[];

	*(volatile uint32_t *)((char *)&this_cpu()->tss + first_ist_at) =
		(uint32_t)(uintptr_t)frame + PAGE_SIZE;
	idt[VECTOR_UD] = kernel_gate(undefined_instruction);
	idt[VECTOR_UD].type |= 1;
	asm volatile("undefined_instruction: ud2" : : : "memory");
}

static void endless_timer(void)
{
	apic_write(APIC_LVT_TIMER, APIC_TIMER_PERIODIC | VECTOR_PMI);
	apic_write(APIC_TIMER_DIVIDE, APIC_DIVIDE_BY_1);
	apic_write(APIC_TIMER_INITIAL, 1);
	endless_halt();
}

static const struct {
	const char *name;
	void (*commit)(void);
} acts[] = {
	{ "jump-outside-ram", jump_outside_ram },
	{ "jump-to-device", jump_to_device },
	{ "jump-not-canonical", jump_not_canonical },
	{ "run-off-ram", run_off_ram },
	{ "wild-mmio", wild_mmio },
	{ "wild-ioapic", wild_ioapic },
	{ "wild-x2apic", wild_x2apic },
	{ "idt-outside-ram", idt_outside_ram },
	{ "idt-unmapped", idt_unmapped },
	{ "idt-of-junk", idt_of_junk },
	{ "triple-fault", triple_fault },
	{ "stack-unmapped", stack_unmapped },
	{ "stack-outside-ram", stack_outside_ram },
	{ "root-table-outside-ram", root_table_outside_ram },
	{ "page-table-outside-ram", page_table_outside_ram },
	{ "page-table-in-device", page_table_in_device },
	{ "endless-loop", endless_loop },
	{ "endless-halt", endless_halt },
	{ "endless-faults", endless_faults },
	{ "endless-timer", endless_timer },
};

static void on_exception(const struct trap_frame *trap)
{
	print("exception %lu\n", trap->vector);
	guest_exit(0);
}

static void read_line(char *line, size_t size)
{
	for (size_t length = 0; length < size - 1; length++) {
		const char c = console_get();

		if (c == '\n')
			return;
		line[length] = c;
	}
}

static bool same_text(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

void guest_main(void)
{
	static char name[64];

	pmu_require();
	paging_init();
	for (unsigned int vector = 0; vector < EXCEPTIONS; vector++)
		trap_set_handler(vector, on_exception);
	counter_start(0, EVTSEL_RINGS);
	read_line(name, sizeof(name));
	for (size_t i = 0; i < ARRAY_SIZE(acts); i++) {
		if (same_text(name, acts[i].name)) {
			print("committing %s\n", name);
			acts[i].commit();
			return;
		}
		print("known: %s\n", acts[i].name);
	}
	bail_out("there is no such act");
}
