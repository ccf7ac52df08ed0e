/* SPDX-License-Identifier: MIT */
#include "devices/platform/cmos.h"

#include <glib.h>
#include <string.h>

#define CMOS_SIZE 128

enum cmos_register {
	SECONDS,
	ALARM_SECONDS,
	MINUTES,
	ALARM_MINUTES,
	HOURS,
	ALARM_HOURS,
	WEEKDAY,
	DAY,
	MONTH,
	YEAR,
	REGISTER_A,
	REGISTER_B,
	REGISTER_C,
	REGISTER_D,
};

#define A_AT_RESET    0x26
#define A_RATE	      0x0f
#define A_UPDATING    0x80
#define B_24_HOURS    0x02
#define B_BINARY      0x04
#define B_SET	      0x80
#define C_INTERRUPT   0x80
#define D_HAS_BATTERY 0x80
#define HOURS_PM      0x80
#define ALARM_ANY     0xc0

/* Enabled in register B, and flagged in register C. */
#define EVENT_UPDATE   0x10
#define EVENT_ALARM    0x20
#define EVENT_PERIODIC 0x40
#define EVENTS	       (EVENT_UPDATE | EVENT_ALARM | EVENT_PERIODIC)

#define UPDATE_WARNING_NS 244000
#define NS_PER_US	  1000

struct cmos {
	struct device device;
	struct calendar calendar;
	struct irq_line irq;
	uint8_t presets[CMOS_SIZE];
	GSource *timer; /* or NULL */
	GMutex *lock;
	bool is_running;

	uint8_t bytes[CMOS_SIZE];
	uint8_t index;
	uint64_t seconds_ahead; /* of the machine's date, modulo 2^64 */
	uint64_t flagged_until; /* the machine's date; 0 before the first access */
};

static struct cmos *to_cmos(struct device *device)
{
	return container_of(device, struct cmos, device);
}

static uint64_t date_of(const struct cmos *cmos)
{
	return cmos->calendar.now(cmos->calendar.machine);
}

static uint8_t encode(const struct cmos *cmos, int value)
{
	return (uint8_t)(cmos->bytes[REGISTER_B] & B_BINARY ? value : value / 10 << 4 | value % 10);
}

static int decode(const struct cmos *cmos, uint8_t value)
{
	return cmos->bytes[REGISTER_B] & B_BINARY ? value : (value >> 4) * 10 + (value & 0xf);
}

static void show_time(struct cmos *cmos, uint64_t date)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(
		(int64_t)(date / NS_PER_SECOND + cmos->seconds_ahead));
	uint8_t *bytes = cmos->bytes;

	if (!time || bytes[REGISTER_B] & B_SET)
		return;

	const int hour = g_date_time_get_hour(time);

	bytes[SECONDS] = encode(cmos, g_date_time_get_second(time));
	bytes[MINUTES] = encode(cmos, g_date_time_get_minute(time));
	bytes[HOURS] = bytes[REGISTER_B] & B_24_HOURS ?
			       encode(cmos, hour) :
			       encode(cmos, hour % 12 ?: 12) | (hour < 12 ? 0 : HOURS_PM);
	bytes[WEEKDAY] = encode(cmos, g_date_time_get_day_of_week(time) % 7 + 1);
	bytes[DAY] = encode(cmos, g_date_time_get_day_of_month(time));
	bytes[MONTH] = encode(cmos, g_date_time_get_month(time));
	bytes[YEAR] = encode(cmos, g_date_time_get_year(time) % 100);
	bytes[CMOS_CENTURY] = encode(cmos, g_date_time_get_year(time) / 100);
}

/* A time that does not exist is ignored. */
static void take_time(struct cmos *cmos, uint64_t date)
{
	const uint8_t *bytes = cmos->bytes;
	const int hour = decode(cmos, bytes[HOURS] & ~HOURS_PM);
	g_autoptr(GDateTime) time = g_date_time_new_utc(
		decode(cmos, bytes[CMOS_CENTURY]) * 100 + decode(cmos, bytes[YEAR]),
		decode(cmos, bytes[MONTH]), decode(cmos, bytes[DAY]),
		bytes[REGISTER_B] & B_24_HOURS ? hour :
						 hour % 12 + (bytes[HOURS] & HOURS_PM ? 12 : 0),
		decode(cmos, bytes[MINUTES]), decode(cmos, bytes[SECONDS]));

	if (time)
		cmos->seconds_ahead = (uint64_t)g_date_time_to_unix(time) - date / NS_PER_SECOND;
}

/* 0 if it is off. */
static uint32_t periodic_hz(const struct cmos *cmos)
{
	const uint32_t rate = cmos->bytes[REGISTER_A] & A_RATE;

	return rate ? 0x10000U >> (rate < 3 ? rate + 7 : rate) : 0;
}

static bool is_alarm_time(const struct cmos *cmos)
{
	for (uint32_t i = SECONDS; i <= HOURS; i += 2)
		if (cmos->bytes[i + 1] < ALARM_ANY && cmos->bytes[i + 1] != cmos->bytes[i])
			return false;
	return true;
}

static void update_irq(struct cmos *cmos)
{
	uint8_t *flags = &cmos->bytes[REGISTER_C];
	const bool level = *flags & cmos->bytes[REGISTER_B] & EVENTS;

	if (level == !!(*flags & C_INTERRUPT))
		return;
	*flags ^= C_INTERRUPT;
	irq_line_set(&cmos->irq, level);
}

static void catch_up(struct cmos *cmos, uint64_t date)
{
	const uint64_t before = cmos->flagged_until ?: date;
	const uint32_t hz = periodic_hz(cmos);

	cmos->flagged_until = date;
	if (ticks_in(date, hz) != ticks_in(before, hz))
		cmos->bytes[REGISTER_C] |= EVENT_PERIODIC;
	if (date / NS_PER_SECOND != before / NS_PER_SECOND && !(cmos->bytes[REGISTER_B] & B_SET)) {
		show_time(cmos, date);
		cmos->bytes[REGISTER_C] |= EVENT_UPDATE | (is_alarm_time(cmos) ? EVENT_ALARM : 0);
	}
	update_irq(cmos);
}

uint64_t cmos_run_timer(struct device *device)
{
	struct cmos *cmos = to_cmos(device);
	const uint8_t enabled = cmos->bytes[REGISTER_B] & EVENTS;

	if (!enabled)
		return TIMER_NEVER;

	const uint64_t date = date_of(cmos);
	const uint32_t hz = enabled & EVENT_PERIODIC ? periodic_hz(cmos) ?: 1 : 1;

	catch_up(cmos, date);
	return time_of_tick(ticks_in(date, hz) + 1, hz) - date;
}

static void set_host_timer(struct cmos *cmos)
{
	if (!cmos->timer)
		return;

	const uint64_t wait = cmos->is_running ? cmos_run_timer(&cmos->device) : TIMER_NEVER;

	g_source_set_ready_time(cmos->timer,
				wait == TIMER_NEVER ?
					-1 :
					g_get_monotonic_time() + (int64_t)(wait / NS_PER_US) + 1);
}

static gboolean dispatch_timer(GSource *source, GSourceFunc callback, gpointer opaque)
{
	struct cmos *cmos = opaque;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(cmos->lock);

	set_host_timer(cmos);
	return G_SOURCE_CONTINUE;
}

void cmos_use_main_loop(struct device *device, GMutex *lock)
{
	static GSourceFuncs functions = { .dispatch = dispatch_timer };
	struct cmos *cmos = to_cmos(device);

	cmos->lock = lock;
	cmos->timer = g_source_new(&functions, sizeof(GSource));
	g_source_set_callback(cmos->timer, NULL, cmos, NULL);
	g_source_attach(cmos->timer, NULL);
}

static bool is_time_register(uint8_t index)
{
	return index == SECONDS || index == MINUTES || index == HOURS ||
	       (index >= WEEKDAY && index <= YEAR) || index == CMOS_CENTURY;
}

static uint64_t cmos_read(struct device *device, uint64_t offset, uint32_t size)
{
	struct cmos *cmos = to_cmos(device);
	const uint64_t date = date_of(cmos);

	if (!offset)
		return UINT8_MAX;
	catch_up(cmos, date);
	if (is_time_register(cmos->index))
		show_time(cmos, date);

	const uint8_t value = cmos->bytes[cmos->index];

	if (cmos->index == REGISTER_C) {
		cmos->bytes[REGISTER_C] &= C_INTERRUPT;
		update_irq(cmos);
	}
	if (cmos->index == REGISTER_A && date % NS_PER_SECOND >= NS_PER_SECOND - UPDATE_WARNING_NS)
		return value | A_UPDATING;
	return value;
}

static void write_register(struct cmos *cmos, uint8_t value)
{
	const uint64_t date = date_of(cmos);
	const bool was_held = cmos->bytes[REGISTER_B] & B_SET;

	catch_up(cmos, date);
	show_time(cmos, date);
	if (cmos->index != REGISTER_C && cmos->index != REGISTER_D)
		cmos->bytes[cmos->index] = cmos->index == REGISTER_A ? value & ~A_UPDATING : value;
	if (!(cmos->bytes[REGISTER_B] & B_SET) && (was_held || is_time_register(cmos->index)))
		take_time(cmos, date);
	update_irq(cmos);
	set_host_timer(cmos);
}

/* The index's top bit masks NMIs that this board does not have. */
static void cmos_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct cmos *cmos = to_cmos(device);

	if (!offset)
		cmos->index = value % CMOS_SIZE;
	if (offset + size > 1)
		write_register(cmos, (uint8_t)(offset ? value : value >> 8));
}

/* The time that the guest has set stays. */
static void reset(struct device *device)
{
	struct cmos *cmos = to_cmos(device);

	if (cmos->bytes[REGISTER_C] & C_INTERRUPT)
		irq_line_set(&cmos->irq, false);
	memcpy(cmos->bytes, cmos->presets, CMOS_SIZE);
	cmos->index = 0;
	cmos->flagged_until = 0;
}

static void transfer(struct device *device, struct state_stream *stream)
{
	struct cmos *cmos = to_cmos(device);

	state_field(stream, cmos->bytes);
	state_field(stream, cmos->index);
	state_field(stream, cmos->seconds_ahead);
	state_field(stream, cmos->flagged_until);
	cmos->index %= CMOS_SIZE;
}

static void set_running(struct device *device, bool running)
{
	to_cmos(device)->is_running = running;
	set_host_timer(to_cmos(device));
}

static void destroy(struct device *device)
{
	GSource *timer = to_cmos(device)->timer;

	if (timer) {
		g_source_destroy(timer);
		g_source_unref(timer);
	}
}

void cmos_preset(struct device *device, uint8_t index, uint8_t value)
{
	to_cmos(device)->presets[index % CMOS_SIZE] = value;
}

struct device *cmos_new(struct calendar calendar, struct irq_line irq)
{
	static const struct device_ops ops = {
		.read = cmos_read,
		.write = cmos_write,
		.reset = reset,
		.transfer = transfer,
		.section = "cmos",
		.section_version = 1,
		.set_running = set_running,
		.destroy = destroy,
	};
	const struct cmos cmos = {
		.device = { &ops },
		.calendar = calendar,
		.irq = irq,
		.presets = { [REGISTER_A] = A_AT_RESET,
			     [REGISTER_B] = B_24_HOURS,
			     [REGISTER_D] = D_HAS_BATTERY },
	};

	return g_memdup2(&cmos, sizeof(cmos));
}
