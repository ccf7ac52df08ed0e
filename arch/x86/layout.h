/* SPDX-License-Identifier: MIT */
/* The x86 board's map. Assembly includes this too. */
#ifndef ARCH_X86_LAYOUT_H
#define ARCH_X86_LAYOUT_H

#define BOOT_GDT_ADDRESS	 0x1000
#define BOOT_PARAMS_ADDRESS	 0x2000 /* Linux's zero page, or the multiboot information */
#define BOOT_PAGE_TABLES_ADDRESS 0x3000 /* six pages */
#define BOOT_STACK_TOP		 0x10000
#define COMMAND_LINE_ADDRESS	 0x20000
#define COMMAND_LINE_LIMIT	 0x10000
#define LOW_RAM_END		 0x9fc00
#define ACPI_TABLES_ADDRESS	 0xe0000
#define SMBIOS_ADDRESS		 0xf0000
#define HIGH_RAM_START		 0x100000
#define MMIO_HOLE_START		 0xc0000000
#define PCI_WINDOW_ADDRESS	 0xc0000000
#define PCI_WINDOW_SIZE		 0x10000000
#define IOAPIC_ADDRESS		 0xfec00000
#define LAPIC_ADDRESS		 0xfee00000
#define VMGENID_ADDRESS		 0xfed10000
#define KVM_TSS_ADDRESS		 0xfffbd000

/* With firmware, which ends at 4G. */
#define FIRMWARE_MAX_SIZE  0x1000000
#define FIRMWARE_KVM_PAGES 0xfeffc000 /* an identity map, and then a TSS of three pages */
#define RESET_CS	   0xf000
#define RESET_CS_BASE	   0xffff0000
#define RESET_IP	   0xfff0

#define PORT_KEYBOARD_COMMAND 0x64
#define PORT_CMOS	      0x70
#define PORT_RDPMC_CATCH      0xe8
#define PORT_DEBUG_EXIT	      0xf4
#define PORT_COM1	      0x3f8
#define PORT_FW_CFG	      0x510
#define PORT_ACPI_PM	      0x600
#define PORT_PCI_CONFIG	      0xcf8
#define PORT_RESET_CONTROL    0xcf9
#define PORT_OVMF_PM1_CONTROL 0xb004

#define RESET_CONTROL_CPU 0x04

#define IRQ_PIT	    0
#define IRQ_COM1    4
#define IRQ_VMGENID 5
#define IRQ_CMOS    8
#define IRQ_SCI	    9
#define IRQ_PCI	    16
#define PCI_LINES   8

/* Linux's boot protocol fixes these. */
#define BOOT_CS 0x10
#define BOOT_DS 0x18

#endif
