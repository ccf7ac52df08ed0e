/* SPDX-License-Identifier: MIT */
/* Write-only ports that end or restart the machine. */
#ifndef DEVICES_PLATFORM_POWER_PORT_H
#define DEVICES_PLATFORM_POWER_PORT_H

#include "devices/device.h"

/* Any write powers off, and its low byte is the exit status. */
struct device *debug_exit_port_new(struct power_switch power);

/* A write whose bits under `mask` equal `command` resets. */
struct device *reset_port_new(struct power_switch power, uint8_t mask, uint8_t command);
/* A PM1 control register on its own, for which every sleep state is off. */
struct device *sleep_port_new(struct power_switch power);

#endif
