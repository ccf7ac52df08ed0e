/* SPDX-License-Identifier: MIT */
/* A PC's two 8259A interrupt controllers, with the second on the first one's input 2. */
#ifndef DEVICES_IRQ_I8259_H
#define DEVICES_IRQ_I8259_H

#include "devices/bus.h"

#define I8259_INPUTS 16

struct device *i8259_new(void);
/* At a PC's ports. The bus does not own the device. */
void i8259_map(struct device *device, struct bus *ports);

void i8259_set_input(struct device *device, uint32_t input, bool level);
bool i8259_has_interrupt(const struct device *device);
/* Returns the vector. */
uint8_t i8259_acknowledge(struct device *device);

#endif
