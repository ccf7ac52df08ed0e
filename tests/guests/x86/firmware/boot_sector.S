/* SPDX-License-Identifier: MIT */
/*
 * A boot sector that uses the BIOS's timers and keyboard. It prints the byte before its signature,
 * so a test can tell copies apart. The key r reboots, and any other ends the run; w does so after a
 * long wait on the TSC.
 */
#define LOAD_ADDRESS 0x7c00
#define BIOS_TICKS   0x46c
#define EVTSEL0	     0x186
#define MARK	     0xc0
#define LONG_WAIT    300000000
#define AT(label)    (LOAD_ADDRESS + label - start)

	.code16
start:
	xor	%ax, %ax
	mov	%ax, %ds
	mov	$AT(booted), %si
	call	print
	mov	AT(tag), %al
	call	put
	call	report_pmu
	mov	$MARK, %eax
	xor	%edx, %edx
	wrmsr
	call	use_timers
	mov	$AT(waiting), %si
	call	print

	xor	%ah, %ah
	int	$0x16
	cmp	$'r', %al
	je	reboot
	cmp	$'w', %al
	jne	1f
	call	poll_tsc
1:	call	report_pmu
	call	use_timers
	xor	%al, %al
	out	%al, $0xf4
reboot:
	mov	$0xfe, %al
	out	%al, $0x64
	jmp	.

poll_tsc:
	rdtsc
	mov	%eax, %ebx
1:	rdtsc
	sub	%ebx, %eax
	cmp	$LONG_WAIT, %eax
	jb	1b
	ret

report_pmu:
	mov	$EVTSEL0, %ecx
	rdmsr
	mov	$AT(pmu_clear), %si
	cmp	$MARK, %eax
	jne	print
	mov	$AT(pmu_set), %si
	jmp	print

/* The PIT's interrupt counts the ticks, and the RTC's ends the BIOS's wait. */
use_timers:
	mov	BIOS_TICKS, %bx
	sti
1:	hlt
	cmp	BIOS_TICKS, %bx
	je	1b
	mov	$0x86, %ah
	xor	%cx, %cx
	mov	$5000, %dx
	int	$0x15
	jc	2f
	mov	$AT(timers), %si
print:
	lodsb
	test	%al, %al
	jz	2f
	call	put
	jmp	print
put:
	mov	$0x3f8, %dx
	out	%al, %dx
2:	ret

booted:		.asciz "\nbooted disk "
pmu_clear:	.asciz "\nthe PMU is clear\n"
pmu_set:	.asciz "\nthe PMU is set\n"
timers:		.asciz "both timers interrupt\n"
waiting:	.asciz "waiting\n"

	.org	509
tag:	.byte	'A'
	.word	0xaa55
