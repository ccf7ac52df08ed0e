/* SPDX-License-Identifier: MIT */
/* The devices that a guest cannot find by itself. The numbers are those of layout.h. */
DefinitionBlock ("", "DSDT", 2, "PMUVM", "PMUVM", 1)
{
	Name (\_S5, Package () { 5, 0, 0, 0 })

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
}
