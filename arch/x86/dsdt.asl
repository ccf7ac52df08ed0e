/* SPDX-License-Identifier: MIT */
/* The devices that a guest cannot find by itself. The numbers are those of layout.h. */
DefinitionBlock ("", "DSDT", 2, "PMUVM", "PMUVM", 1)
{
	Name (\_S5, Package () { 5, 0, 0, 0 })

	Device (\_SB.PCI0)
	{
		Name (_HID, EisaId ("PNP0A03"))
		Name (_UID, 0)
		Name (_CRS, ResourceTemplate ()
		{
			WordBusNumber (ResourceProducer, MinFixed, MaxFixed, PosDecode, 0, 0, 0, 0, 1)
			IO (Decode16, 0xcf8, 0xcf8, 1, 8)
			DWordMemory (ResourceProducer, PosDecode, MinFixed, MaxFixed, NonCacheable,
				     ReadWrite, 0, 0xc0000000, 0xcfffffff, 0, 0x10000000)
		})
		/* Each slot's INTA, and the I/O APIC's input that it drives. */
		Name (_PRT, Package ()
		{
			Package () { 0x01ffff, 0, 0, 17 },
			Package () { 0x02ffff, 0, 0, 18 },
			Package () { 0x03ffff, 0, 0, 19 },
			Package () { 0x04ffff, 0, 0, 20 },
			Package () { 0x05ffff, 0, 0, 21 },
			Package () { 0x06ffff, 0, 0, 22 },
			Package () { 0x07ffff, 0, 0, 23 },
			Package () { 0x08ffff, 0, 0, 16 },
			Package () { 0x09ffff, 0, 0, 17 },
			Package () { 0x0affff, 0, 0, 18 },
			Package () { 0x0bffff, 0, 0, 19 },
			Package () { 0x0cffff, 0, 0, 20 },
			Package () { 0x0dffff, 0, 0, 21 },
			Package () { 0x0effff, 0, 0, 22 },
			Package () { 0x0fffff, 0, 0, 23 },
			Package () { 0x10ffff, 0, 0, 16 },
			Package () { 0x11ffff, 0, 0, 17 },
			Package () { 0x12ffff, 0, 0, 18 },
			Package () { 0x13ffff, 0, 0, 19 },
			Package () { 0x14ffff, 0, 0, 20 },
			Package () { 0x15ffff, 0, 0, 21 },
			Package () { 0x16ffff, 0, 0, 22 },
			Package () { 0x17ffff, 0, 0, 23 },
			Package () { 0x18ffff, 0, 0, 16 },
			Package () { 0x19ffff, 0, 0, 17 },
			Package () { 0x1affff, 0, 0, 18 },
			Package () { 0x1bffff, 0, 0, 19 },
			Package () { 0x1cffff, 0, 0, 20 },
			Package () { 0x1dffff, 0, 0, 21 },
			Package () { 0x1effff, 0, 0, 22 },
			Package () { 0x1fffff, 0, 0, 23 },
		})
	}

	Device (\_SB.COM1)
	{
		Name (_HID, EisaId ("PNP0501"))
		Name (_UID, 0)
		Name (_CRS, ResourceTemplate ()
		{
			IO (Decode16, 0x3f8, 0x3f8, 1, 8)
			Interrupt (ResourceConsumer, Edge, ActiveHigh, Exclusive) { 4 }
		})
	}

#ifdef FIRMWARE
	Device (\_SB.RTC)
	{
		Name (_HID, EisaId ("PNP0B00"))
		Name (_CRS, ResourceTemplate ()
		{
			IO (Decode16, 0x70, 0x70, 1, 2)
			IRQNoFlags () { 8 }
		})
	}
#endif

	Device (\_SB.VGEN)
	{
		Name (_HID, "PMVM0001")
		Name (_CID, "VM_Gen_Counter")
		Name (_DDN, "VM_Gen_Counter")
		Name (ADDR, Package () { 0xfed10000, 0 })
	}

	/* A generic event device, whose one event is a new generation ID. */
	Device (\_SB.GED)
	{
		Name (_HID, "ACPI0013")
		Name (_CRS, ResourceTemplate ()
		{
			Interrupt (ResourceConsumer, Edge, ActiveHigh, Exclusive) { 5 }
		})
		Method (_EVT, 1)
		{
			Notify (\_SB.VGEN, 0x80)
		}
	}
}
