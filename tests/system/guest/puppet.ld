/* A multiboot header must lie in the first 8 KiB of the file. */
ENTRY(_start)
SECTIONS
{
	. = 1M;
	.text : { *(.multiboot) *(.text*) *(.rodata*) }
	.bss ALIGN(4K) : { *(.bss*) }
	/DISCARD/ : { *(.note*) *(.eh_frame) }
}
