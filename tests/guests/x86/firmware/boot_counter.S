/* SPDX-License-Identifier: MIT */
/*
 * A UEFI application that counts its boots in a variable, and waits for a key. The key r
 * reboots, and any other powers off.
 */
#define PAGE 0x1000

/* Offsets into UEFI's tables. */
#define SYSTEM_CON_IN	 0x30
#define SYSTEM_CON_OUT	 0x40
#define SYSTEM_RUNTIME	 0x58
#define SYSTEM_BOOT	 0x60
#define INPUT_READ_KEY	 0x08
#define INPUT_EVENT	 0x10
#define OUTPUT_STRING	 0x08
#define WAIT_FOR_EVENT	 0x60
#define GET_VARIABLE	 0x48
#define SET_VARIABLE	 0x58
#define RESET_SYSTEM	 0x68

#define KEPT_ACROSS_BOOTS 7
#define RESET_SHUTDOWN	  2

start:
	.ascii	"MZ"
	.org	0x3c
	.long	pe_header - start
pe_header:
	.ascii	"PE\0\0"
	.word	0x8664, 1			/* x86-64, with one section */
	.long	0, 0, 0
	.word	section - optional_header, 0x22	/* an executable for any address */
optional_header:
	.word	0x20b, 0			/* PE32+ */
	.long	PAGE, 0, 0, entry - start, PAGE
	.quad	0
	.long	PAGE, PAGE			/* alignments */
	.fill	4, 4, 0
	.long	2 * PAGE, PAGE, 0		/* the sizes of the image and of its headers */
	.word	10, 0				/* a UEFI application */
	.fill	9, 4, 0
	.long	6				/* empty directories, up to that of relocations */
	.fill	6, 8, 0
section:
	.ascii	".text\0\0\0"
	.long	PAGE, PAGE, PAGE, PAGE, 0, 0, 0
	.long	0xe0000020			/* code, to read, write and run */

	.org	PAGE
entry:
	sub	$0x28, %rsp
	mov	%rdx, %rbx
	mov	SYSTEM_RUNTIME(%rbx), %rbp
	call	print_count
	incw	count(%rip)
	mov	SYSTEM_CON_IN(%rbx), %rsi
	sub	$0x10, %rsp

	lea	name(%rip), %rcx
	lea	guid(%rip), %rdx
	mov	$KEPT_ACROSS_BOOTS, %r8d
	mov	$2, %r9d
	lea	count(%rip), %rax
	mov	%rax, 0x20(%rsp)
	call	*SET_VARIABLE(%rbp)
	mov	SYSTEM_CON_OUT(%rbx), %rcx
	lea	waiting(%rip), %rdx
	call	*OUTPUT_STRING(%rcx)

	mov	$1, %ecx
	lea	INPUT_EVENT(%rsi), %rdx
	lea	0x28(%rsp), %r8
	mov	SYSTEM_BOOT(%rbx), %rax
	call	*WAIT_FOR_EVENT(%rax)
	mov	%rsi, %rcx
	lea	key(%rip), %rdx
	call	*INPUT_READ_KEY(%rsi)

	xor	%ecx, %ecx
	cmpw	$'r', key + 2(%rip)
	je	1f
	mov	$RESET_SHUTDOWN, %ecx
1:	xor	%edx, %edx
	xor	%r8d, %r8d
	call	*RESET_SYSTEM(%rbp)

print_count:
	sub	$0x28, %rsp
	lea	name(%rip), %rcx
	lea	guid(%rip), %rdx
	xor	%r8d, %r8d
	lea	count_size(%rip), %r9
	lea	count(%rip), %rax
	mov	%rax, 0x20(%rsp)
	call	*GET_VARIABLE(%rbp)
	mov	SYSTEM_CON_OUT(%rbx), %rcx
	lea	report(%rip), %rdx
	call	*OUTPUT_STRING(%rcx)
	add	$0x28, %rsp
	ret

	.balign	8
guid:		.quad	0x4c8e7b3d5f0c1e2a, 0xc7b3a0f8e6d2419a
count_size:	.quad	2
key:		.long	0
name:		.string16 "Boots"
waiting:	.string16 "waiting\r\n"
report:		.word	'b', 'o', 'o', 't', ' '
count:		.string16 "1\r\n"

	.org	2 * PAGE
