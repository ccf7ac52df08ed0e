/* SPDX-License-Identifier: MIT */
/* Describes the Arm board to its guest. */
#include <libfdt.h>

#include "arch/arm/board.h"
#include "arch/arm/layout.h"
#include "arch/arm/uefi.h"
#include "devices/irq/gicv2.h"
#include "devices/platform/vmgenid.h"
#include "devices/serial/pl011.h"

enum phandle {
	PHANDLE_GIC = 1,
	PHANDLE_CLOCK
};

#define GIC_SPI	      0
#define GIC_PPI	      1
#define EDGE_RISING   1
#define LEVEL_HIGH    4
#define UART_CLOCK_HZ 24000000

#define SPI(number)	 GIC_SPI, number, LEVEL_HIGH
#define PPI(intid, cpus) GIC_PPI, (intid)-GIC_FIRST_PPI, ((1U << (cpus)) - 1) << 8 | LEVEL_HIGH

static void describe_cpus(const struct device_tree *tree, uint32_t cpus)
{
	fdt_begin_node(tree->fdt, "cpus");
	device_tree_cells(tree, "#address-cells", 1);
	device_tree_cells(tree, "#size-cells", 0);
	for (uint32_t i = 0; i < cpus; i++) {
		g_autofree char *name = g_strdup_printf("cpu@%x", i);

		fdt_begin_node(tree->fdt, name);
		device_tree_strings(tree, "device_type", "cpu");
		device_tree_strings(tree, "compatible", "arm,armv8");
		device_tree_strings(tree, "enable-method", "psci");
		device_tree_cells(tree, "reg", i);
		fdt_end_node(tree->fdt);
	}
	fdt_end_node(tree->fdt);

	fdt_begin_node(tree->fdt, "psci");
	device_tree_strings(tree, "compatible", "arm,psci-1.0\0arm,psci-0.2");
	device_tree_strings(tree, "method", "hvc");
	fdt_end_node(tree->fdt);

	fdt_begin_node(tree->fdt, "timer");
	device_tree_strings(tree, "compatible", "arm,armv8-timer\0arm,armv7-timer");
	device_tree_cells(tree, "interrupts", PPI(INTID_SECURE_TIMER, cpus),
			  PPI(INTID_PHYSICAL_TIMER, cpus), PPI(INTID_VIRTUAL_TIMER, cpus),
			  PPI(INTID_HYP_TIMER, cpus));
	fdt_property(tree->fdt, "always-on", NULL, 0);
	fdt_end_node(tree->fdt);
}

static void describe_gic(const struct device_tree *tree)
{
	fdt_begin_node(tree->fdt, "intc@8000000");
	device_tree_strings(tree, "compatible", "arm,cortex-a15-gic");
	device_tree_cells(tree, "reg", 0, GIC_ADDRESS, 0, GIC_CPU_INTERFACE, 0,
			  GIC_ADDRESS + GIC_CPU_INTERFACE, 0, GIC_SIZE - GIC_CPU_INTERFACE);
	device_tree_cells(tree, "#interrupt-cells", 3);
	device_tree_cells(tree, "#address-cells", 0);
	device_tree_cells(tree, "phandle", PHANDLE_GIC);
	fdt_property(tree->fdt, "interrupt-controller", NULL, 0);
	fdt_end_node(tree->fdt);
}

static void describe_uart(const struct device_tree *tree)
{
	fdt_begin_node(tree->fdt, "apb-pclk");
	device_tree_strings(tree, "compatible", "fixed-clock");
	device_tree_cells(tree, "#clock-cells", 0);
	device_tree_cells(tree, "clock-frequency", UART_CLOCK_HZ);
	device_tree_cells(tree, "phandle", PHANDLE_CLOCK);
	fdt_end_node(tree->fdt);

	device_tree_begin_device(tree, "pl011", PL011_ADDRESS, PL011_SIZE);
	device_tree_strings(tree, "compatible", "arm,pl011\0arm,primecell");
	device_tree_cells(tree, "interrupts", SPI(SPI_PL011));
	device_tree_cells(tree, "clocks", PHANDLE_CLOCK, PHANDLE_CLOCK);
	device_tree_strings(tree, "clock-names", "uartclk\0apb_pclk");
	fdt_end_node(tree->fdt);
}

static void describe_rtc_and_vmgenid(const struct device_tree *tree)
{
	device_tree_begin_device(tree, "pl031", PL031_ADDRESS, RTC_SIZE);
	device_tree_strings(tree, "compatible", "arm,pl031\0arm,primecell");
	device_tree_cells(tree, "clocks", PHANDLE_CLOCK);
	device_tree_strings(tree, "clock-names", "apb_pclk");
	fdt_end_node(tree->fdt);

	device_tree_begin_device(tree, "vmgenid", VMGENID_ADDRESS, VMGENID_SIZE);
	device_tree_strings(tree, "compatible", "microsoft,vmgenid");
	device_tree_cells(tree, "interrupts", GIC_SPI, SPI_VMGENID, EDGE_RISING);
	fdt_end_node(tree->fdt);
}

void arm_describe_board(const struct device_tree *tree, const struct machine *machine)
{
	device_tree_strings(tree, "compatible", "linux,dummy-virt");
	device_tree_cells(tree, "interrupt-parent", PHANDLE_GIC);
	describe_cpus(tree, machine->config.cpus);
	describe_gic(tree);
	describe_uart(tree);
	describe_rtc_and_vmgenid(tree);
	if (machine->config.firmware)
		arm_describe_uefi_devices(tree, machine->config.firmware);
	if (!machine->config.pmu)
		return;
	fdt_begin_node(tree->fdt, "pmu");
	device_tree_strings(tree, "compatible", "arm,armv8-pmuv3");
	device_tree_cells(tree, "interrupts", PPI(INTID_PMU, machine->config.cpus));
	fdt_end_node(tree->fdt);
}

uint32_t arm_irq_cells(uint32_t line, uint32_t cells[VIRT_MAX_IRQ_CELLS])
{
	const uint32_t specifier[] = { PHANDLE_GIC, SPI(line) };

	memcpy(cells, specifier, sizeof(specifier));
	return G_N_ELEMENTS(specifier);
}
