/* SPDX-License-Identifier: MIT */
ENTRY(boot_entry)

SECTIONS {
	. = 1M;
	.text : { KEEP(*(.multiboot)) *(.text .text.*) }
	.rodata : {
		*(.rodata .rodata.*)
		. = ALIGN(8);
		fixups_start = .;
		KEEP(*(.fixups))
		fixups_end = .;
	}
	. = ALIGN(4K);
	.data : { *(.data .data.*) }
	.bss : { *(.bss .bss.*) }
	/DISCARD/ : { *(.note.* .eh_frame .comment) }
}
