/* SPDX-License-Identifier: MIT */
ENTRY(_start)

SECTIONS
{
	. = load_address;
	.text : { *(.text.start) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) }
	.data : { *(.data .data.* .sdata .sdata.*) }
	ASSERT(SIZEOF(.data) == 0, "variables must start as zero")
	.bss ALIGN(4096) (NOLOAD) : { bss_start = .; *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(8); bss_end = .; }
	image_size = bss_end - load_address;
	/DISCARD/ : { *(.eh_frame .note* .comment) }
}
