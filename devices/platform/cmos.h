/* SPDX-License-Identifier: MIT */
/* A PC's MC146818 real-time clock and its memory. It starts at the machine's date, in UTC. */
#ifndef DEVICES_PLATFORM_CMOS_H
#define DEVICES_PLATFORM_CMOS_H

#include "devices/platform/rtc.h"
#include "devices/timebase.h"

#define CMOS_PORTS_SIZE 2
#define CMOS_CENTURY	0x32

struct device *cmos_new(struct calendar calendar, struct irq_line irq);
/* Gives a byte of its memory the value that it has after every reset. */
void cmos_preset(struct device *device, uint8_t index, uint8_t value);

/* Raises the interrupts that are due. Returns the nanoseconds until the next, or TIMER_NEVER. */
uint64_t cmos_run_timer(struct device *device);
/* Has the main loop do that instead, by the host's clock, with this lock held. */
void cmos_use_main_loop(struct device *device, GMutex *lock);

#endif
