/* SPDX-License-Identifier: MIT */
/* The perf source, on a fake host. perf-hardware.c tries a real one. */
#include <errno.h>

#include "tests/unit/fake-host.h"
#include "tests/unit/unit.h"
#include "vpmu/source.h"

#define CMASK(n) ((uint64_t)(n) << 24)

static struct vpmu_source *source;
static struct vpmu *pmu;

static void start(const char *spec, enum vpmu_scope scope)
{
	source = fake_open(VPMU_SOURCE_PERF, scope);
	pmu = create_pmu(spec, source);
}

static void finish(void)
{
	vpmu_destroy(pmu);
	ck_assert_uint_eq(fake_enabled_events(), 0);
	vpmu_source_close(source);
	ck_assert_uint_eq(fake.opens, fake.closes);
}

static void expect_one_notice(const char *words)
{
	const char *notice = vpmu_source_notice(source);

	ck_assert(notice && strstr(notice, words));
	ck_assert_ptr_null(vpmu_source_notice(source));
}

static const struct {
	enum vpmu_scope scope;
	uint32_t privilege;
	bool user, kernel, host, guest;
} exclusions[] = {
	{ VPMU_SCOPE_GUEST, USR | OS, .host = true },
	{ VPMU_SCOPE_GUEST, USR, .kernel = true, .host = true },
	{ VPMU_SCOPE_GUEST, OS, .user = true, .host = true },
	{ VPMU_SCOPE_HOST, USR | OS, .guest = true },
	{ VPMU_SCOPE_HOST, USR, .kernel = true, .guest = true },
	{ VPMU_SCOPE_HOST, OS, .user = true, .guest = true },
	{ VPMU_SCOPE_BOTH, USR | OS, .user = false },
	{ VPMU_SCOPE_BOTH, USR, .kernel = true },
	{ VPMU_SCOPE_BOTH, OS, .user = true },
};

START_TEST(attr_is_exact_for_each_exclusion)
{
	bool amd = _i % 2;
	size_t row = _i / 2;
	struct perf_event_attr expected = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(expected),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.sample_period = UINT64_C(1) << 31,
		.disabled = 1,
		.pinned = 1,
		.exclude_user = exclusions[row].user,
		.exclude_kernel = exclusions[row].kernel,
		.exclude_host = exclusions[row].host,
		.exclude_guest = exclusions[row].guest,
	};

	start(amd ? "amd" : "intel", exclusions[row].scope);
	write_reg(pmu, amd ? 0xc0010200 : EVTSEL0, EN | INSTRUCTIONS | exclusions[row].privilege);
	ck_assert_uint_eq(fake.opens, 1);
	ck_assert(!memcmp((const char *)&fake.last_opened->attr, (const char *)&expected,
			  sizeof(expected)));
	ck_assert(fake.last_opened->enabled);
}
END_TEST

START_TEST(no_call_without_a_count)
{
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, EVTSEL0, EN | CYCLES);
	write_reg(pmu, EVTSEL0, USR | CYCLES);
	write_reg(pmu, PMC0, 5);
	ck_assert_uint_eq(read_reg(pmu, PMC0), 5);
	ck_assert_uint_eq(fake.calls, 0);

	write_reg(pmu, EVTSEL0, EN | USR | CYCLES);
	fake.calls = 0;
	write_reg(pmu, EVTSEL0, read_reg(pmu, EVTSEL0));
	write_reg(pmu, GLOBAL_CTRL, read_reg(pmu, GLOBAL_CTRL));
	write_reg(pmu, GLOBAL_STATUS_RESET, 1);
	vpmu_source_leave_guest(source);
	vpmu_source_enter_guest(source);
	ck_assert_uint_eq(fake.calls, 0);
}
END_TEST

/* The second round has another counter running beside the one that samples. */
START_TEST(sampling_is_cheap_and_on_time)
{
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, PMC0, -1000000);
	write_reg(pmu, EVTSEL0, EN | INT | USR | OS | CYCLES);
	write_reg(pmu, EVTSEL0 + 1, _i ? EN | USR | OS | INSTRUCTIONS : 0);
	for (int sample = 1; sample <= 100; sample++) {
		ck_assert(!fake_run(999999));
		ck_assert(fake_run(1 + sample));
		fake.calls = 0;
		vpmu_source_poll(source);
		ck_assert(vpmu_interrupt(pmu));
		handle_pmi(pmu, 1000000, 3);
		ck_assert_uint_le(fake.calls, _i ? 7 : 4);
	}
	ck_assert_uint_eq(fake.opens, 1 + _i);
	ck_assert_uint_eq(fake.closes, 0);
}
END_TEST

START_TEST(switching_reuses_events_and_skips_the_gaps)
{
	start("intel", VPMU_SCOPE_GUEST);
	for (int i = 0; i < 100; i++) {
		uint64_t event = USR | (i % 2 ? CYCLES : INSTRUCTIONS);

		write_reg(pmu, EVTSEL0, EN | event);
		fake_run(10);
		write_reg(pmu, EVTSEL0, event);
		fake_run(7);
		ck_assert_uint_eq(fake_enabled_events(), 1);
	}
	ck_assert_uint_eq(read_reg(pmu, PMC0), 1000);
	ck_assert_uint_eq(fake.opens, 2);
	vpmu_source_poll(source);
	ck_assert_uint_eq(fake_enabled_events(), 0);
}
END_TEST

START_TEST(tiny_period_is_floored_and_counts_stay_true)
{
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, PMC0, -2);
	write_reg(pmu, EVTSEL0, EN | INT | USR | CYCLES);
	vpmu_source_poll(source);
	ck_assert(!vpmu_interrupt(pmu));
	ck_assert(!fake_run(49999));
	ck_assert(fake_run(1));
	vpmu_source_poll(source);
	ck_assert(vpmu_interrupt(pmu));
	ck_assert_uint_eq(read_reg(pmu, PMC0), 49998);

	/* A guest that does not set the counter again gets one more signal at most. */
	fake_run(50000);
	vpmu_source_poll(source);
	ck_assert(!vpmu_interrupt(pmu));
	ck_assert(!fake_run(1000000000));
}
END_TEST

START_TEST(lost_counter_is_reported_and_never_scaled)
{
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, EVTSEL0, EN | USR | CYCLES);
	fake_run(100);
	ck_assert_uint_eq(read_reg(pmu, PMC0), 100);
	fake_run(20);
	fake.last_opened->enabled = false;
	fake.last_opened->lost = true;
	fake_run(5000);
	ck_assert_uint_eq(read_reg(pmu, PMC0), 100);
	expect_one_notice("took a hardware counter away");
	fake_run(3);
	ck_assert_uint_eq(read_reg(pmu, PMC0), 123);
}
END_TEST

START_TEST(selector_churn_is_bounded)
{
	start("intel", VPMU_SCOPE_GUEST);
	for (int i = 0; i < 2000; i++)
		write_reg(pmu, EVTSEL0, EN | USR | INSTRUCTIONS | CMASK(1 + i % 200));
	ck_assert_uint_eq(fake.opens, 256);
	ck_assert_uint_eq(fake.opens - fake.closes, 32);
	expect_one_notice("a second");
	fake.now_ns += VPMU_NS_PER_SECOND;
	write_reg(pmu, EVTSEL0, EN | USR | CYCLES);
	fake_run(9);
	ck_assert_uint_eq(read_reg(pmu, PMC0), 9);
}
END_TEST

static const struct {
	const char *spec;
	enum vpmu_vendor host;
	uint64_t evtsel;
	uint64_t raw; /* 0 if it must not reach the host */
} raw_cases[] = {
	{ "intel", VPMU_VENDOR_INTEL, 0x81d0, 0x81d0 },
	{ "intel", VPMU_VENDOR_INTEL, CMASK(2) | 0x8400c0, CMASK(2) | 0x8400c0 },
	{ "intel,version=3", VPMU_VENDOR_INTEL, 0x28010e, 0x010e },
	{ "intel", VPMU_VENDOR_INTEL, 0x01b7, 0 },
	{ "intel,events=cycles", VPMU_VENDOR_INTEL, INSTRUCTIONS, 0 },
	{ "intel", VPMU_VENDOR_AMD, 0x81d0, 0 },
	{ "intel", VPMU_VENDOR_AMD, CMASK(2) | INSTRUCTIONS, 0 },
};

START_TEST(raw_events_need_the_vendor_and_the_allow_list)
{
	fake.vendor = raw_cases[_i].host;
	start(raw_cases[_i].spec, VPMU_SCOPE_GUEST);
	write_reg(pmu, EVTSEL0, EN | INT | USR | raw_cases[_i].evtsel);
	fake_run(5);
	ck_assert_uint_eq(read_reg(pmu, PMC0), raw_cases[_i].raw ? 5 : 0);
	if (raw_cases[_i].raw) {
		ck_assert_uint_eq(fake.last_opened->attr.type, PERF_TYPE_RAW);
		ck_assert_uint_eq(fake.last_opened->attr.config, raw_cases[_i].raw);
	} else {
		ck_assert_uint_eq(fake.opens, 0);
		expect_one_notice("not available");
	}
}
END_TEST

START_TEST(host_limits_are_passed_on)
{
	struct vpmu_source_config config = { .size = sizeof(config), .kind = VPMU_SOURCE_PERF };
	struct vpmu_error error;

	fake.counters = 5;
	start("intel", VPMU_SCOPE_GUEST);
	ck_assert_ptr_nonnull(strstr(vpmu_spec(pmu), "counters=5"));
	fake.open_error = EMFILE;
	write_reg(pmu, EVTSEL0, EN | USR | CYCLES);
	expect_one_notice("refused");

	fake.open_error = EACCES;
	ck_assert_ptr_null(vpmu_source_open_on(&fake_host_ops, &config, &error));
	ck_assert_ptr_nonnull(strstr(error.message, "perf_event_paranoid"));
	fake.open_error = ENOENT;
	ck_assert_ptr_null(vpmu_source_open_on(&fake_host_ops, &config, &error));
	ck_assert_ptr_nonnull(strstr(error.message, "no hardware PMU"));
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, fake_reset, finish);
	tcase_add_loop_test(tests, attr_is_exact_for_each_exclusion, 0,
			    2 * G_N_ELEMENTS(exclusions));
	tcase_add_test(tests, no_call_without_a_count);
	tcase_add_loop_test(tests, sampling_is_cheap_and_on_time, 0, 2);
	tcase_add_test(tests, switching_reuses_events_and_skips_the_gaps);
	tcase_add_test(tests, tiny_period_is_floored_and_counts_stay_true);
	tcase_add_test(tests, lost_counter_is_reported_and_never_scaled);
	tcase_add_test(tests, selector_churn_is_bounded);
	tcase_add_loop_test(tests, raw_events_need_the_vendor_and_the_allow_list, 0,
			    G_N_ELEMENTS(raw_cases));
	tcase_add_test(tests, host_limits_are_passed_on);
}
