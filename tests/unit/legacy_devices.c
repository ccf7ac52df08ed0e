/* SPDX-License-Identifier: MIT */
/* The PIC, the PIT, the CMOS clock and the PM timer, at a PC's ports and on a made-up clock. */
#include "devices/irq/i8259.h"
#include "devices/platform/acpi_pm.h"
#include "devices/platform/cmos.h"
#include "devices/platform/i8254.h"
#include "tests/unit/device_access.h"
#include "tests/unit/unit.h"

#define LEAP_DAY_EVENING (UINT64_C(1709251199) * NS_PER_SECOND) /* Thursday 2024-02-29 23:59:59 */

static struct bus ports;
static uint64_t time_now;
static uint32_t rises;
static bool irq_level;

static uint64_t read_clock(void *unused)
{
	return time_now;
}

static void ignore_poll(void *unused)
{
}

static void set_line(void *unused, uint32_t number, bool level)
{
	rises += level && !irq_level;
	irq_level = level;
}

static const struct timebase timebase = { read_clock, ignore_poll, NULL };
static const struct irq_line line = { .set = set_line };

static void out(uint16_t port, uint8_t value)
{
	bus_write(&ports, port, 1, value);
}

static uint64_t in(uint16_t port)
{
	return bus_read(&ports, port, 1);
}

static struct device *power_on(struct device *device)
{
	ports.count = 0;
	time_now = 0;
	rises = 0;
	irq_level = false;
	device->ops->reset(device);
	return device;
}

/* With vectors from 0x20 and 0x28. */
static struct device *new_pic(void)
{
	struct device *pic = power_on(i8259_new());

	i8259_map(pic, &ports);
	for (uint16_t port = 0x20; port <= 0xa0; port += 0x80) {
		out(port, 0x11);
		out(port + 1, port == 0x20 ? 0x20 : 0x28);
		out(port + 1, port == 0x20 ? 4 : 2);
		out(port + 1, 1);
	}
	return pic;
}

START_TEST(the_pic_goes_by_priority_through_its_cascade)
{
	g_autoptr(TestDevice) pic = new_pic();

	i8259_set_input(pic, 4, true);
	i8259_set_input(pic, 8, true);
	ck_assert_uint_eq(i8259_acknowledge(pic), 0x28);
	ck_assert(!i8259_has_interrupt(pic));
	i8259_set_input(pic, 0, true);
	ck_assert_uint_eq(i8259_acknowledge(pic), 0x20);
	out(0x20, 0x0b);
	ck_assert_uint_eq(in(0x20), 5);
	out(0x20, 0x20);
	out(0xa0, 0x20);
	ck_assert(!i8259_has_interrupt(pic));
	out(0x20, 0x62);
	ck_assert_uint_eq(i8259_acknowledge(pic), 0x24);
	out(0x20, 0x20);
	ck_assert(!i8259_has_interrupt(pic));
}
END_TEST

START_TEST(the_pic_holds_a_masked_edge_and_follows_a_level)
{
	g_autoptr(TestDevice) pic = new_pic();
	g_autoptr(TestDevice) loaded = i8259_new();

	out(0x21, 1);
	i8259_set_input(pic, 0, true);
	i8259_set_input(pic, 0, false);
	ck_assert(!i8259_has_interrupt(pic));
	out(0x4d0, 1 << 5);
	i8259_set_input(pic, 5, true);
	ck_assert(i8259_has_interrupt(pic));
	i8259_set_input(pic, 5, false);
	ck_assert(!i8259_has_interrupt(pic));
	out(0x21, 0);
	ck_assert_pstr_eq(device_copy_state(pic, loaded), NULL);
	ck_assert_uint_eq(i8259_acknowledge(loaded), 0x20);
}
END_TEST

static struct device *new_pit(uint8_t control, uint16_t count)
{
	struct device *pit = power_on(i8254_new(timebase, line));
	const uint16_t port = (uint16_t)(0x40 + (control >> 6));

	i8254_map(pit, &ports);
	out(0x43, control);
	out(port, (uint8_t)count);
	out(port, (uint8_t)(count >> 8));
	return pit;
}

START_TEST(the_pit_interrupts_each_period_and_latches_its_count)
{
	g_autoptr(TestDevice) pit = new_pit(0x34, 1000);
	g_autoptr(TestDevice) loaded = i8254_new(timebase, line);

	ck_assert_uint_eq(i8254_run_timer(pit, 838095), 838096);
	ck_assert_uint_eq(rises, 0);
	ck_assert_uint_eq(i8254_run_timer(pit, 838096), 1676191);
	ck_assert_uint_eq(rises, 1);
	time_now = time_of_tick(1300, I8254_HZ);
	out(0x43, 0);
	time_now += 100000;
	ck_assert_uint_eq(in(0x40), 700 & 0xff);
	ck_assert_pstr_eq(device_copy_state(pit, loaded), NULL);
	ck_assert_uint_eq(device_read(loaded, 0, 1), 700 >> 8);
	ck_assert_uint_eq(i8254_run_timer(loaded, time_now), 1676191);
}
END_TEST

START_TEST(a_terminal_count_interrupts_once)
{
	g_autoptr(TestDevice) pit = new_pit(0x30, 10);

	ck_assert_uint_eq(i8254_run_timer(pit, NS_PER_SECOND), TIMER_NEVER);
	ck_assert_uint_eq(rises, 1);
}
END_TEST

START_TEST(the_third_counter_starts_at_its_gate)
{
	g_autoptr(TestDevice) pit = new_pit(0xb0, 100);

	time_now = NS_PER_SECOND;
	out(0x61, 1);
	time_now += time_of_tick(100, I8254_HZ) - 1;
	ck_assert_uint_eq(in(0x61) & 0x21, 0x01);
	time_now++;
	ck_assert_uint_eq(in(0x61) & 0x21, 0x21);
	ck_assert_uint_eq(i8254_run_timer(pit, time_now), TIMER_NEVER);
}
END_TEST

static struct device *new_cmos(void)
{
	struct device *cmos = power_on(cmos_new((struct calendar){ read_clock, NULL }, line));

	bus_map(&ports, 0x70, CMOS_PORTS_SIZE, cmos);
	time_now = LEAP_DAY_EVENING;
	return cmos;
}

static uint64_t get(uint8_t index)
{
	out(0x70, index);
	return in(0x71);
}

static void set(uint8_t index, uint8_t value)
{
	out(0x70, index);
	out(0x71, value);
}

/* Such as 0x20240229235959. */
static uint64_t shown_time(void)
{
	static const uint8_t order[] = { CMOS_CENTURY, 9, 8, 7, 4, 2, 0 };
	uint64_t digits = 0;

	for (size_t i = 0; i < sizeof(order); i++)
		digits = digits << 8 | get(order[i]);
	return digits;
}

START_TEST(the_rtc_tells_the_date_and_can_be_set)
{
	g_autoptr(TestDevice) cmos = new_cmos();

	ck_assert_uint_eq(shown_time(), 0x20240229235959);
	ck_assert_uint_eq(get(6), 5);
	time_now += NS_PER_SECOND;
	ck_assert_uint_eq(shown_time(), 0x20240301000000);
	set(0xb, 0x82);
	set(7, 0x31);
	set(8, 0x12);
	set(9, 0x01);
	set(0xb, 0x02);
	time_now += NS_PER_SECOND;
	cmos->ops->reset(cmos);
	ck_assert_uint_eq(shown_time(), 0x20011231000001);
	set(8, 0x13);
	ck_assert_uint_eq(get(8), 0x12);
	set(0xb, 0x04);
	ck_assert_uint_eq(get(4), 12);
}
END_TEST

START_TEST(the_rtc_interrupts_at_its_alarm_and_its_rate)
{
	g_autoptr(TestDevice) cmos = new_cmos();

	ck_assert_uint_eq(cmos_run_timer(cmos), TIMER_NEVER);
	set(1, 0x01);
	set(3, 0xff);
	set(5, 0xff);
	set(0xb, 0x22);
	for (uint32_t second = 0; second < 2; second++) {
		time_now += cmos_run_timer(cmos);
		ck_assert_uint_eq(rises, 0);
	}
	cmos_run_timer(cmos);
	ck_assert(irq_level);
	ck_assert_uint_eq(get(0xc) & 0xa0, 0xa0);
	ck_assert(!irq_level);
	set(0xb, 0x42);
	ck_assert_uint_eq(cmos_run_timer(cmos), NS_PER_SECOND / 1024 + 1);
}
END_TEST

START_TEST(the_pm_timer_has_24_bits)
{
	g_autoptr(TestDevice) timer = acpi_pm_timer_new(timebase);

	time_now = 5 * NS_PER_SECOND;
	ck_assert_uint_eq(device_read(timer, 0, 4), 5 * 3579545 - (1 << 24));
}
END_TEST

START_TEST(no_access_leaves_a_timer_due_in_the_past)
{
	g_autoptr(TestDevice) pic = new_pic();

	for (uint32_t i = 0; i < ports.count; i++)
		device_access_at_random(ports.windows[i].device, 2);

	g_autoptr(TestDevice) pit = new_pit(0x34, 0);
	g_autoptr(TestDevice) cmos = new_cmos();

	device_access_at_random(pit, 4);
	device_access_at_random(cmos, CMOS_PORTS_SIZE);
	ck_assert_uint_gt(i8254_run_timer(pit, time_now), time_now);
	ck_assert_uint_gt(cmos_run_timer(cmos), 0);
}
END_TEST

void unit_suite(TCase *tests)
{
	tcase_add_test(tests, the_pic_goes_by_priority_through_its_cascade);
	tcase_add_test(tests, the_pic_holds_a_masked_edge_and_follows_a_level);
	tcase_add_test(tests, the_pit_interrupts_each_period_and_latches_its_count);
	tcase_add_test(tests, a_terminal_count_interrupts_once);
	tcase_add_test(tests, the_third_counter_starts_at_its_gate);
	tcase_add_test(tests, the_rtc_tells_the_date_and_can_be_set);
	tcase_add_test(tests, the_rtc_interrupts_at_its_alarm_and_its_rate);
	tcase_add_test(tests, the_pm_timer_has_24_bits);
	tcase_add_test(tests, no_access_leaves_a_timer_due_in_the_past);
}
