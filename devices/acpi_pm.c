/* SPDX-License-Identifier: MIT */
#include "devices/acpi_pm.h"

#include <glib.h>

#define PM1_STS 0
#define PM1_EN	2
#define PM1_CNT ACPI_PM1_CONTROL_OFFSET

#define SCI_EN	     (1U << 0)
#define SLP_TYP_MASK (7U << 10)
#define SLP_TYP_S5   (5U << 10) /* as the DSDT's _S5 says */
#define SLP_EN	     (1U << 13)

struct acpi_pm {
	struct device device;
	struct power_switch power;
	uint16_t enable;
};

static struct acpi_pm *to_acpi_pm(struct device *device)
{
	return container_of(device, struct acpi_pm, device);
}

static uint64_t acpi_pm_read(struct device *device, uint64_t offset, uint32_t size)
{
	const uint64_t enable = to_acpi_pm(device)->enable;

	return (enable << PM1_EN * 8 | (uint64_t)SCI_EN << PM1_CNT * 8) >> offset * 8;
}

static void acpi_pm_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct acpi_pm *pm = to_acpi_pm(device);

	if (offset == PM1_EN)
		pm->enable = (uint16_t)value;
	else if (offset == PM1_CNT && value & SLP_EN && (value & SLP_TYP_MASK) == SLP_TYP_S5)
		pm->power.off(pm->power.machine, 0);
}

static void acpi_pm_reset(struct device *device)
{
	to_acpi_pm(device)->enable = 0;
}

static const struct device_ops acpi_pm_ops = {
	.read = acpi_pm_read,
	.write = acpi_pm_write,
	.reset = acpi_pm_reset,
};

struct device *acpi_pm_new(struct power_switch power)
{
	const struct acpi_pm pm = { .device = { &acpi_pm_ops }, .power = power };

	return g_memdup2(&pm, sizeof(pm));
}
