/* SPDX-License-Identifier: MIT */
/* ACPI's fixed PM1 registers, with the power button and the way to power off. */
#ifndef DEVICES_PLATFORM_ACPI_PM_H
#define DEVICES_PLATFORM_ACPI_PM_H

#include "devices/device.h"
#include "devices/timebase.h"

#define ACPI_PM1_EVENT_OFFSET	0
#define ACPI_PM1_EVENT_SIZE	4
#define ACPI_PM1_CONTROL_OFFSET 4
#define ACPI_PM1_CONTROL_SIZE	2
#define ACPI_PM_SIZE		6
#define ACPI_PM_TIMER_OFFSET	8
#define ACPI_PM_TIMER_SIZE	4
#define ACPI_PM_TIMER_HZ	3579545

struct device *acpi_pm_new(struct power_switch power, struct irq_line sci);
/* The 24-bit timer, which has no interrupt. */
struct device *acpi_pm_timer_new(struct timebase timebase);

#endif
