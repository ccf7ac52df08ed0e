/* SPDX-License-Identifier: MIT */
#include "devices/platform/acpi_pm.h"

#include <glib.h>

#define PM1_STS 0
#define PM1_EN	2
#define PM1_CNT ACPI_PM1_CONTROL_OFFSET

#define PWRBTN (1U << 8) /* in both PM1_STS and PM1_EN */

#define SCI_EN	     (1U << 0)
#define SLP_TYP_MASK (7U << 10)
#define SLP_TYP_S5   (5U << 10) /* as the DSDT's _S5 says */
#define SLP_EN	     (1U << 13)

#define PM_TIMER_MASK 0xffffff

struct acpi_pm {
	struct device device;
	struct power_switch power;
	struct irq_line sci;
	uint16_t status, enable;
};

static struct acpi_pm *to_acpi_pm(struct device *device)
{
	return container_of(device, struct acpi_pm, device);
}

static void update_sci(const struct acpi_pm *pm)
{
	irq_line_set(&pm->sci, pm->status & pm->enable);
}

static uint64_t acpi_pm_read(struct device *device, uint64_t offset, uint32_t size)
{
	const struct acpi_pm *pm = to_acpi_pm(device);

	return (pm->status | (uint64_t)pm->enable << PM1_EN * 8 |
		(uint64_t)SCI_EN << PM1_CNT * 8) >>
	       offset * 8;
}

static void acpi_pm_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct acpi_pm *pm = to_acpi_pm(device);

	if (offset == PM1_STS)
		pm->status &= (uint16_t)~value;
	else if (offset == PM1_EN)
		pm->enable = (uint16_t)value;
	else if (offset == PM1_CNT && value & SLP_EN && (value & SLP_TYP_MASK) == SLP_TYP_S5)
		pm->power.off(pm->power.machine, 0);
	update_sci(pm);
}

static void acpi_pm_reset(struct device *device)
{
	struct acpi_pm *pm = to_acpi_pm(device);

	if (pm->status & pm->enable)
		irq_line_set(&pm->sci, false);
	pm->status = pm->enable = 0;
}

static void acpi_pm_press(struct device *device)
{
	to_acpi_pm(device)->status |= PWRBTN;
	update_sci(to_acpi_pm(device));
}

static void acpi_pm_transfer(struct device *device, struct state_stream *stream)
{
	state_field(stream, to_acpi_pm(device)->status);
	state_field(stream, to_acpi_pm(device)->enable);
}

static const struct device_ops acpi_pm_ops = {
	.read = acpi_pm_read,
	.write = acpi_pm_write,
	.reset = acpi_pm_reset,
	.transfer = acpi_pm_transfer,
	.section = "acpi-pm",
	.section_version = 1,
	.press = acpi_pm_press,
};

struct device *acpi_pm_new(struct power_switch power, struct irq_line sci)
{
	const struct acpi_pm pm = { .device = { &acpi_pm_ops }, .power = power, .sci = sci };

	return g_memdup2(&pm, sizeof(pm));
}

struct pm_timer {
	struct device device;
	struct timebase timebase;
};

static uint64_t pm_timer_read(struct device *device, uint64_t offset, uint32_t size)
{
	const struct timebase *timebase = &container_of(device, struct pm_timer, device)->timebase;

	timebase->polled(timebase->machine);
	return (ticks_in(timebase->now(timebase->machine), ACPI_PM_TIMER_HZ) & PM_TIMER_MASK) >>
	       offset * 8;
}

struct device *acpi_pm_timer_new(struct timebase timebase)
{
	static const struct device_ops ops = { .read = pm_timer_read };
	const struct pm_timer timer = { .device = { &ops }, .timebase = timebase };

	return g_memdup2(&timer, sizeof(timer));
}
