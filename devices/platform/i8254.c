/* SPDX-License-Identifier: MIT */
#include "devices/platform/i8254.h"

#include <glib.h>

#define PORT_COUNTERS 0x40
#define PORT_GATE     0x61

#define COUNTERS      3
#define GATED_COUNTER 2
#define FULL_COUNT    0x10000U

#define CONTROL_ACCESS	     0x30
#define CONTROL_KEPT	     0x3f
#define ACCESS_LOW	     0x10
#define ACCESS_HIGH	     0x20
#define READ_BACK_NO_STATUS  0x10
#define READ_BACK_NO_COUNT   0x20
#define STATUS_NULL_COUNT    0x40
#define STATUS_OUTPUT	     0x80
#define GATE_OPEN	     0x01
#define GATE_WRITABLE	     0x0f
#define GATE_REFRESH	     0x10
#define GATE_OUTPUT	     0x20
#define REFRESH_PERIOD_TICKS 18

enum mode {
	TERMINAL_COUNT,
	ONE_SHOT,
	RATE_GENERATOR,
	SQUARE_WAVE,
	SOFTWARE_STROBE,
	HARDWARE_STROBE,
};

struct counter {
	uint8_t control;
	uint16_t initial; /* 0 stands for FULL_COUNT */
	uint64_t started_at;
	bool is_counting;
	bool writes_high, reads_high;
	uint8_t low_written;
	bool has_latched_count, has_latched_status;
	uint16_t latched_count;
	uint8_t latched_status;
};

struct i8254 {
	struct device device, gate_port;
	struct timebase timebase;
	struct irq_line irq;
	struct counter counters[COUNTERS];
	uint8_t gate;
	uint64_t due;
};

static struct i8254 *to_timer(struct device *device)
{
	return container_of(device, struct i8254, device);
}

static uint64_t now_of(const struct i8254 *timer)
{
	return timer->timebase.now(timer->timebase.machine);
}

/* Modes 6 and 7 are 2 and 3. */
static enum mode mode_of(const struct counter *counter)
{
	const uint32_t mode = counter->control >> 1 & 7;

	return mode > HARDWARE_STROBE ? mode - 4 : mode;
}

static bool is_periodic(const struct counter *counter)
{
	return mode_of(counter) == RATE_GENERATOR || mode_of(counter) == SQUARE_WAVE;
}

static uint32_t period_of(const struct counter *counter)
{
	return counter->initial ?: FULL_COUNT;
}

static uint64_t ticks_of(const struct counter *counter, uint64_t now)
{
	return counter->is_counting && now > counter->started_at ?
		       ticks_in(now - counter->started_at, I8254_HZ) :
		       0;
}

static uint16_t count_of(const struct counter *counter, uint64_t now)
{
	const uint64_t ticks = ticks_of(counter, now) * (mode_of(counter) == SQUARE_WAVE ? 2 : 1);

	return (uint16_t)(period_of(counter) -
			  (is_periodic(counter) ? ticks % period_of(counter) : ticks));
}

static bool output_of(const struct counter *counter, uint64_t now)
{
	const uint64_t ticks = ticks_of(counter, now);
	const uint32_t period = period_of(counter);

	switch (mode_of(counter)) {
	case TERMINAL_COUNT:
	case ONE_SHOT:
		return ticks >= period;
	case RATE_GENERATOR:
		return ticks % period != period - 1;
	case SQUARE_WAVE:
		return ticks % period < (period + 1) / 2;
	default:
		return ticks != period;
	}
}

static uint64_t next_rise(const struct counter *counter, uint64_t now)
{
	const uint64_t periods = ticks_of(counter, now) / period_of(counter);

	if (!counter->is_counting || (periods && !is_periodic(counter)))
		return TIMER_NEVER;
	return counter->started_at + time_of_tick((periods + 1) * period_of(counter), I8254_HZ);
}

uint64_t i8254_run_timer(struct device *device, uint64_t now)
{
	struct i8254 *timer = to_timer(device);

	if (timer->due <= now) {
		irq_line_set(&timer->irq, true);
		irq_line_set(&timer->irq, false);
		timer->due = next_rise(timer->counters, now);
	}
	return timer->due;
}

static uint64_t timer_read(struct device *device, uint64_t offset, uint32_t size)
{
	struct i8254 *timer = to_timer(device);

	if (offset == COUNTERS)
		return 0;

	struct counter *counter = &timer->counters[offset];
	const bool has_both = (counter->control & CONTROL_ACCESS) == CONTROL_ACCESS;
	const bool is_high = has_both ? counter->reads_high : counter->control & ACCESS_HIGH;
	const uint16_t count = counter->has_latched_count ? counter->latched_count :
							    count_of(counter, now_of(timer));

	timer->timebase.polled(timer->timebase.machine);
	if (counter->has_latched_status) {
		counter->has_latched_status = false;
		return counter->latched_status;
	}
	counter->reads_high = has_both && !is_high;
	counter->has_latched_count &= counter->reads_high;
	return is_high ? count >> 8 : count & 0xff;
}

static void latch_count(struct counter *counter, uint64_t now)
{
	if (!counter->has_latched_count)
		counter->latched_count = count_of(counter, now);
	counter->has_latched_count = true;
}

static void read_back(struct counter *counter, uint8_t command, uint64_t now)
{
	if (!(command & READ_BACK_NO_COUNT))
		latch_count(counter, now);
	if (command & READ_BACK_NO_STATUS || counter->has_latched_status)
		return;
	counter->has_latched_status = true;
	counter->latched_status = counter->control |
				  (counter->is_counting ? 0 : STATUS_NULL_COUNT) |
				  (output_of(counter, now) ? STATUS_OUTPUT : 0);
}

static void write_control(struct i8254 *timer, uint8_t value, uint64_t now)
{
	const uint32_t selected = value >> 6;

	if (selected == COUNTERS) {
		for (uint32_t i = 0; i < COUNTERS; i++)
			if (value >> (i + 1) & 1)
				read_back(&timer->counters[i], value, now);
	} else if (value & CONTROL_ACCESS) {
		timer->counters[selected] = (struct counter){ .control = value & CONTROL_KEPT };
	} else {
		latch_count(&timer->counters[selected], now);
	}
}

static void write_count(struct counter *counter, uint8_t value, uint64_t now)
{
	const uint8_t access = counter->control & CONTROL_ACCESS;

	if (access == CONTROL_ACCESS && !counter->writes_high) {
		counter->low_written = value;
		counter->writes_high = true;
		return;
	}
	counter->initial =
		(uint16_t)(access == ACCESS_LOW ? value : value << 8 | counter->low_written);
	counter->writes_high = false;
	counter->is_counting = true;
	counter->started_at = now;
}

static void timer_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct i8254 *timer = to_timer(device);
	const uint64_t now = now_of(timer);

	i8254_run_timer(device, now);
	if (offset == COUNTERS)
		write_control(timer, (uint8_t)value, now);
	else
		write_count(&timer->counters[offset], (uint8_t)value, now);
	timer->due = next_rise(timer->counters, now);
}

static uint64_t gate_read(struct device *port, uint64_t offset, uint32_t size)
{
	const struct i8254 *timer = container_of(port, struct i8254, gate_port);
	const uint64_t now = now_of(timer);

	timer->timebase.polled(timer->timebase.machine);
	return timer->gate |
	       (ticks_in(now, I8254_HZ) / REFRESH_PERIOD_TICKS % 2 ? GATE_REFRESH : 0) |
	       (output_of(&timer->counters[GATED_COUNTER], now) ? GATE_OUTPUT : 0);
}

/* Guests open the gate to start a measurement. Closing it does not hold the count. */
static void gate_write(struct device *port, uint64_t offset, uint32_t size, uint64_t value)
{
	struct i8254 *timer = container_of(port, struct i8254, gate_port);

	if (value & ~timer->gate & GATE_OPEN)
		timer->counters[GATED_COUNTER].started_at = now_of(timer);
	timer->gate = value & GATE_WRITABLE;
}

static void reset(struct device *device)
{
	struct i8254 *timer = to_timer(device);

	for (uint32_t i = 0; i < COUNTERS; i++)
		timer->counters[i] = (struct counter){ .control = CONTROL_ACCESS };
	timer->gate = 0;
	timer->due = TIMER_NEVER;
}

static void transfer(struct device *device, struct state_stream *stream)
{
	struct i8254 *timer = to_timer(device);

	state_field(stream, timer->gate);
	state_field(stream, timer->due);
	for (struct counter *counter = timer->counters; counter < timer->counters + COUNTERS;
	     counter++) {
		state_field(stream, counter->control);
		state_field(stream, counter->initial);
		state_field(stream, counter->started_at);
		state_flag(stream, &counter->is_counting);
		state_flag(stream, &counter->writes_high);
		state_flag(stream, &counter->reads_high);
		state_field(stream, counter->low_written);
		state_flag(stream, &counter->has_latched_count);
		state_flag(stream, &counter->has_latched_status);
		state_field(stream, counter->latched_count);
		state_field(stream, counter->latched_status);
	}
}

struct device *i8254_new(struct timebase timebase, struct irq_line irq)
{
	static const struct device_ops gate_ops = { .read = gate_read, .write = gate_write };
	static const struct device_ops ops = {
		.read = timer_read,
		.write = timer_write,
		.reset = reset,
		.transfer = transfer,
		.section = "i8254",
		.section_version = 1,
	};
	const struct i8254 timer = { .device.ops = &ops,
				     .gate_port.ops = &gate_ops,
				     .timebase = timebase,
				     .irq = irq,
				     .due = TIMER_NEVER };

	return g_memdup2(&timer, sizeof(timer));
}

void i8254_map(struct device *device, struct bus *ports)
{
	bus_map(ports, PORT_COUNTERS, COUNTERS + 1, device);
	bus_map(ports, PORT_GATE, 1, &to_timer(device)->gate_port);
}
