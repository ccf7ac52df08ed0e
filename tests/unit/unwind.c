/* SPDX-License-Identifier: MIT */
/* The walker, on stacks that no compiler would make. */
#include "vmm/profile/unwind.h"
#include "arch/arm/profile.h"
#include "arch/x86/profile.h"
#include "tests/unit/unit.h"

static uint64_t ram[4096];
static const struct guest_memory memory = { .regions = { { 0, sizeof(ram), (uint8_t *)ram } } };
static struct call_chain chain;

static bool identity(const struct cpu_view *view, uint64_t address, uint64_t *physical)
{
	*physical = address;
	return true;
}

static void put_record(uint64_t address, uint64_t fp, uint64_t return_address)
{
	ram[address / 8] = fp;
	ram[address / 8 + 1] = return_address;
}

/* The addresses in hex, with a bar where user code begins. */
static const char *walk(const struct profile_arch *arch, struct stopped_frame frame)
{
	static char text[4096];
	size_t length = 0;

	unwind(arch->frames, &(struct cpu_view){ frame, true, 0, &memory, identity, NULL }, &chain);
	for (uint32_t i = 0; i < chain.length; i++)
		length += (size_t)g_snprintf(text + length, sizeof(text) - length, "%s%lx",
					     i == chain.kernel_length ? "|" : " ",
					     chain.addresses[i]);
	return text;
}

#define expect(arch, text, ...) \
	ck_assert_str_eq(walk(&arch##_profile_arch, (struct stopped_frame){ __VA_ARGS__ }), text)

START_TEST(x86_crosses_nested_interrupts)
{
	put_record(0x1000, 0x2001, 0xa1);
	ram[0x2000 / 8 + 4] = 0x800; /* on a lower stack */
	ram[0x2000 / 8 + 16] = 0xa2;
	put_record(0x800, 0x3001, 0xa3);
	ram[0x3000 / 8 + 4] = 0x4000;
	ram[0x3000 / 8 + 16] = 0xa4;
	ram[0x3000 / 8 + 17] = 0x33;
	put_record(0x4000, 0x2001, 0xa5); /* user code cannot lead back into the kernel */
	expect(x86, " a0 a1 a2 a3|a4 a5", .pc = 0xa0, .fp = 0x1000);
}
END_TEST

START_TEST(x86_finds_the_caller_in_a_prologue)
{
	ram[0x100 / 8] = 0xc3e5894855;
	put_record(0x1000, 0xb1, 0xb2);
	put_record(0x2000, 0, 0xb3);
	expect(x86, " 100 b1 b3", .pc = 0x100, .sp = 0x1000, .fp = 0x2000);
	expect(x86, " 101 b2 b3", .pc = 0x101, .sp = 0x1000, .fp = 0x2000);
	expect(x86, " 104 b1 b3", .pc = 0x104, .sp = 0x1000, .fp = 0x2000);
}
END_TEST

START_TEST(arm64_takes_a_leafs_caller_from_saved_registers)
{
	ram[0x100 / 8] = 0xd65f03c0d503201f; /* nop; ret */
	put_record(0x1000, 0x2130, 0xc0);
	put_record(0x2130, 0x3000, 0x100);
	put_record(0x2000 + 29 * 8, 0x3000, 0xc4);
	put_record(0x2000 + 32 * 8, 0x100, 5);
	put_record(0x3000, 0, 0xc8);
	expect(arm64, " 400 c0 100 c4 c8", .pc = 0x400, .fp = 0x1000);
}
END_TEST

START_TEST(bad_stacks_end_the_walk)
{
	put_record(0x1000, 0x1010, 0xd1);
	put_record(0x1010, 0x1000, 0xd2);
	expect(x86, " d0 d1 d2", .pc = 0xd0, .fp = 0x1000);
	expect(x86, " d0", .pc = 0xd0, .fp = 0x1004);
	expect(x86, " d0", .pc = 0xd0, .fp = sizeof(ram) - 8);
	expect(x86, " d0", .pc = 0xd0, .fp = UINT64_MAX - 6);
	ram[0x2000 / 8 + 4] = 0x2001;
	ram[0x2000 / 8 + 16] = 0xd3;
	expect(x86, " d0 d3", .pc = 0xd0, .fp = 0x2001);
	for (uint64_t fp = 0x3000; fp < 0x7000; fp += 16)
		put_record(fp, fp + 16, 0xd4);
	walk(&x86_profile_arch, (struct stopped_frame){ .pc = 0xd0, .fp = 0x3000 });
	ck_assert_uint_eq(chain.length, CALL_CHAIN_MAX);
}
END_TEST

static void clear(void)
{
	memset(ram, 0, sizeof(ram));
}

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, clear, NULL);
	tcase_add_test(tests, x86_crosses_nested_interrupts);
	tcase_add_test(tests, x86_finds_the_caller_in_a_prologue);
	tcase_add_test(tests, arm64_takes_a_leafs_caller_from_saved_registers);
	tcase_add_test(tests, bad_stacks_end_the_walk);
}
