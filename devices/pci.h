/* SPDX-License-Identifier: MIT */
/* One PCI bus with a host bridge in slot 0. A slot has one function, one memory BAR and INTA. */
#ifndef DEVICES_PCI_H
#define DEVICES_PCI_H

#include "devices/device.h"

#define PCI_SLOTS	      32
#define PCI_CONFIG_SIZE	      256
#define PCI_BAR_SIZE	      0x4000
#define PCI_MAX_LINES	      8
#define PCI_CONFIG_PORTS_SIZE 8
#define PCI_ECAM_SIZE	      0x100000

struct pci_bus;

/* The device's read and write ops serve the BAR. */
struct pci_function {
	struct device device;
	void (*set_bus_master)(struct pci_function *function, bool enabled);
	void (*config_written)(struct pci_function *function); /* by the guest; may be NULL */
	uint8_t config[PCI_CONFIG_SIZE]; /* its own part is constant, and set before pci_plug() */
	struct pci_bus *bus;
	uint32_t slot;
};

/* A part of the chipset that only answers reads of its configuration space. */
struct pci_fixed_function {
	uint8_t slot, number;
	uint8_t config[PCI_CONFIG_SIZE];
};

struct pci_bus {
	struct device device; /* the window that BARs lie in */
	uint32_t window_base;
	struct irq_line lines[PCI_MAX_LINES];
	uint32_t line_count;
	/* For a board whose firmware places the BARs; otherwise 0. */
	uint32_t window_size;
	const struct pci_fixed_function *chipset; /* they hide what else is at their addresses */
	uint32_t chipset_count;

	struct pci_function host_bridge;
	struct pci_function *slots[PCI_SLOTS];
};

/* Slot N drives the line whose number is N % line_count more than the first one's. */
struct pci_bus *pci_bus_new(uint32_t window_base, struct irq_line first_line, uint32_t line_count);
/* The slot is free. The bus does not own the function. */
void pci_plug(struct pci_bus *bus, uint32_t slot, struct pci_function *function);

/* The two ways to configuration space: x86's ports from 0xcf8, and memory. */
struct device *pci_config_ports_new(struct pci_bus *bus);
struct device *pci_ecam_new(struct pci_bus *bus);

/* For a function's own use. A reset leaves it as firmware would, with its BAR placed. */
void pci_identify(struct pci_function *function, uint16_t vendor, uint16_t device, uint32_t class);
void pci_set_interrupt(struct pci_function *function, bool level);
/* Where the BAR answers now, if that is the default or a place that firmware may choose; or 0. */
uint32_t pci_placed_bar(const struct pci_function *function);
void pci_function_reset(struct pci_function *function);
void pci_function_transfer(struct pci_function *function, struct state_stream *stream);

#endif
