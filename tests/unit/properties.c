/* SPDX-License-Identifier: MIT */
/*
 * Two PMUs take the same seeded operations, and must stay in the same state. The first takes them
 * plainly. The second counts one event at a time, migrates often, and skips writes that fault.
 */
#include "tests/unit/unit.h"

#define STEPS 20000

static const char *const specs[] = {
	"intel",
	"intel,version=2,counters=2",
	"intel,version=3,lbr=off",
	"intel,version=4,counters=4,lbr=16,lbr-features=call-stack+timed",
	"intel,events=cycles+ref-cycles",
	"amd",
	"amd,version=1",
	"amd,version=1,counters=4",
	"armv8",
	"armv8,version=3,counters=31",
};

struct twin {
	struct vpmu_source *source;
	struct vpmu *pmu;
};

static uint32_t pick(GRand *rand, size_t n)
{
	return g_rand_int_range(rand, 0, (gint32)n);
}

static uint32_t pick_register(GRand *rand, const struct vpmu *pmu)
{
	const struct vpmu_register_range *ranges;
	size_t count = vpmu_register_ranges(pmu, &ranges);
	const struct vpmu_register_range *range = &ranges[pick(rand, count)];

	return range->first + pick(rand, range->count);
}

static uint64_t pick_value(GRand *rand)
{
	static const uint64_t codes[] = { CYCLES, INSTRUCTIONS, 0x76, 0x13c };
	uint64_t bits = g_rand_int(rand);

	switch (pick(rand, 6)) {
	case 0:
	case 1:
		return EN | codes[pick(rand, G_N_ELEMENTS(codes))] | (bits & 0x01970000);
	case 2:
		return (UINT64_C(1) << 48) - 1 - pick(rand, 60);
	case 3:
		return bits & 0x1bbb;
	case 4:
		return (bits & 0xf) | (bits >> 4 & 7) << 32;
	default:
		return UINT64_C(1) << pick(rand, 64);
	}
}

/* SW_INCR, INST_RETIRED, CPU_CYCLES and CHAIN with any filter, near overflows, and any bits. */
static uint64_t pick_arm_value(GRand *rand)
{
	static const uint64_t codes[] = { 0x00, 0x08, 0x11, 0x1e };
	uint64_t bits = g_rand_int(rand);

	switch (pick(rand, 3)) {
	case 0:
		return codes[pick(rand, G_N_ELEMENTS(codes))] | (bits & 0xc0000000);
	case 1:
		return UINT64_MAX - pick(rand, 60);
	default:
		return bits;
	}
}

static bool is_arm(const struct twin *twin)
{
	return g_str_equal(vpmu_model(twin->pmu), "armv8");
}

static void migrate(struct twin *twin)
{
	g_autoptr(GBytes) state = save_pmu(twin->pmu);
	struct vpmu *next = create_pmu(vpmu_spec(twin->pmu), twin->source);

	ck_assert(vpmu_restore(next, g_bytes_get_data(state, NULL), g_bytes_get_size(state), NULL));
	vpmu_destroy(twin->pmu);
	twin->pmu = next;
}

/* Freezing is what makes the order of events matter, and random writes seldom turn it on. */
static void reset(struct twin *twin, bool freeze)
{
	vpmu_reset(twin->pmu);
	if (freeze && g_str_equal(vpmu_model(twin->pmu), "intel"))
		write_reg(twin->pmu, DEBUGCTL, FREEZE_PERFMON_ON_PMI | FREEZE_LBRS_ON_PMI);
}

/* Returns whether the branch came while recording. */
static bool branch_both(GRand *rand, struct twin *plain, struct twin *other)
{
	uint64_t control = g_rand_int(rand) & (pick(rand, 2) ? 0x7f000f : 9);
	struct vpmu_branch branch = { .from = g_rand_int(rand) };

	branch.to = branch.from + pick(rand, 8);
	branch.cycles = pick(rand, 40000);
	branch.kind = pick(rand, VPMU_BRANCH_OTHER + 1);
	branch.to_mode = pick(rand, 2);
	branch.mispredicted = pick(rand, 2);
	branch.interrupt = branch.kind == VPMU_BRANCH_OTHER;
	if (!pick(rand, 10) && vpmu_write(plain->pmu, LBR_CTL, control) == VPMU_ACCESS_OK)
		write_reg(other->pmu, LBR_CTL, control);
	vpmu_source_branch(plain->source, &branch);
	vpmu_source_branch(other->source, &branch);
	return vpmu_source_records_branches(plain->source);
}

static void write_both(GRand *rand, struct twin *plain, struct twin *other)
{
	uint32_t reg = pick_register(rand, plain->pmu);
	uint64_t value = is_arm(plain) ? pick_arm_value(rand) : pick_value(rand);

	if (vpmu_write(plain->pmu, reg, value) == VPMU_ACCESS_OK)
		write_reg(other->pmu, reg, value);
}

/* Returns whether an interrupt came, which must not be before the budget is spent. */
static bool count_both(GRand *rand, struct twin *plain, struct twin *other)
{
	enum vpmu_event event = pick(rand, VPMU_EVENT_BRANCHES);
	uint64_t budget = vpmu_source_budget(plain->source, event);
	uint32_t n = pick(rand, 50);
	bool was_high = is_arm(plain) && vpmu_interrupt(plain->pmu);
	bool interrupt;

	vpmu_source_count(plain->source, event, n);
	for (uint32_t i = 0; i < n; i++)
		vpmu_source_count(other->source, event, 1);
	interrupt = vpmu_interrupt(plain->pmu);
	ck_assert(interrupt == vpmu_interrupt(other->pmu) &&
		  (!interrupt || was_high || n >= budget));
	return interrupt && !was_high;
}

static bool same_state(struct twin *plain, struct twin *other)
{
	g_autoptr(GBytes) a = save_pmu(plain->pmu);
	g_autoptr(GBytes) b = save_pmu(other->pmu);

	return g_bytes_equal(a, b);
}

START_TEST(twins_agree)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
	struct twin plain = { .source = open_exact() }, other = { .source = open_exact() };
	unsigned int interrupts = 0, recorded = 0;

	plain.pmu = create_pmu(specs[_i], plain.source);
	other.pmu = create_pmu(specs[_i], other.source);
	for (int step = 0; step < STEPS; step++) {
		uint32_t roll = pick(rand, 200);

		if (roll < 130) {
			write_both(rand, &plain, &other);
			recorded += branch_both(rand, &plain, &other);
		} else if (roll < 180) {
			interrupts += count_both(rand, &plain, &other);
		} else if (roll < 190) {
			vpmu_source_set_mode(plain.source, roll % 2);
			vpmu_source_set_mode(other.source, roll % 2);
		} else if (roll < 199) {
			migrate(&other);
		} else {
			reset(&plain, step % 2);
			reset(&other, step % 2);
		}
		if (!same_state(&plain, &other))
			ck_abort_msg("%s: the twins differ at step %d", specs[_i], step);
	}
	ck_assert_uint_gt(interrupts, 0);
	ck_assert(!recorded == !vpmu_branches_features(plain.pmu));
	vpmu_destroy(plain.pmu);
	vpmu_destroy(other.pmu);
	vpmu_source_close(plain.source);
	vpmu_source_close(other.source);
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_loop_test(tests, twins_agree, 0, G_N_ELEMENTS(specs));
}
