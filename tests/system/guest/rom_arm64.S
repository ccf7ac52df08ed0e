/* SPDX-License-Identifier: MIT */
/* One page of firmware that writes over its own code and data. It prints OK if neither changed. */
#define PL011_DATA	0x09000000
#define PSCI_SYSTEM_OFF 0x84000008

	mov x9, #PL011_DATA
	adr x1, letter
	ldr w0, [x1]		/* so that the TLB has the page before the write */
	str wzr, [x1]
	ldr w0, [x1]
	str w0, [x9]
	adr x1, 1f
	ldr w0, other_code
	str w0, [x1]
	isb
	b 1f
1:	mov w0, #'K'
	str w0, [x9]
	ldr w0, =PSCI_SYSTEM_OFF
	hvc #0

other_code:
	mov w0, #'!'
letter:
	.word 'O'
	.ltorg
	.balign 4096
