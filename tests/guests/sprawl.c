/* SPDX-License-Identifier: MIT */
/*
 * Makes the soft engine hold all that it can, on any architecture: it touches all of its 512 MiB,
 * and runs more code than the engine keeps, in shapes that each fill another of its tables.
 */
#include "tests/guests/runtime/guest.h"

#define PAGE	  4096
#define MIB	  (UINT64_C(1) << 20)
#define RAM_SIZE  (512 * MIB)
#define FREE_FROM (16 * MIB)

/* Each is 4 bytes long, and a function has a count and a pointer as its arguments. */
#if defined(__x86_64__)
#define RAM_BASE  0
#define INCREMENT 0x01478d48 /* lea 1(%rdi), %rax */
#define LOAD	  0x08568b48 /* mov 8(%rsi), %rdx */
#define STORE	  0x08568948 /* mov %rdx, 8(%rsi) */
#define NEXT	  0x909000eb /* jmp to the two nops that follow */
#define RETURN	  0x909090c3
#define PAGES	  ((RAM_SIZE - FREE_FROM) / PAGE)
#define BLOCKS	  800000
#elif defined(__aarch64__)
#define RAM_BASE  0x40000000
#define INCREMENT 0x91000400 /* add x0, x0, 1 */
#define LOAD	  0xf9400422 /* ldr x2, [x1, 8] */
#define STORE	  0xf9000422 /* str x2, [x1, 8] */
#define NEXT	  0x14000001 /* b .+4 */
#define RETURN	  0xd65f03c0
#else
#define RAM_BASE  0x80000000
#define INCREMENT 0x00150513 /* addi a0, a0, 1 */
#define LOAD	  0x0085b603 /* ld a2, 8(a1) */
#define STORE	  0x00c5b423 /* sd a2, 8(a1) */
#define NEXT	  0x0040006f /* j .+4 */
#define RETURN	  0x00008067
#endif
#ifndef PAGES
#define PAGES  20000
#define BLOCKS 200000
#endif

#define START ((uintptr_t)RAM_BASE + FREE_FROM)

/* The others run without paging. */
static void map_ram(void)
{
#ifdef __x86_64__
	const uint64_t large_and_writable = 0x83;
	uintptr_t table;

	asm volatile("mov %%cr3, %0" : "=r"(table));
	for (int level = 0; level < 2; level++)
		table = *word_at(table) & -PAGE;
	for (uint64_t address = START; address < RAM_SIZE; address += 2 * MIB)
		((volatile uint64_t *)table)[address / (2 * MIB)] = address | large_and_writable;
#endif
}

static uint64_t call(uintptr_t address, uint64_t count)
{
	static uint64_t data[2];

	return ((uint64_t(*)(uint64_t, uint64_t *))address)(count, data);
}

/* Fills pages with blocks that end in a jump, each after so many pairs of accesses, and runs them.
 */
static void run_blocks(uint64_t blocks, uint32_t pairs)
{
	const uint32_t per_page = (PAGE / sizeof(uint32_t) - 2) / (2 * pairs + 1);
	const uint64_t pages = blocks / per_page;
	uint64_t count = 0;

	for (uint64_t page = 0; page < pages; page++) {
		volatile uint32_t *code = word_at(START + page * PAGE);

		for (uint32_t block = 0; block < per_page; block++) {
			for (uint32_t pair = 0; pair < pairs; pair++) {
				*code++ = LOAD;
				*code++ = STORE;
			}
			*code++ = NEXT;
		}
		*code++ = INCREMENT;
		*code = RETURN;
	}
	for (uint64_t page = 0; page < pages; page++)
		count = call(START + page * PAGE, count);
	check_equal(count, pages, "blocks with %u accesses run", 2 * pairs);
}

void guest_main(void)
{
	uint64_t count = 0;

	map_ram();
	for (uintptr_t page = START; page < RAM_BASE + RAM_SIZE; page += PAGE) {
		word_at(page)[0] = INCREMENT;
		word_at(page)[1] = RETURN;
	}
	for (uint64_t page = 0; page < PAGES; page++)
		count = call(START + page * PAGE, count);
	check_equal(count, PAGES, "a block in each page runs");
	run_blocks(BLOCKS, 0);
	run_blocks(BLOCKS / 8, 4);
	print("# waiting\n");
	for (;;)
		relax();
}
