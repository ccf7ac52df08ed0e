/* SPDX-License-Identifier: MIT */
#include "devices/irq/i8259.h"

#include <glib.h>

#define PORT_MASTER 0x20
#define PORT_SLAVE  0xa0
#define PORT_ELCR   0x4d0

#define LINES	 8
#define NO_LINE	 LINES
#define CASCADE	 2
#define SPURIOUS 7

#define ICW1		   0x10
#define ICW1_HAS_ICW4	   0x01
#define ICW1_SINGLE	   0x02
#define ICW4_AUTO_EOI	   0x02
#define OCW3		   0x08
#define OCW3_ISR	   0x01
#define OCW3_READ	   0x02
#define OCW3_POLL	   0x04
#define OCW3_SPECIAL_MASK  0x20
#define OCW3_SETS_MASKING  0x40
#define OCW2_EOI	   0x20
#define OCW2_SPECIFIC	   0x40
#define OCW2_ROTATE	   0x80
#define POLL_HAS_INTERRUPT 0x80

enum awaited_word {
	AWAITS_ICW2 = 1,
	AWAITS_ICW3 = 2,
	AWAITS_ICW4 = 4,
};

struct chip {
	uint8_t inputs, level_triggered;
	uint8_t irr, isr, imr;
	uint8_t vector_base, highest_priority, awaited;
	bool auto_eoi, rotates_on_auto_eoi, special_mask, reads_isr, polls;
};

struct window {
	struct device device;
	struct i8259 *pair;
	struct chip *chip;
};

struct i8259 {
	struct device device; /* the two edge/level control registers */
	struct chip master, slave;
	struct window windows[2];
};

static struct i8259 *to_pair(struct device *device)
{
	return container_of(device, struct i8259, device);
}

/* 0 is the highest priority, and LINES says that there is no line. */
static uint32_t best_priority(const struct chip *chip, uint8_t lines)
{
	uint32_t priority = lines ? 0 : LINES;

	while (priority < LINES && !(lines >> (priority + chip->highest_priority) % LINES & 1))
		priority++;
	return priority;
}

static uint32_t line_at(const struct chip *chip, uint32_t priority)
{
	return priority < LINES ? (priority + chip->highest_priority) % LINES : NO_LINE;
}

static uint32_t requested_line(const struct chip *chip)
{
	const uint32_t priority = best_priority(chip, chip->irr & ~chip->imr);
	const uint8_t in_service = chip->special_mask ? chip->isr & ~chip->imr : chip->isr;

	return priority < best_priority(chip, in_service) ? line_at(chip, priority) : NO_LINE;
}

static void put_bit(uint8_t *bits, uint32_t line, bool set)
{
	*bits = (uint8_t)((*bits & ~(1U << line)) | (uint32_t)set << line);
}

static void update_cascade(struct i8259 *pair)
{
	put_bit(&pair->master.irr, CASCADE, requested_line(&pair->slave) != NO_LINE);
}

void i8259_set_input(struct device *device, uint32_t input, bool level)
{
	struct i8259 *pair = to_pair(device);
	struct chip *chip = input < LINES ? &pair->master : &pair->slave;
	const uint32_t line = input % LINES;

	if (input >= I8259_INPUTS)
		return;
	if (chip->level_triggered >> line & 1 || (level && !(chip->inputs >> line & 1)))
		put_bit(&chip->irr, line, level);
	put_bit(&chip->inputs, line, level);
	update_cascade(pair);
}

bool i8259_has_interrupt(const struct device *device)
{
	return requested_line(&((const struct i8259 *)(const void *)device)->master) != NO_LINE;
}

static uint32_t acknowledge(struct chip *chip)
{
	const uint32_t line = requested_line(chip);

	if (line == NO_LINE)
		return SPURIOUS;
	put_bit(&chip->irr, line, chip->level_triggered >> line & 1);
	put_bit(&chip->isr, line, !chip->auto_eoi);
	if (chip->auto_eoi && chip->rotates_on_auto_eoi)
		chip->highest_priority = (line + 1) % LINES;
	return line;
}

uint8_t i8259_acknowledge(struct device *device)
{
	struct i8259 *pair = to_pair(device);
	const uint32_t line = acknowledge(&pair->master);
	const uint32_t vector = line == CASCADE ?
					pair->slave.vector_base + acknowledge(&pair->slave) :
					pair->master.vector_base + line;

	update_cascade(pair);
	return (uint8_t)vector;
}

static uint64_t chip_read(struct device *device, uint64_t offset, uint32_t size)
{
	const struct window *window = container_of(device, struct window, device);
	struct chip *chip = window->chip;

	if (!chip->polls)
		return offset ? chip->imr : chip->reads_isr ? chip->isr : chip->irr;

	const uint32_t answer =
		requested_line(chip) == NO_LINE ? 0 : POLL_HAS_INTERRUPT | acknowledge(chip);

	chip->polls = false;
	update_cascade(window->pair);
	return answer;
}

static void write_icw1(struct chip *chip, uint8_t value)
{
	*chip = (struct chip){
		.inputs = chip->inputs,
		.level_triggered = chip->level_triggered,
		.irr = chip->inputs & chip->level_triggered,
		.awaited = AWAITS_ICW2 | (value & ICW1_SINGLE ? 0 : AWAITS_ICW3) |
			   (value & ICW1_HAS_ICW4 ? AWAITS_ICW4 : 0),
	};
}

static void write_ocw2(struct chip *chip, uint8_t value)
{
	const uint32_t line = value & OCW2_SPECIFIC ? value % LINES :
						      line_at(chip, best_priority(chip, chip->isr));

	if (!(value & (OCW2_EOI | OCW2_SPECIFIC))) {
		chip->rotates_on_auto_eoi = value & OCW2_ROTATE;
		return;
	}
	if (line != NO_LINE && value & OCW2_EOI)
		put_bit(&chip->isr, line, false);
	if (line != NO_LINE && value & OCW2_ROTATE)
		chip->highest_priority = (line + 1) % LINES;
}

static void write_ocw3(struct chip *chip, uint8_t value)
{
	chip->polls = value & OCW3_POLL;
	if (value & OCW3_READ)
		chip->reads_isr = value & OCW3_ISR;
	if (value & OCW3_SETS_MASKING)
		chip->special_mask = value & OCW3_SPECIAL_MASK;
}

static void write_data(struct chip *chip, uint8_t value)
{
	if (chip->awaited & AWAITS_ICW2)
		chip->vector_base = value - value % LINES;
	else if (chip->awaited == AWAITS_ICW4)
		chip->auto_eoi = value & ICW4_AUTO_EOI;
	else if (!chip->awaited)
		chip->imr = value;
	chip->awaited &= chip->awaited - 1;
}

static void chip_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	const struct window *window = container_of(device, struct window, device);

	if (offset)
		write_data(window->chip, (uint8_t)value);
	else if (value & ICW1)
		write_icw1(window->chip, (uint8_t)value);
	else if (value & OCW3)
		write_ocw3(window->chip, (uint8_t)value);
	else
		write_ocw2(window->chip, (uint8_t)value);
	update_cascade(window->pair);
}

static uint64_t elcr_read(struct device *device, uint64_t offset, uint32_t size)
{
	const struct i8259 *pair = to_pair(device);

	return (uint64_t)(pair->master.level_triggered | pair->slave.level_triggered << 8) >>
	       offset * 8;
}

/* Inputs 0, 1, 2, 8 and 13 always take edges. */
static void elcr_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct i8259 *pair = to_pair(device);

	if (!offset)
		pair->master.level_triggered = value & 0xf8;
	if (offset + size > 1)
		pair->slave.level_triggered = (offset ? value : value >> 8) & 0xde;
}

static void reset(struct device *device)
{
	to_pair(device)->master = to_pair(device)->slave = (struct chip){ .imr = UINT8_MAX };
}

static void transfer_chip(struct chip *chip, struct state_stream *stream)
{
	state_field(stream, chip->inputs);
	state_field(stream, chip->level_triggered);
	state_field(stream, chip->irr);
	state_field(stream, chip->isr);
	state_field(stream, chip->imr);
	state_field(stream, chip->vector_base);
	state_field(stream, chip->highest_priority);
	state_field(stream, chip->awaited);
	state_flag(stream, &chip->auto_eoi);
	state_flag(stream, &chip->rotates_on_auto_eoi);
	state_flag(stream, &chip->special_mask);
	state_flag(stream, &chip->reads_isr);
	state_flag(stream, &chip->polls);
}

static void transfer(struct device *device, struct state_stream *stream)
{
	transfer_chip(&to_pair(device)->master, stream);
	transfer_chip(&to_pair(device)->slave, stream);
}

struct device *i8259_new(void)
{
	static const struct device_ops chip_ops = { .read = chip_read, .write = chip_write };
	static const struct device_ops ops = {
		.read = elcr_read,
		.write = elcr_write,
		.reset = reset,
		.transfer = transfer,
		.section = "i8259",
		.section_version = 1,
	};
	struct i8259 *pair = g_new0(struct i8259, 1);

	pair->device.ops = &ops;
	pair->windows[0] = (struct window){ { .ops = &chip_ops }, pair, &pair->master };
	pair->windows[1] = (struct window){ { .ops = &chip_ops }, pair, &pair->slave };
	return &pair->device;
}

void i8259_map(struct device *device, struct bus *ports)
{
	bus_map(ports, PORT_MASTER, 2, &to_pair(device)->windows[0].device);
	bus_map(ports, PORT_SLAVE, 2, &to_pair(device)->windows[1].device);
	bus_map(ports, PORT_ELCR, 2, device);
}
