// SPDX-License-Identifier: MIT
/* The SBI, interrupts and traps, with 2 harts; then requests that make no sense. */
#include "tests/guests/riscv/code.h"

#define DEVICE_TREE_MAGIC 0xedfe0dd0
#define SLEEP_TICKS	  5000000
#define UART_IER_THRI	  2
#define FS_INITIAL	  0x2000
#define NOTHING_THERE	  0x08000000
#define BEYOND_RAM	  (RAM + 0x3ff00000)

static volatile uint64_t second_id, second_ipis;

static bool traps(code_t *code, uint64_t cause)
{
	trap.count = 0;
	code(0);
	return trap.count == 1 && trap.cause == cause && trap.pc == (uintptr_t)code;
}

/* Lets pending interrupts in for a moment. */
static bool takes(unsigned int irq)
{
	trap.count = 0;
	csr_write(sie, BIT(irq));
	csr_set(sstatus, SSTATUS_SIE);
	csr_clear(sstatus, SSTATUS_SIE);
	return trap.count == 1 && trap.cause == CAUSE_INTERRUPT(irq);
}

static void test_start(void)
{
	uintptr_t running_at;

	/* path_steps has the address that the linker meant. */
	asm("lla %0, path" : "=r"(running_at));
	check_equal(running_at, path_steps[0], "the image is where it was linked");
	check_equal(boot_hart, 0, "hart 0 boots");
	check_equal(*device_tree, DEVICE_TREE_MAGIC, "and is given a device tree");
}

static void test_base(void)
{
	static const uint64_t extensions[] = { SBI_TIME, SBI_IPI,  SBI_RFENCE, SBI_HSM,
					       SBI_SRST, SBI_DBCN, SBI_PMU };
	static const char line[] = "# through the debug console\n";

	check_equal(sbi(SBI_BASE, BASE_SPEC_VERSION, 0).value, 2 << 24, "the SBI is 2.0");
	for (unsigned int i = 0; i < ARRAY_SIZE(extensions); i++)
		check(sbi(SBI_BASE, BASE_PROBE_EXTENSION, extensions[i]).value &&
			      sbi(extensions[i], 99, 0).error == SBI_ERR_NOT_SUPPORTED,
		      "extension 0x%lx is there, without a function 99", extensions[i]);
	check(!sbi(SBI_BASE, BASE_PROBE_EXTENSION, 0x1234).value &&
		      sbi(0x1234, 0, 0).error == SBI_ERR_NOT_SUPPORTED,
	      "an unknown one is not");
	check_equal(sbi(SBI_DBCN, DBCN_WRITE, sizeof(line) - 1, (uintptr_t)line).value,
		    sizeof(line) - 1, "the debug console takes a line");
}

static void test_instructions(void)
{
	check(traps(breakpoint, CAUSE_BREAKPOINT), "EBREAK traps");
	check(traps(all_zeros, CAUSE_ILLEGAL), "zeros are illegal");
	check(traps(read_mstatus, CAUSE_ILLEGAL), "M-mode's registers are out of reach");
	trap.count = 0;
	run_in_user(read_sstatus, 0);
	check(trap.count == 1 && trap.cause == CAUSE_ILLEGAL, "as are S-mode's from U-mode");

	csr_clear(sstatus, SSTATUS_FS);
	trap.count = 0;
	square_root(0);
	check(trap.count == 3 && trap.cause == CAUSE_ILLEGAL, "floating point can be off");
	csr_set(sstatus, FS_INITIAL);
	check_equal(square_root(UINT64_C(1234567) * 1234567), 1234567, "and on");
	check_equal(csr_read(sstatus) & SSTATUS_FS, SSTATUS_FS, "which makes its state dirty");
}

static void test_timer(void)
{
	const uint64_t due = ticks() + SLEEP_TICKS;

	set_timer(due);
	check(!takes(IRQ_TIMER), "the timer is not early");
	asm volatile("wfi");
	check_between(ticks(), due, due + 100, "WFI waits for it");
	check(takes(IRQ_TIMER), "it interrupts");
	check(takes(IRQ_TIMER), "and stays pending");
	set_timer(UINT64_MAX);
	check(!takes(IRQ_TIMER), "until it is set again");
}

static bool is_pending(unsigned int irq)
{
	return csr_read(sip) & BIT(irq);
}

static void answer_ipi(uint64_t hart)
{
	second_id = hart;
	csr_write(sie, BIT(IRQ_SOFTWARE));
	while (!is_pending(IRQ_SOFTWARE))
		asm volatile("wfi");
	csr_clear(sip, BIT(IRQ_SOFTWARE));
	second_ipis++;
	send_ipi(BIT(0));
}

static void test_harts(void)
{
	check(start_hart(0, answer_ipi) == SBI_ERR_ALREADY_AVAILABLE, "hart 0 cannot start again");
	for (unsigned int round = 1; round <= 2; round++) {
		second_id = 0;
		check_equal(start_hart(1, answer_ipi), 0, "hart 1 starts");
		check(eventually(second_id == 1), "and knows its number");
		check_equal(sbi(SBI_HSM, HSM_STATUS, 1).value, HART_STARTED, "it waits");
		check_equal(sbi(SBI_RFENCE, RFENCE_FENCE_I, 3, 0).error, 0, "through a fence");
		send_ipi(BIT(1));
		check(eventually(takes(IRQ_SOFTWARE)) && second_ipis == round, "it answers an IPI");
		csr_clear(sip, BIT(IRQ_SOFTWARE));
		check(eventually(sbi(SBI_HSM, HSM_STATUS, 1).value == HART_STOPPED), "and stops");
	}
}

/* Printing would disturb the UART's interrupt, so the checks come last. */
static void test_plic(void)
{
	*word_at(PLIC_PRIORITY(UART_SOURCE)) = 1;
	*word_at(PLIC_THRESHOLD(0)) = 0;
	*word_at(PLIC_ENABLE(1)) = 1 << UART_SOURCE;
	*byte_at(UART_IER) = UART_IER_THRI;
	const bool for_another_hart = takes(IRQ_EXTERNAL);

	*word_at(PLIC_ENABLE(1)) = 0;
	*word_at(PLIC_THRESHOLD(0)) = 1;
	*word_at(PLIC_ENABLE(0)) = 1 << UART_SOURCE;
	const bool at_threshold = takes(IRQ_EXTERNAL);

	*word_at(PLIC_THRESHOLD(0)) = 0;
	const bool above_threshold = takes(IRQ_EXTERNAL);
	const uint32_t claimed = *word_at(PLIC_CLAIM(0));
	const bool while_claimed = takes(IRQ_EXTERNAL);

	*word_at(PLIC_CLAIM(0)) = claimed;
	const bool still_raised = takes(IRQ_EXTERNAL) && *word_at(PLIC_CLAIM(0)) == claimed;

	*byte_at(UART_IER) = 0;
	*word_at(PLIC_CLAIM(0)) = claimed;
	check(!for_another_hart, "the PLIC heeds each hart's enables");
	check(!at_threshold && above_threshold, "and its threshold");
	check_equal(claimed, UART_SOURCE, "a claim names the UART");
	check(!while_claimed && still_raised, "which interrupts again only after completion");
	check(!takes(IRQ_EXTERNAL) && !*word_at(PLIC_CLAIM(0)), "and not once it is quiet");
}

static void test_bad_calls(void)
{
	static const struct {
		const char *name;
		struct sbi_call call;
	} calls[] = {
		{ "starting a missing hart", { SBI_HSM, HSM_START, { UINT64_MAX, RAM } } },
		{ "starting hart 2^32 + 1", { SBI_HSM, HSM_START, { BIT(32) + 1, RAM } } },
		{ "the status of a missing hart", { SBI_HSM, HSM_STATUS, { 2 } } },
		{ "an IPI to a missing hart", { SBI_IPI, 0, { 1, 1000 } } },
		{ "an IPI whose hart number wraps", { SBI_IPI, 0, { 4, UINT64_MAX - 1 } } },
		{ "a fence on a missing hart", { SBI_RFENCE, RFENCE_SFENCE_VMA, { 1, BIT(40) } } },
		{ "a reserved kind of reset", { SBI_SRST, 0, { 3 } } },
		{ "printing from outside RAM", { SBI_DBCN, DBCN_WRITE, { 8, BEYOND_RAM } } },
		{ "printing from above 2^64", { SBI_DBCN, DBCN_WRITE, { 8, RAM, 1 } } },
		{ "reading to outside RAM", { SBI_DBCN, DBCN_READ, { 8, UINT64_MAX - 3 } } },
		{ "asking for a missing counter", { SBI_PMU, PMU_COUNTER_INFO, { BIT(32) } } },
		{ "starting one", { SBI_PMU, PMU_COUNTER_START, { UINT64_MAX, UINT64_MAX } } },
		{ "reading one", { SBI_PMU, PMU_FIRMWARE_READ, { UINT64_MAX } } },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(calls); i++)
		check_equal(sbi_call(calls[i].call).error, SBI_ERR_INVALID_PARAM, "%s is refused",
			    calls[i].name);
	check_equal(sbi(SBI_HSM, HSM_START, 1, BEYOND_RAM).error, SBI_ERR_INVALID_ADDRESS,
		    "a hart cannot start outside RAM");
}

static void scribble(uintptr_t from, uintptr_t size)
{
	for (uintptr_t at = from; at < from + size; at += 4) {
		*word_at(at) = ~*word_at(at);
		*word_at(at) = UINT32_MAX;
		*byte_at(at + 3) = (uint8_t)at;
	}
}

static void test_nonsense(void)
{
	store(NOTHING_THERE + 4);
	store(BEYOND_RAM + 4);
	check(load(NOTHING_THERE + 4) != NOTHING_THERE + 4 || trap.pc == (uintptr_t)load,
	      "there is no memory below RAM");
	check(load(BEYOND_RAM + 4) != BEYOND_RAM + 4 || trap.pc == (uintptr_t)load, "nor above");
	trap.count = 0;
	run_in_user((code_t *)NOTHING_THERE, 0);
	check(trap.count == 1 && trap.pc == NOTHING_THERE, "a jump there is an exception");
	scribble(PLIC, 0x3000);
	scribble(PLIC_THRESHOLD(0), 0x4000);
	scribble(PLIC + 0x3ff000, 0x1000);
	check_equal(sbi(SBI_HSM, HSM_STATUS, 0).error, 0, "junk in the PLIC is survived");
}

void guest_main(void)
{
	test_start();
	test_base();
	test_instructions();
	test_timer();
	test_harts();
	test_plic();
	test_bad_calls();
	test_nonsense();
}
