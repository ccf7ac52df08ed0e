// SPDX-License-Identifier: MIT
/* Sets a hart up, waits for a key while the test saves and restores it, and checks what it set. */
#include "tests/guests/riscv/code.h"

#define SBI_LEGACY_GETCHAR 2
#define COUNTER		   3
#define FCSR_VALUE	   0x65

static _Alignas(PAGE_SIZE) uint32_t page[PAGE_SIZE / 4];

void guest_main(void)
{
	uint64_t float_bits;

	start_paging();
	map_page((uintptr_t)page, PTE_V | PTE_R | PTE_W);
	store(WINDOW);
	csr_set(sstatus, SSTATUS_FS);
	csr_write(fcsr, FCSR_VALUE);
	asm volatile("fmv.d.x ft11, %0" : : "r"(RAM) : "ft11");
	csr_write(sie, BIT(IRQ_OVERFLOW));
	sbi(SBI_PMU, PMU_CONFIGURE, COUNTER, 1, PMU_SINH, EVENT_INSTRUCTIONS);
	sbi(SBI_PMU, PMU_COUNTER_START, COUNTER, 1, PMU_SET_VALUE, -UINT64_C(100));

	print("# waiting\n");
	while (sbi(SBI_LEGACY_GETCHAR, 0, 0).error != 'g')
		relax();

	asm volatile("fmv.x.d %0, ft11" : "=r"(float_bits));
	check(float_bits == RAM && csr_read(fcsr) == FCSR_VALUE, "floating point is kept");
	check_equal(load(WINDOW), WINDOW, "so is paging");
	run_in_user(path, 1000);
	check(trap.cause == CAUSE_INTERRUPT(IRQ_OVERFLOW) &&
		      trap.pc - user_alias == path_steps[100 % PATH_LENGTH],
	      "and the counter overflows where it would have");
}
