/* SPDX-License-Identifier: MIT */
/* What traces cannot say of branch records: refills, several rings, and any series of branches. */
#include "tests/unit/unit.h"

#define USER_CALLS_AND_RETURNS 0x380005
#define CALL_STACK	       8
#define LBR_FRZ		       (UINT64_C(1) << 58)

static struct vpmu_source *source;
static struct vpmu *pmu;

static void start(void)
{
	source = open_exact();
	vpmu_source_set_mode(source, VPMU_MODE_USER);
}

static void finish(void)
{
	vpmu_destroy(pmu);
	vpmu_source_close(source);
}

static void take(enum vpmu_branch_kind kind, uint64_t from)
{
	const struct vpmu_branch branch = {
		.kind = kind, .from = from, .to = from + 0x100, .to_mode = VPMU_MODE_USER
	};

	vpmu_source_branch(source, &branch);
}

static void overflow(void)
{
	write_reg(pmu, PMC0, -1);
	vpmu_source_count(source, VPMU_EVENT_CYCLES, 1);
	ck_assert(vpmu_interrupt(pmu));
}

static void sample_with_version(int version)
{
	g_autofree char *spec = g_strdup_printf("intel,version=%d,lbr=8", version);

	pmu = create_pmu(spec, source);
	write_reg(pmu, DEBUGCTL, FREEZE_LBRS_ON_PMI);
	write_reg(pmu, EVTSEL0, EN | INT | USR | CYCLES);
	write_reg(pmu, LBR_CTL, USER_CALLS_AND_RETURNS);
}

START_TEST(refill_leaves_the_ring_frozen)
{
	sample_with_version(_i);
	take(VPMU_BRANCH_CALL, 0x999);
	ck_assert(!vpmu_branches_wanted(pmu));
	overflow();
	overflow(); /* a second one, while the first is held */
	ck_assert(vpmu_branches_wanted(pmu) && !vpmu_source_records_branches(source));

	vpmu_branches_begin_refill(pmu);
	ck_assert_uint_eq(read_reg(pmu, LBR_FROM), 0);
	ck_assert(vpmu_branches_records_mode(pmu, VPMU_MODE_USER));
	ck_assert(!vpmu_branches_records_mode(pmu, VPMU_MODE_KERNEL));
	for (int i = 1; i <= 8; i++) {
		ck_assert(!vpmu_branches_full(pmu));
		take(VPMU_BRANCH_JCC, 0x999);
		take(VPMU_BRANCH_CALL, i);
		overflow();
	}
	ck_assert(vpmu_branches_full(pmu));
	vpmu_branches_end_refill(pmu);

	ck_assert(!vpmu_branches_wanted(pmu) && !vpmu_source_records_branches(source));
	ck_assert_uint_eq(read_reg(pmu, LBR_FROM), 8);
	ck_assert_uint_eq(read_reg(pmu, LBR_FROM + 7), 1);
	ck_assert_uint_eq(read_reg(pmu, LBR_CTL), USER_CALLS_AND_RETURNS - (_i < 4));
	ck_assert_uint_eq(read_reg(pmu, GLOBAL_STATUS), _i < 4 ? 1 : LBR_FRZ | 1);
}
END_TEST

START_TEST(held_interrupt_follows_the_guest)
{
	sample_with_version(_i);
	overflow();
	write_reg(pmu, LBR_CTL, 0);
	ck_assert(!vpmu_branches_wanted(pmu));
	write_reg(pmu, LBR_CTL, USER_CALLS_AND_RETURNS);
	ck_assert(vpmu_branches_wanted(pmu));
	write_reg(pmu, GLOBAL_STATUS_RESET, read_reg(pmu, GLOBAL_STATUS));
	ck_assert(!vpmu_branches_wanted(pmu));
	write_reg(pmu, LBR_CTL, 0);
	overflow();
	ck_assert(!vpmu_branches_wanted(pmu));
	vpmu_branches_begin_refill(pmu);
	vpmu_reset(pmu);
	ck_assert(!vpmu_source_records_branches(source));
}
END_TEST

START_TEST(one_source_feeds_two_rings)
{
	struct vpmu *other = create_pmu("intel", source);

	sample_with_version(5);
	write_reg(other, LBR_CTL, USER_CALLS_AND_RETURNS);
	take(VPMU_BRANCH_CALL, 1);
	overflow();
	take(VPMU_BRANCH_CALL, 2);
	ck_assert_uint_eq(read_reg(pmu, LBR_FROM), 1);
	ck_assert_uint_eq(read_reg(other, LBR_FROM), 2);
	vpmu_destroy(other);
	ck_assert(!vpmu_source_records_branches(source));
}
END_TEST

START_TEST(only_what_the_caller_feeds_is_offered)
{
	struct vpmu_source_config config = { .size = sizeof(config) };
	struct vpmu_error error;

	vpmu_source_close(source);
	source = vpmu_source_open(&config, NULL);
	ck_assert_ptr_null(vpmu_create("intel,lbr=8", source, &error));
	ck_assert_ptr_nonnull(strstr(error.message, "use lbr=off"));
	vpmu_source_close(source);

	config.branch_features = VPMU_BRANCHES_TYPE;
	ck_assert_ptr_null(vpmu_source_open(&config, NULL));
	config.branch_features |= VPMU_BRANCHES_RECORDS;
	source = vpmu_source_open(&config, NULL);
	ck_assert_ptr_null(vpmu_create("intel,lbr-features=timed", source, &error));
	ck_assert_ptr_nonnull(strstr(error.message, "use type"));
	pmu = create_pmu("intel", source);
	ck_assert_ptr_nonnull(strstr(vpmu_spec(pmu), ",lbr=32,lbr-features=type,"));
	ck_assert_uint_eq(vpmu_branches_features(pmu), config.branch_features);
}
END_TEST

/* The manual describes registers that shift; the ring moves no record. */
START_TEST(ring_behaves_as_shifting_registers)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
	const size_t depth = 8 * (1 + _i / 2);
	const bool call_stack = _i % 2;
	uint64_t expected[32] = { 0 };

	pmu = create_pmu("intel", source);
	write_reg(pmu, LBR_DEPTH, depth);
	write_reg(pmu, LBR_CTL, USER_CALLS_AND_RETURNS | (call_stack ? CALL_STACK : 0));
	for (uint64_t from = 1; from < 1000; from++) {
		bool call = g_rand_double(rand) < (from % 200 < 100 ? 0.8 : 0.2);

		take(call ? VPMU_BRANCH_CALL : VPMU_BRANCH_RET, from);
		if (call || !call_stack) {
			memmove(expected + 1, expected, (depth - 1) * sizeof(expected[0]));
			expected[0] = from;
		} else {
			memmove(expected, expected + 1, (depth - 1) * sizeof(expected[0]));
			expected[depth - 1] = 0;
		}
		for (uint32_t i = 0; i < depth; i++)
			ck_assert_uint_eq(read_reg(pmu, LBR_FROM + i), expected[i]);
	}
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, start, finish);
	tcase_add_loop_test(tests, refill_leaves_the_ring_frozen, 2, 6);
	tcase_add_loop_test(tests, held_interrupt_follows_the_guest, 2, 6);
	tcase_add_test(tests, one_source_feeds_two_rings);
	tcase_add_test(tests, only_what_the_caller_feeds_is_offered);
	tcase_add_loop_test(tests, ring_behaves_as_shifting_registers, 0, 8);
}
