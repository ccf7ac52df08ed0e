/* SPDX-License-Identifier: MIT */
/* All that is writable lies past RAM's first 2M, since EL1 may not run what EL0 can write. */
ENTRY(_start)

SECTIONS
{
	. = load_address;
	.text : { *(.text.start) *(.text .text.*) *(.rodata .rodata.*) }
	.data : { *(.data .data.*) }
	ASSERT(SIZEOF(.data) == 0, "variables must start as zero")
	.bss 0x40200000 (NOLOAD) : { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(16); bss_end = .; }
	image_size = bss_end - load_address;
	/DISCARD/ : { *(.ARM.exidx* .eh_frame .note* .comment) }
}
