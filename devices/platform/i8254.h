/* SPDX-License-Identifier: MIT */
/* A PC's 8254 interval timer, with the port that gates its third counter. It counts in binary. */
#ifndef DEVICES_PLATFORM_I8254_H
#define DEVICES_PLATFORM_I8254_H

#include "devices/bus.h"
#include "devices/timebase.h"

#define I8254_HZ 1193182

struct device *i8254_new(struct timebase timebase, struct irq_line irq);
/* At a PC's ports. The bus does not own the device. */
void i8254_map(struct device *device, struct bus *ports);

/* Pulses the line if the first counter's output has risen. Returns when it next does, or
 * TIMER_NEVER. */
uint64_t i8254_run_timer(struct device *device, uint64_t now);

#endif
