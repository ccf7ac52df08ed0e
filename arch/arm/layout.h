/* SPDX-License-Identifier: MIT */
/* The Arm board's map, which is that of QEMU's virt. */
#ifndef ARCH_ARM_LAYOUT_H
#define ARCH_ARM_LAYOUT_H

#define FLASH_ADDRESS	   0x00000000 /* two banks: UEFI's code, then its variables */
#define FLASH_BANK_SIZE	   0x04000000
#define GIC_ADDRESS	   0x08000000
#define PL011_ADDRESS	   0x09000000
#define PL031_ADDRESS	   0x09010000
#define FW_CFG_ADDRESS	   0x09020000
#define VMGENID_ADDRESS	   0x09100000
#define PCI_WINDOW_ADDRESS 0x10000000
#define PCI_WINDOW_SIZE	   0x2eff0000
#define PCI_ECAM_ADDRESS   0x3f000000
#define RAM_ADDRESS	   0x40000000

/* The GIC's numbers. */
#define INTID_PMU	     23
#define INTID_HYP_TIMER	     26
#define INTID_VIRTUAL_TIMER  27
#define INTID_SECURE_TIMER   29
#define INTID_PHYSICAL_TIMER 30

/* Shared interrupts, from 0. */
#define SPI_PL011   1
#define SPI_PCI	    3
#define SPI_VMGENID 7

#endif
