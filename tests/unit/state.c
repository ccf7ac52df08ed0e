/* SPDX-License-Identifier: MIT */
/* Saved state: a stored file of each version opens, and damaged state does no harm. */
#include "tests/unit/unit.h"

#define STORED_SPEC	"intel,version=5,counters=2,lbr=off,events=cycles+instructions"
#define STORED_LBR_SPEC "intel,version=5,counters=2,lbr=16,events=cycles+instructions"
#define STORED_CPU_KEYS \
	"counters=2,events=instructions+slow-loads+slots+slots-retiring+slots-bad-speculation+slots-frontend+slots-backend"
#define STORED_SVM_SPEC "amd,version=2,counters=6,events=cycles+instructions"

static struct vpmu_source *source;
static struct vpmu *pmu;
static char *stored;
static size_t stored_size;

static void load(const char *file, const char *spec)
{
	g_autofree char *path = source_path(file);

	vpmu_destroy(pmu);
	g_free(stored);
	ck_assert(g_file_get_contents(path, &stored, &stored_size, NULL));
	pmu = create_pmu(spec, source);
}

static void start(void)
{
	source = open_exact();
	pmu = NULL;
	stored = NULL;
	load("tests/data/formats/intel-v1.vpmu", STORED_SPEC);
}

static void finish(void)
{
	vpmu_destroy(pmu);
	vpmu_source_close(source);
	g_free(stored);
}

START_TEST(version_1_opens_whole)
{
	ck_assert(vpmu_restore(pmu, stored, stored_size, NULL));
	ck_assert(vpmu_interrupt(pmu));
	ck_assert_uint_eq(read_reg(pmu, GLOBAL_STATUS), 1);
	ck_assert_uint_eq(read_reg(pmu, GLOBAL_CTRL), 0x200000003);
	ck_assert_uint_eq(read_reg(pmu, EVTSEL0), EN | INT | USR | OS | INSTRUCTIONS);
	ck_assert_uint_eq(read_reg(pmu, FIXED_CTR_CTRL), 0x30);
	ck_assert_uint_eq(read_reg(pmu, DEBUGCTL), 0x800);
	ck_assert_uint_eq(read_reg(pmu, PMC0), 1234);
	vpmu_source_count(source, VPMU_EVENT_CYCLES, 10);
	ck_assert_uint_eq(read_reg(pmu, PMC0 + 1), 106);
	ck_assert_uint_eq(read_reg(pmu, 0x30a), 5688);
}
END_TEST

/* Either it is refused and nothing changes, or it is taken as it is. */
static bool try_restore(const void *data, size_t size)
{
	g_autofree void *copy = g_memdup2(data, size);
	g_autoptr(GBytes) given = g_bytes_new(data, size);
	g_autoptr(GBytes) before = save_pmu(pmu);
	bool taken = vpmu_restore(pmu, copy, size, NULL);
	g_autoptr(GBytes) after = save_pmu(pmu);

	ck_assert(g_bytes_equal(after, taken ? given : before));
	return taken;
}

START_TEST(wrong_length_is_refused)
{
	for (size_t size = 0; size < stored_size; size++)
		ck_assert(!try_restore(stored, size));
	ck_assert(!try_restore(stored, stored_size + 1));
}
END_TEST

/* The PMI, control, status, 2 selectors, 2 fixed fields, DEBUGCTL, 4 counts and debts. */
#define DEFINED_BITS (1 + 4 + 8 + 2 * 31 + 2 * 3 + 4 + 4 * (48 + 64))

/* Two addresses; INFO's cycles and their valid bit, type and mispredict bit. */
#define RECORD_BITS (2 * 64 + 17 + 4 + 1)

static int bit_flips_taken(void)
{
	uint8_t *bytes = (uint8_t *)stored;
	int taken = 0;

	for (size_t bit = 0; bit < stored_size * 8; bit++) {
		bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
		taken += try_restore(stored, stored_size);
		bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
	return taken;
}

START_TEST(only_defined_bits_may_differ)
{
	ck_assert_int_eq(bit_flips_taken(), DEFINED_BITS);
}
END_TEST

START_TEST(real_cpu_opens_whole)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .events = VPMU_EVENT_BIT(VPMU_EVENT_COUNT) - 1,
						   .branch_features = VPMU_BRANCHES_ALL };
	struct vpmu_error error;

	g_clear_pointer(&pmu, vpmu_destroy);
	vpmu_source_close(source);
	source = vpmu_source_open(&config, NULL);
	load("tests/data/formats/intel-icelake-v1.vpmu", "intel,cpu=alderlake," STORED_CPU_KEYS);
	ck_assert(!vpmu_restore(pmu, stored, stored_size, &error));
	load("tests/data/formats/intel-icelake-v1.vpmu",
	     strstr(error.message, "intel,cpu=icelake,"));
	ck_assert(vpmu_restore(pmu, stored, stored_size, NULL));
	ck_assert(vpmu_precise_due(pmu));
	ck_assert_uint_eq(vpmu_source_latency_threshold(source), 50);
	ck_assert_uint_eq(read_reg(pmu, 0x600), 0xffff888000001000); /* IA32_DS_AREA */
	ck_assert_uint_eq(read_reg(pmu, 0x3f2), 1);		     /* MSR_PEBS_DATA_CFG */
	ck_assert_uint_eq(read_reg(pmu, 0x1a7), 0x10001);	     /* MSR_OFFCORE_RSP_1 */
	ck_assert_uint_eq(read_reg(pmu, 0x329), 0xc8000037);	     /* IA32_PERF_METRICS */
	ck_assert_uint_eq(read_reg(pmu, 0x1c8), 4);		     /* MSR_LBR_SELECT */
	ck_assert_uint_eq(read_reg(pmu, 0x1c9), 1);		     /* MSR_LASTBRANCH_TOS */
	ck_assert_uint_eq(read_reg(pmu, 0x681), 0x1000);	     /* MSR_LASTBRANCH_1_FROM_IP */
	ck_assert_int_gt(bit_flips_taken(), 0);
}
END_TEST

START_TEST(branch_records_open_whole)
{
	load("tests/data/formats/intel-lbr-v1.vpmu", STORED_LBR_SPEC);
	ck_assert(vpmu_restore(pmu, stored, stored_size, NULL));
	ck_assert(vpmu_source_records_branches(source));
	ck_assert_uint_eq(read_reg(pmu, LBR_DEPTH), 8);
	ck_assert_uint_eq(read_reg(pmu, LBR_FROM), 0x3000);
	ck_assert_uint_eq(read_reg(pmu, LBR_FROM + 2), 0x1000);
	ck_assert_uint_eq(read_reg(pmu, 0x1dd), 0x2000);
	/* Less DEBUGCTL's LBR; plus LBR_CTL, what a PMI found, the cycles and 9 records. */
	ck_assert_int_eq(bit_flips_taken(), DEFINED_BITS - 1 + 11 + 2 + 16 + 9 * RECORD_BITS);
}
END_TEST

/* Saved in a nested guest, with counter 0 on GuestOnly instructions and counter 1 on HostOnly. */
START_TEST(svm_state_opens_whole)
{
	const uint32_t guest_only = 0xc0010201, host_only = 0xc0010203;

	load("tests/data/formats/amd-svm-v1.vpmu", STORED_SVM_SPEC);
	ck_assert(try_restore(stored, stored_size));
	vpmu_source_count(source, VPMU_EVENT_INSTRUCTIONS, 1);
	ck_assert_uint_eq(read_reg(pmu, guest_only), 201);
	ck_assert_uint_eq(read_reg(pmu, host_only), 30);

	/* Section 6 is the last. Its word is 1 or 2, since "off" is saved as no section. */
	for (char svm = 0; svm <= 3; svm++) {
		stored[stored_size - 16] = svm;
		ck_assert_int_eq(try_restore(stored, stored_size), svm == 1 || svm == 2);
	}
}
END_TEST

static const char *const shapes[] = {
	"intel", /* its events' names do not fit in a message */
	"intel,lbr=8,lbr-features=none,events=none",
	"intel,lbr=16,lbr-features=timed+type,events=cycles",
	"intel,version=2",
	"amd,version=1",
	"armv8,version=3p1,counters=31",
	"riscv",
};

static struct vpmu_source *open_default(void)
{
	return vpmu_source_open(
		&(struct vpmu_source_config){ .size = sizeof(struct vpmu_source_config) }, NULL);
}

static void check_twin(const char *spec, struct vpmu *original)
{
	struct vpmu_source *plain = open_default();
	struct vpmu *twin = create_pmu(spec, plain);
	g_autoptr(GBytes) saved = save_pmu(original);

	ck_assert_str_eq(vpmu_spec(twin), vpmu_spec(original));
	ck_assert(vpmu_restore(twin, g_bytes_get_data(saved, NULL), g_bytes_get_size(saved), NULL));
	vpmu_destroy(twin);
	vpmu_source_close(plain);
}

START_TEST(a_spec_makes_the_same_pmu_on_a_default_source)
{
	struct vpmu *original = create_pmu(shapes[_i], source);

	check_twin(vpmu_spec(original), original);
	vpmu_destroy(original);
}
END_TEST

START_TEST(another_shape_is_refused_with_its_spec)
{
	struct vpmu *original = create_pmu(shapes[_i], source);
	g_autoptr(GBytes) saved = save_pmu(original);
	struct vpmu_error error;

	ck_assert_uint_eq(vpmu_save(original, NULL, 0), g_bytes_get_size(saved));
	ck_assert(
		!vpmu_restore(pmu, g_bytes_get_data(saved, NULL), g_bytes_get_size(saved), &error));
	check_twin(strrchr(error.message, ' ') + 1, original);
	vpmu_destroy(original);
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, start, finish);
	tcase_add_test(tests, version_1_opens_whole);
	tcase_add_test(tests, wrong_length_is_refused);
	tcase_add_test(tests, only_defined_bits_may_differ);
	tcase_add_test(tests, branch_records_open_whole);
	tcase_add_test(tests, real_cpu_opens_whole);
	tcase_add_test(tests, svm_state_opens_whole);
	tcase_add_loop_test(tests, a_spec_makes_the_same_pmu_on_a_default_source, 0,
			    G_N_ELEMENTS(shapes));
	tcase_add_loop_test(tests, another_shape_is_refused_with_its_spec, 0, G_N_ELEMENTS(shapes));
}
