/* SPDX-License-Identifier: MIT */
/* The perf source, on a fake host. perf_hardware.c tries a real one. */
#include <errno.h>

#include "tests/unit/fake_host.h"
#include "tests/unit/unit.h"
#include "vpmu/source/source.h"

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
		.sample_type = PERF_SAMPLE_IP,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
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
	write_reg(pmu, GLOBAL_STATUS_RESET, 2);
	vpmu_source_leave_guest(source);
	vpmu_source_enter_guest(source);
	ck_assert_uint_eq(fake.calls, 0);
}
END_TEST

static const struct {
	const char *model;
	uint32_t selector, counter, status, status_clear;
} x86_models[] = {
	{ "intel", EVTSEL0, PMC0, GLOBAL_STATUS, GLOBAL_STATUS_RESET },
	{ "amd", 0xc0010200, 0xc0010201, 0xc0000300, 0xc0000302 },
};

START_TEST(overflow_is_cleared_before_its_signal)
{
	start(x86_models[_i].model, VPMU_SCOPE_GUEST);
	write_reg(pmu, x86_models[_i].counter, -2);
	write_reg(pmu, x86_models[_i].selector, EN | USR | OS | INSTRUCTIONS);
	ck_assert(!fake_run(2));
	write_reg(pmu, x86_models[_i].status_clear, 1);
	ck_assert_uint_eq(read_reg(pmu, x86_models[_i].status), 0);
}
END_TEST

START_TEST(each_pmi_in_a_row_is_counted)
{
	start(x86_models[_i].model, VPMU_SCOPE_GUEST);
	write_reg(pmu, x86_models[_i].selector, EN | INT | USR | OS | INSTRUCTIONS);
	for (uint64_t pmis = 1; pmis <= 2; pmis++) {
		write_reg(pmu, x86_models[_i].counter, -1);
		fake_run(1);
		vpmu_source_poll(source);
		ck_assert(vpmu_interrupt(pmu));
		ck_assert_uint_eq(vpmu_interrupts_raised(pmu), pmis);
	}
}
END_TEST

/* These events have no ring, so each reading is a call. The second round has another counter
 * running beside the one that samples. */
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
		ck_assert_uint_le(fake.calls, _i ? 8 : 5);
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
	ck_assert(!fake_run(9999));
	ck_assert(fake_run(1));
	vpmu_source_poll(source);
	ck_assert(vpmu_interrupt(pmu));
	ck_assert_uint_eq(read_reg(pmu, PMC0), 9998);

	/* A guest that does not set the counter again gets one more signal at most. */
	fake_run(10000);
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
	{ "intel", VPMU_VENDOR_INTEL, 0x013c, 0x013c },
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

static const struct {
	const char *model;
	unsigned int host, reserved;
	const char *offered;
} fits[] = {
	{ "intel", 8, 0, "counters=5" }, { "intel", 6, 0, "counters=3" },
	{ "intel", 8, 2, "counters=3" }, { "amd", 6, 0, "counters=6" },
	{ "amd", 5, 0, "counters=5" },	 { "amd,version=1", 5, 0, "counters=4" },
};

START_TEST(only_counters_that_fit_are_offered)
{
	const struct vpmu_source_config config = { .size = sizeof(config),
						   .kind = VPMU_SOURCE_PERF,
						   .reserved_counters = fits[_i].reserved };

	fake.counters = fits[_i].host;
	source = vpmu_source_open_on(&fake_host_ops, &config, NULL);
	pmu = create_pmu(fits[_i].model, source);
	ck_assert_ptr_nonnull(strstr(vpmu_spec(pmu), fits[_i].offered));
}
END_TEST

static const struct {
	int code, paranoid_level;
	const char *cure;
} refusals[] = {
	{ EACCES, 4, "CAP_SYS_ADMIN" },	    { EACCES, 3, "CAP_SYS_ADMIN" },
	{ EACCES, 2, "grant CAP_PERFMON" }, { EPERM, 1, "seccomp" },
	{ ENOENT, 2, "no hardware PMU" },
};

START_TEST(a_refusal_names_its_cure)
{
	struct vpmu_source_config config = { .size = sizeof(config), .kind = VPMU_SOURCE_PERF };
	struct vpmu_error error;

	start("intel", VPMU_SCOPE_GUEST);
	fake.open_error = refusals[_i].code;
	fake.paranoid_level = refusals[_i].paranoid_level;
	write_reg(pmu, EVTSEL0, EN | USR | CYCLES);
	expect_one_notice("refused");
	ck_assert_ptr_null(vpmu_source_open_on(&fake_host_ops, &config, &error));
	ck_assert_ptr_nonnull(strstr(error.message, refusals[_i].cure));
}
END_TEST

START_TEST(throttling_loses_no_event)
{
	fake.throttles = true;
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, EVTSEL0, EN | INT | USR | INSTRUCTIONS);
	for (int sample = 0; sample < 10; sample++) {
		write_reg(pmu, PMC0, -10000);
		ck_assert(fake_run(10000));
		vpmu_source_poll(source);
		ck_assert(vpmu_interrupt(pmu));
		fake_run(70);
		ck_assert_uint_eq(read_reg(pmu, PMC0), 70);
	}
	ck_assert_ptr_null(vpmu_source_notice(source));
}
END_TEST

static void sample_with_period(uint64_t period)
{
	write_reg(pmu, PMC0, -period);
	while (!fake_run(100))
		continue;
	vpmu_source_poll(source);
	ck_assert(vpmu_interrupt(pmu));
}

START_TEST(lost_samples_are_reported)
{
	static const uint64_t search_for_a_frequency[] = { 2, 2, 2, 2, 9, 140, 3000, 3000, 3000 };

	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, EVTSEL0, EN | INT | USR | INSTRUCTIONS);
	for (size_t i = 0; i < G_N_ELEMENTS(search_for_a_frequency); i++)
		sample_with_period(search_for_a_frequency[i]);
	ck_assert_ptr_null(vpmu_source_notice(source));
	for (int i = 0; i < (_i ? 40 : 3); i++)
		sample_with_period(_i ? 1 : 300);
	expect_one_notice("loses samples");
}
END_TEST

/* In the second round the host does not say that it is hybrid. */
START_TEST(every_type_of_core_counts_or_the_user_is_told)
{
	fake.hybrid = !_i;
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, EVTSEL0, EN | USR | INSTRUCTIONS);
	write_reg(pmu, EVTSEL0 + 1, EN | USR | 0x81d0);
	fake_run(3000000);
	fake.core = FAKE_E_CORE;
	fake_run(4000000);
	ck_assert_uint_eq(read_reg(pmu, PMC0), _i ? 3000000 : 7000000);
	ck_assert_uint_eq(read_reg(pmu, PMC0 + 1), _i ? 3000000 : 7000000);
	if (_i)
		expect_one_notice("did not run all of the time");
	ck_assert_ptr_null(vpmu_source_notice(source));
}
END_TEST

START_TEST(emulation_adds_instructions_and_stepping_no_cycles)
{
	start("intel", VPMU_SCOPE_GUEST);
	write_reg(pmu, PMC0, -102);
	write_reg(pmu, EVTSEL0, EN | INT | OS | INSTRUCTIONS);
	write_reg(pmu, EVTSEL0 + 1, EN | OS | CYCLES);
	write_reg(pmu, EVTSEL0 + 2, EN | USR | INSTRUCTIONS);
	fake_run(40);
	vpmu_source_set_stepping(source, true);
	fake_run(60);
	vpmu_source_set_stepping(source, false);
	vpmu_source_emulated(source, VPMU_EVENT_INSTRUCTIONS, 1);
	ck_assert(!vpmu_interrupt(pmu));
	vpmu_source_emulated(source, VPMU_EVENT_INSTRUCTIONS, 1);
	ck_assert(vpmu_interrupt(pmu));
	ck_assert_uint_eq(read_reg(pmu, PMC0 + 1), 40);
	ck_assert_uint_eq(read_reg(pmu, PMC0 + 2), 100);
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_checked_fixture(tests, fake_reset, finish);
	tcase_add_loop_test(tests, attr_is_exact_for_each_exclusion, 0,
			    2 * G_N_ELEMENTS(exclusions));
	tcase_add_test(tests, no_call_without_a_count);
	tcase_add_loop_test(tests, overflow_is_cleared_before_its_signal, 0,
			    G_N_ELEMENTS(x86_models));
	tcase_add_loop_test(tests, each_pmi_in_a_row_is_counted, 0, G_N_ELEMENTS(x86_models));
	tcase_add_loop_test(tests, sampling_is_cheap_and_on_time, 0, 2);
	tcase_add_test(tests, switching_reuses_events_and_skips_the_gaps);
	tcase_add_test(tests, tiny_period_is_floored_and_counts_stay_true);
	tcase_add_test(tests, lost_counter_is_reported_and_never_scaled);
	tcase_add_test(tests, selector_churn_is_bounded);
	tcase_add_loop_test(tests, raw_events_need_the_vendor_and_the_allow_list, 0,
			    G_N_ELEMENTS(raw_cases));
	tcase_add_loop_test(tests, only_counters_that_fit_are_offered, 0, G_N_ELEMENTS(fits));
	tcase_add_loop_test(tests, a_refusal_names_its_cure, 0, G_N_ELEMENTS(refusals));
	tcase_add_test(tests, throttling_loses_no_event);
	tcase_add_loop_test(tests, lost_samples_are_reported, 0, 2);
	tcase_add_loop_test(tests, every_type_of_core_counts_or_the_user_is_told, 0, 2);
	tcase_add_test(tests, emulation_adds_instructions_and_stepping_no_cycles);
}
