// SPDX-License-Identifier: MIT
#include "tests/guests/arm/runtime/cpu.h"

#define MIB	 (1U << 20)
#define CODE_MIB 2
#define RAM_MIB	 16

#define LONG_BLOCK     0x401 /* with the access flag */
#define LONG_PAGE      0x403
#define LONG_TABLE     0x3
#define LONG_USER      0x40
#define LONG_READ_ONLY 0x80
#define LONG_NEVER_RUN (BIT(53) | BIT(54))
#define TCR_32_BITS    32
#define TCR_64K	       (1U << 14)
#define TCR_16K	       (2U << 14)
#define TTBCR_EAE      (1U << 31)

#define SHORT_TABLE	0x1
#define SHORT_SECTION	0xc02 /* open to both modes */
#define DACR		REGISTER(dacr32_el2, 3, 0, 0)
#define DOMAIN_0_CLIENT 1

static _Alignas(PAGE_SIZE) uint64_t top[512], ram[512], middle[512], pages[512];
static _Alignas(4 * PAGE_SIZE) uint32_t sections[4096], small_pages[256];
static bool is_long;

static void flush_tlb(void)
{
#ifdef __aarch64__
	asm volatile("dsb sy; tlbi vmalle1; dsb sy; isb" : : : "memory");
#else
	asm volatile("dsb; mcr p15, 0, r0, c8, c7, 0; dsb; isb" : : : "memory");
#endif
}

void map_page(uintptr_t address, const void *page, enum page_rights rights)
{
	static const uint64_t long_bits[] = { [PAGE_CODE] = LONG_PAGE | LONG_USER | LONG_READ_ONLY,
					      [PAGE_DATA] = LONG_PAGE | LONG_USER | LONG_NEVER_RUN,
					      [PAGE_KERNEL] = LONG_PAGE | LONG_NEVER_RUN };
	static const uint32_t short_bits[] = {
		[PAGE_CODE] = 0x232, [PAGE_DATA] = 0x33, [PAGE_KERNEL] = 0x13
	};
	const uintptr_t index = (address - WINDOW) / PAGE_SIZE;

	if (is_long)
		pages[index] = (uintptr_t)page | long_bits[rights];
	else
		small_pages[index] = (uint32_t)(uintptr_t)page | short_bits[rights];
	flush_tlb();
}

static void use_long_descriptors(void)
{
	top[0] = LONG_BLOCK;
	top[1] = (uintptr_t)ram | LONG_TABLE;
	top[2] = (uintptr_t)middle | LONG_TABLE;
	middle[0] = (uintptr_t)pages | LONG_TABLE;
	for (uint32_t mib = 0; mib < RAM_MIB; mib += 2)
		ram[mib / 2] = (RAM + mib * MIB) | LONG_BLOCK | LONG_USER |
			       (mib < CODE_MIB ? LONG_READ_ONLY : 0);
	set(TCR, IS_64BIT ? TCR_32_BITS : TTBCR_EAE);
	set(TTBR0, top);
}

static void use_short_descriptors(void)
{
	for (uint32_t mib = 0; mib < RAM / MIB + RAM_MIB; mib++)
		sections[mib] = mib * MIB | SHORT_SECTION;
	sections[WINDOW / MIB] = (uint32_t)(uintptr_t)small_pages | SHORT_TABLE;
	set(DACR, DOMAIN_0_CLIENT);
	set(TCR, 0);
	set(TTBR0, sections);
}

#ifdef __aarch64__
volatile uint8_t *map_block(uintptr_t block)
{
	const uintptr_t address = WINDOW + 2 * MIB;

	middle[1] = block | LONG_BLOCK;
	asm volatile("dsb sy; tlbi vae1, %0; dsb sy; isb" : : "r"(address / PAGE_SIZE) : "memory");
	return (volatile uint8_t *)address;
}

/* With 32-bit addresses, both large granules start at level 2. */
void start_large_paging(unsigned int granule_bits, const void *window_page)
{
	static _Alignas(LARGEST_PAGE) uint64_t blocks[128], large_pages[2];
	const unsigned int block_bits = 2 * granule_bits - 3;

	set(SCTLR, get(SCTLR) & ~1U);
	for (uint64_t i = 0; i < WINDOW >> block_bits; i++)
		blocks[i] = i << block_bits | LONG_BLOCK;
	blocks[WINDOW >> block_bits] = (uintptr_t)large_pages | LONG_TABLE;
	large_pages[1] = (uintptr_t)window_page | LONG_PAGE;
	set(TCR, TCR_32_BITS | (granule_bits == 16 ? TCR_64K : TCR_16K));
	set(TTBR0, blocks);
	flush_tlb();
	set(SCTLR, get(SCTLR) | 1);
}
#endif

void start_paging(bool long_descriptors)
{
	set(SCTLR, get(SCTLR) & ~1U);
	is_long = long_descriptors;
	(is_long ? use_long_descriptors : use_short_descriptors)();
	flush_tlb();
	set(SCTLR, get(SCTLR) | 1);
}
