/* SPDX-License-Identifier: MIT */
/*
 * The transmitter is always empty, and the receiver has no FIFO of its own: it reads from the
 * line, so that input which was piped in early survives the guest's clearing of FIFOs.
 */
#include "devices/serial/uart16550.h"

#include <glib.h>
#include <linux/serial_reg.h>

#define UART_IIR_FIFOS_ON 0xc0
#define UART_IER_WRITABLE 0x0f
#define UART_MCR_WRITABLE 0x1f
#define POLLS_FOR_INPUT	  16
#define DIVISOR_115200	  1

struct uart_state {
	uint8_t ier, lcr, mcr, scr, dll, dlm;
	uint8_t fifos_on;
	uint8_t transmit_interrupt;
	uint8_t input_held; /* the guest has dropped RTS, as a driver does until its port is opened
			     */
	uint8_t looped_back;
	uint8_t looped_byte;
};

struct uart {
	struct device device;
	struct serial_line *line;
	struct irq_line irq;
	bool irq_level;
	uint32_t idle_polls; /* reads of the line status since the last write */
	struct uart_state state;
};

static struct uart *to_uart(struct device *device)
{
	return container_of(device, struct uart, device);
}

static bool data_ready(const struct uart *uart)
{
	const struct uart_state *state = &uart->state;

	if (state->mcr & UART_MCR_LOOP)
		return state->looped_back;
	return (!state->input_held || state->ier & UART_IER_RDI) &&
	       uart->line->has_input(uart->line);
}

static uint8_t interrupt_cause(const struct uart *uart)
{
	if (uart->state.ier & UART_IER_RDI && data_ready(uart))
		return UART_IIR_RDI;
	if (uart->state.ier & UART_IER_THRI && uart->state.transmit_interrupt)
		return UART_IIR_THRI;
	return UART_IIR_NO_INT;
}

static void update_irq(struct device *device)
{
	struct uart *uart = to_uart(device);
	const bool level = interrupt_cause(uart) != UART_IIR_NO_INT;

	if (level != uart->irq_level) {
		uart->irq_level = level;
		irq_line_set(&uart->irq, level);
	}
}

static uint8_t receive(struct uart *uart)
{
	if (!data_ready(uart))
		return 0;
	if (!(uart->state.mcr & UART_MCR_LOOP))
		return uart->line->take(uart->line);
	uart->state.looped_back = false;
	return uart->state.looped_byte;
}

static void transmit(struct uart *uart, uint8_t byte)
{
	uart->state.transmit_interrupt = true;
	if (uart->state.mcr & UART_MCR_LOOP) {
		uart->state.looped_back = true;
		uart->state.looped_byte = byte;
	} else {
		uart->line->put(uart->line, byte);
	}
}

static uint8_t identify_interrupt(struct uart *uart)
{
	const uint8_t cause = interrupt_cause(uart);

	if (cause == UART_IIR_THRI)
		uart->state.transmit_interrupt = false;
	return cause | (uart->state.fifos_on ? UART_IIR_FIFOS_ON : 0);
}

static uint8_t modem_status(uint8_t mcr)
{
	if (!(mcr & UART_MCR_LOOP))
		return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
	return (mcr & UART_MCR_DTR ? UART_MSR_DSR : 0) | (mcr & UART_MCR_RTS ? UART_MSR_CTS : 0) |
	       (mcr & UART_MCR_OUT1 ? UART_MSR_RI : 0) | (mcr & UART_MCR_OUT2 ? UART_MSR_DCD : 0);
}

/* A driver that keeps polling wants input, even if it never raises RTS. OVMF's is one. */
static void note_poll(struct uart *uart)
{
	if (++uart->idle_polls >= POLLS_FOR_INPUT)
		uart->state.input_held = false;
}

static uint8_t read_register(struct uart *uart, uint64_t offset)
{
	const struct uart_state *state = &uart->state;
	const bool divisor_latch = state->lcr & UART_LCR_DLAB;

	switch (offset) {
	case UART_RX:
		return divisor_latch ? state->dll : receive(uart);
	case UART_IER:
		return divisor_latch ? state->dlm : state->ier;
	case UART_IIR:
		return identify_interrupt(uart);
	case UART_LCR:
		return state->lcr;
	case UART_MCR:
		return state->mcr;
	case UART_LSR:
		note_poll(uart);
		return UART_LSR_TEMT | UART_LSR_THRE | (data_ready(uart) ? UART_LSR_DR : 0);
	case UART_MSR:
		return modem_status(state->mcr);
	default:
		return state->scr;
	}
}

static uint64_t uart_read(struct device *device, uint64_t offset, uint32_t size)
{
	const uint8_t value = read_register(to_uart(device), offset);

	update_irq(device);
	return value;
}

static void uart_write(struct device *device, uint64_t offset, uint32_t size, uint64_t value)
{
	struct uart *uart = to_uart(device);
	struct uart_state *state = &uart->state;
	const bool divisor_latch = state->lcr & UART_LCR_DLAB;
	const uint8_t byte = (uint8_t)value;

	uart->idle_polls = 0;
	switch (offset) {
	case UART_TX:
		if (divisor_latch)
			state->dll = byte;
		else
			transmit(uart, byte);
		break;
	case UART_IER:
		if (divisor_latch) {
			state->dlm = byte;
			break;
		}
		if (byte & ~state->ier & UART_IER_THRI)
			state->transmit_interrupt = true;
		state->ier = byte & UART_IER_WRITABLE;
		break;
	case UART_FCR:
		state->fifos_on = byte & UART_FCR_ENABLE_FIFO;
		break;
	case UART_LCR:
		state->lcr = byte;
		break;
	case UART_MCR:
		state->mcr = byte & UART_MCR_WRITABLE;
		state->input_held = !(byte & UART_MCR_RTS);
		break;
	case UART_SCR:
		state->scr = byte;
		break;
	default:
		break;
	}
	update_irq(device);
}

static void uart_reset(struct device *device)
{
	to_uart(device)->state = (struct uart_state){ .dll = DIVISOR_115200 };
	update_irq(device);
}

static void uart_transfer(struct device *device, struct state_stream *stream)
{
	struct uart_state *state = &to_uart(device)->state;

	state_field(stream, state->ier);
	state_field(stream, state->lcr);
	state_field(stream, state->mcr);
	state_field(stream, state->scr);
	state_field(stream, state->dll);
	state_field(stream, state->dlm);
	state_field(stream, state->fifos_on);
	state_field(stream, state->transmit_interrupt);
	state_field(stream, state->input_held);
	state_field(stream, state->looped_back);
	state_field(stream, state->looped_byte);
	state_flag(stream, &to_uart(device)->irq_level);
}

static const struct device_ops uart_ops = {
	.read = uart_read,
	.write = uart_write,
	.reset = uart_reset,
	.transfer = uart_transfer,
	.section = "uart16550",
	.section_version = 1,
};

struct device *uart16550_new(struct serial_line *line, struct irq_line irq)
{
	struct uart *uart = g_new(struct uart, 1);

	*uart = (struct uart){ .device = { &uart_ops }, .line = line, .irq = irq };
	line->input_arrived = update_irq;
	line->device = &uart->device;
	return &uart->device;
}
