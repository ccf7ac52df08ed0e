/* SPDX-License-Identifier: MIT */
/* The timing model's mechanisms, each against the figure that docs/timing.md gives for it. */
#include "vmm/soft/timing/timing.h"
#include "tests/unit/unit.h"

#define CODE	0x400000
#define DATA	0x10000000
#define LINE	64
#define PAGE	4096
#define NOTHING TIMING_NOTHING

static struct timing timing;
static struct timing_core *core;

static uint64_t same_address(void *opaque, uint64_t address)
{
	return address;
}

static void start(uint32_t cpus)
{
	timing_reset(&timing);
	timing = (struct timing){ cpus, .physical_address = same_address };
	core = timing_core_of(&timing, 0, VPMU_MODE_USER);
}

static uint64_t total(enum vpmu_event event)
{
	return timing_total(core, event);
}

/* Its address comes from one register, and its result goes to another. */
static struct timing_op op_of(uint8_t access, uint8_t from, uint8_t to, uint8_t latency)
{
	return (struct timing_op){ .address_sources = { from, NOTHING },
				   .sources = { NOTHING, NOTHING, NOTHING, NOTHING },
				   .targets = { to, NOTHING, NOTHING },
				   .uops = 1,
				   .latency = latency,
				   .unit = NOTHING,
				   .size = 2,
				   .access = access & 7U };
}

static void run(struct timing_op op, uint64_t data_address)
{
	timing_execute(core, &op, &(struct timing_run){ CODE, data_address, CODE + 2 });
}

static void branch(enum vpmu_branch_kind kind, uint64_t address, uint64_t target)
{
	struct timing_op op = op_of(0, NOTHING, NOTHING, 1);

	op.is_branch = true;
	op.branch = kind & 7U;
	timing_execute(core, &op, &(struct timing_run){ address, 0, target });
}

/* The cycles of each load in the second of two passes, in an order that no prefetcher follows. */
static double cycles_per_load(uint64_t size, bool depend)
{
	const uint64_t lines = size / LINE;
	uint64_t before = 0;

	start(1);
	for (uint64_t i = 0; i < 2 * lines; i++) {
		if (i == lines)
			before = total(VPMU_EVENT_CYCLES);
		run(op_of(TIMING_LOADS, depend ? 0 : NOTHING, 0, 0), DATA + i * 27 % lines * LINE);
		branch(VPMU_BRANCH_JMP, CODE, CODE);
	}
	return (double)(total(VPMU_EVENT_CYCLES) - before) / (double)lines;
}

START_TEST(chains_take_their_latency_and_others_the_width)
{
	start(1);
	for (int i = 0; i < 600; i++)
		run(op_of(0, 0, 0, 3), 0);
	ck_assert_uint_eq(total(VPMU_EVENT_CYCLES) - core->collected[VPMU_EVENT_CYCLES], 1800);
	start(1);
	for (int i = 0; i < 600; i++)
		run(op_of(0, NOTHING, 0, 3), 0);
	ck_assert_uint_eq(total(VPMU_EVENT_CYCLES) - core->collected[VPMU_EVENT_CYCLES], 100 + 3);
}
END_TEST

/* Each page gets 64 / 27 loads in a row, and then the TLBs' misses add to the larger sizes. */
START_TEST(each_level_has_its_size_and_latency)
{
	ck_assert_double_eq_tol(cycles_per_load(32 << 10, true), 4, 0.01);
	ck_assert_double_eq_tol(cycles_per_load(64 << 10, true), 14, 0.5);
	ck_assert_double_eq_tol(cycles_per_load(512 << 10, true), 14 + 3, 1.5);
	ck_assert_double_eq_tol(cycles_per_load(4 << 20, true), 50 + 3, 1.5);
	ck_assert_double_eq_tol(cycles_per_load(128 << 20, true), 280 + 17, 3);
}
END_TEST

START_TEST(misses_overlap_unless_they_depend)
{
	ck_assert_double_eq_tol(cycles_per_load(4 << 20, false), 5, 0.5);
	ck_assert_double_lt(cycles_per_load(128 << 20, false), 280.0 / 12);
}
END_TEST

START_TEST(the_window_bounds_the_overlap)
{
	for (uint32_t gap = 100; gap <= 400; gap += 300) {
		start(1);
		for (uint64_t i = 0; i < 100 * (uint64_t)gap; i++) {
			run(op_of(i % gap ? 0 : TIMING_LOADS, NOTHING, 1, 0), DATA + i * 27 * LINE);
			if (i % 10 == 9)
				branch(VPMU_BRANCH_JMP, CODE, CODE);
		}
		ck_assert_int_eq(total(VPMU_EVENT_CYCLES) > UINT64_C(100) * 280, gap > 256);
		ck_assert_uint_gt(total(VPMU_EVENT_SLOTS_BACKEND), total(VPMU_EVENT_SLOTS) / 2);
	}
}
END_TEST

START_TEST(the_prefetcher_covers_a_run_from_its_third_line)
{
	start(1);
	for (uint64_t offset = 0; offset < UINT64_C(10) * PAGE; offset += LINE)
		run(op_of(TIMING_LOADS, 0, 0, 0), DATA + offset);
	ck_assert_uint_eq(total(VPMU_EVENT_L1D_LOAD_MISSES), 640);
	ck_assert_uint_eq(total(VPMU_EVENT_CACHE_MISSES), 640);
	ck_assert_uint_eq(total(VPMU_EVENT_LLC_LOAD_MISSES), 20);
	ck_assert_uint_eq(total(VPMU_EVENT_PREFETCHES), 620);
	ck_assert_uint_eq(total(VPMU_EVENT_DTLB_LOAD_MISSES), 10);
	timing_flush_line(core, DATA + 9 * PAGE);
	run(op_of(TIMING_STORES, NOTHING, NOTHING, 0), DATA + 9 * PAGE);
	ck_assert_uint_eq(total(VPMU_EVENT_LLC_STORE_MISSES), 1);
}
END_TEST

static uint64_t misses_of_pattern(enum vpmu_branch_kind kind, uint32_t period)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	start(1);
	for (uint32_t i = 0; i < 10000; i++) {
		const bool taken = period ? i % period : g_rand_boolean(random);

		branch(kind, CODE, taken ? CODE + 40 : CODE + 2);
		branch(VPMU_BRANCH_JMP, taken ? CODE + 40 : CODE + 2, CODE);
	}
	return total(VPMU_EVENT_BRANCH_MISSES);
}

START_TEST(the_predictor_learns_patterns_and_not_noise)
{
	ck_assert_uint_lt(misses_of_pattern(VPMU_BRANCH_JCC, 2), 10);
	ck_assert_uint_lt(misses_of_pattern(VPMU_BRANCH_JCC, 13), 30);
	ck_assert_uint_lt(misses_of_pattern(VPMU_BRANCH_JCC, 15), 30);
	/* No history is long enough to tell where such a loop ends. */
	ck_assert_double_eq_tol((double)misses_of_pattern(VPMU_BRANCH_JCC, 100), 100, 5);
	ck_assert_uint_lt(misses_of_pattern(VPMU_BRANCH_IND_JMP, 7), 30);
	ck_assert_double_eq_tol((double)misses_of_pattern(VPMU_BRANCH_JCC, 0), 5000, 250);
	ck_assert_uint_gt(total(VPMU_EVENT_SLOTS_BAD_SPECULATION), total(VPMU_EVENT_SLOTS) / 2);
}
END_TEST

START_TEST(returns_miss_beyond_the_stack)
{
	start(1);
	for (uint64_t depth = 0; depth < 40; depth++)
		branch(VPMU_BRANCH_CALL, CODE + 8 * depth, CODE);
	for (uint64_t depth = 40; depth--;)
		branch(VPMU_BRANCH_RET, CODE, CODE + 8 * depth + 2);
	ck_assert_uint_eq(total(VPMU_EVENT_BRANCH_MISSES), 40 - 32);
}
END_TEST

static uint64_t transfers_at_distance(uint64_t distance)
{
	start(2);
	for (uint32_t turn = 0; turn < 4; turn++) {
		core = timing_core_of(&timing, turn % 2, VPMU_MODE_USER);
		for (int i = 0; i < 1000; i++)
			run(op_of(TIMING_LOADS | TIMING_STORES, NOTHING, NOTHING, 10),
			    DATA + turn % 2 * distance);
		timing_switch_from(&timing, turn % 2);
	}
	return total(VPMU_EVENT_HITM_LOADS);
}

START_TEST(only_a_shared_line_bounces)
{
	ck_assert_uint_gt(transfers_at_distance(8), 500);
	ck_assert_uint_eq(transfers_at_distance(LINE), 0);
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_test(tests, chains_take_their_latency_and_others_the_width);
	tcase_add_test(tests, each_level_has_its_size_and_latency);
	tcase_add_test(tests, misses_overlap_unless_they_depend);
	tcase_add_test(tests, the_window_bounds_the_overlap);
	tcase_add_test(tests, the_prefetcher_covers_a_run_from_its_third_line);
	tcase_add_test(tests, the_predictor_learns_patterns_and_not_noise);
	tcase_add_test(tests, returns_miss_beyond_the_stack);
	tcase_add_test(tests, only_a_shared_line_bounces);
}
