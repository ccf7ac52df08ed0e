/* SPDX-License-Identifier: MIT */
/*
 * Marks the parts of a program that `pmuvm measure` counts by name. For C and C++; there is nothing
 * to link.
 *
 *	pmuvm_region_begin("parse");
 *	parse(text);
 *	pmuvm_region_end("parse");
 *
 * A name is 1 to 128 bytes of UTF-8. On x86 a mark is a NOP that pmuvm recognizes, and elsewhere it
 * is empty, so it does nothing outside pmuvm. The compiler moves no access to memory across it.
 */
#ifndef PMUVM_REGION_H
#define PMUVM_REGION_H

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))

/* The instruction is `nopl 0x76756d70(%rax)`, in bytes so that it suits either assembler syntax. */
static __inline__ __attribute__((__always_inline__)) void pmuvm_region_mark(unsigned int call,
									    const char *name)
{
	__asm__ __volatile__(".byte 0x0f, 0x1f, 0x80, 0x70, 0x6d, 0x75, 0x76"
			     :
			     : "a"(call), "D"(name), "S"(__builtin_strlen(name))
			     : "memory");
}

#define pmuvm_region_begin(name) pmuvm_region_mark(1, name)
#define pmuvm_region_end(name)	 pmuvm_region_mark(2, name)

#else

#define pmuvm_region_begin(name) ((void)(name))
#define pmuvm_region_end(name)	 ((void)(name))

#endif

#endif
