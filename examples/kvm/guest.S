/* SPDX-License-Identifier: MIT */
/* A real-mode guest that samples its own cycles, and prints a line for each overflow. */
#define IA32_PMC0		  0xc1
#define IA32_PERFEVTSEL0	  0x186
#define IA32_PERF_GLOBAL_STATUS	  0x38e
#define IA32_PERF_GLOBAL_OVF_CTRL 0x390

#define COUNT_CYCLES 0x53003c /* enabled, interrupting, in every ring */
#define PERIOD	     20000000
#define SAMPLES	     3
#define NMI_VECTOR   2
#define CONSOLE	     0xe9

.macro write_msr index, value
	mov	$\index, %ecx
	mov	$\value, %eax
	xor	%edx, %edx
	wrmsr
.endm

/* Prints a line, with the digit in %bl in place of its #. */
.macro print text
	.pushsection .text, 1
0:	.ascii	"guest: \text\n"
	.popsection
	mov	$0b, %si
	call	print_line
.endm

	.code16
	.globl _start
_start:
	movl	$on_nmi, NMI_VECTOR * 4
	mov	$0xa, %eax
	xor	%ecx, %ecx
	cpuid
	mov	%ah, %bl
	print	"CPUID shows # counters"
	write_msr IA32_PMC0, -PERIOD
	write_msr IA32_PERFEVTSEL0, COUNT_CYCLES
1:	cmpb	$SAMPLES, samples
	jb	1b
	write_msr IA32_PERFEVTSEL0, 0
	hlt

on_nmi:
	pushal
	mov	$IA32_PERF_GLOBAL_STATUS, %ecx
	rdmsr
	mov	%al, %bl
	print	"NMI with status #"
	incb	samples
	write_msr IA32_PMC0, -PERIOD
	write_msr IA32_PERF_GLOBAL_OVF_CTRL, 1
	popal
	iret

print_line:
	lodsb
	cmp	$'#', %al
	jne	1f
	lea	'0'(%bx), %ax
1:	out	%al, $CONSOLE
	cmp	$'\n', %al
	jne	print_line
	ret

samples:
	.byte	0
