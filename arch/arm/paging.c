/* SPDX-License-Identifier: MIT */
#include "arch/arm/paging.h"

#include <string.h>

#define BIT(n) (UINT64_C(1) << (n))

#define DESCRIPTOR_VALID   BIT(0)
#define DESCRIPTOR_TABLE   BIT(1)
#define DESCRIPTOR_USER	   BIT(6)
#define DESCRIPTOR_RDONLY  BIT(7)
#define DESCRIPTOR_AF	   BIT(10)
#define DESCRIPTOR_PXN	   BIT(53)
#define DESCRIPTOR_UXN	   BIT(54)
#define TABLE_PXN	   BIT(59)
#define TABLE_UXN	   BIT(60)
#define TABLE_NO_USER	   BIT(61)
#define TABLE_RDONLY	   BIT(62)
#define DESCRIPTOR_ADDRESS (BIT(48) - 1)
#define LAST_LEVEL	   3

#define TCR_EPD	     BIT(7) /* these three for TTBR0; those of TTBR1 lie 16 bits higher */
#define TCR_TG(tcr)  ((tcr) >> 14 & 3)
#define TCR_TSZ(tcr) ((tcr)&0x3f)
#define TCR_TBI0     BIT(37)

#define SHORT_FAULT_TRANSLATION 0x5 /* for a section; 2 more for a page */
#define SHORT_FAULT_DOMAIN	0x9
#define SHORT_FAULT_PERMISSION	0xd
#define DOMAIN_CLIENT		1
#define DOMAIN_MANAGER		3

static const struct arm_rights all_rights = { true, true, true };

/* Where a walk in a long format starts. */
struct long_walk {
	uint64_t table;
	uint32_t input_bits, granule_bits;
};

/* The address is aligned to the size. UEFI's first tables lie in its ROM. */
static uint64_t read_descriptor(const struct guest_memory *memory, uint64_t address, size_t size)
{
	const void *source =
		guest_memory_at(memory, address, size) ?: guest_rom_at(memory, address);
	uint64_t descriptor = 0;

	if (source)
		memcpy(&descriptor, source, size);
	return descriptor;
}

static bool start_64(const struct arm_paging *paging, uint64_t address, struct long_walk *walk)
{
	static const uint8_t granule_bits[2][4] = { { 12, 16, 14, 12 }, { 12, 14, 12, 16 } };
	const uint32_t upper = address >> 55 & 1;
	const uint64_t tcr = paging->tcr >> 16 * upper;
	const uint64_t tag = paging->tcr & TCR_TBI0 << upper ? UINT64_C(0xff) << 56 : 0;

	*walk = (struct long_walk){ paging->ttbr[upper], 64 - CLAMP(TCR_TSZ(tcr), 16, 39),
				    granule_bits[upper][TCR_TG(tcr)] };
	return !(tcr & TCR_EPD) && !(((upper ? ~address : address) & ~tag) >> walk->input_bits);
}

static bool start_lpae(const struct arm_paging *paging, uint64_t address, struct long_walk *walk)
{
	const uint32_t sizes[2] = { paging->tcr & 7, paging->tcr >> 16 & 7 };
	const bool in_lower = !(address >> (32 - sizes[0]));
	const uint32_t upper =
		sizes[1] ? !((uint64_t)(uint32_t)~address >> (32 - sizes[1])) : !in_lower;

	*walk = (struct long_walk){ paging->ttbr[upper], 32 - sizes[upper], GUEST_PAGE_SHIFT };
	return (upper || in_lower) && !(paging->tcr >> 16 * upper & TCR_EPD);
}

static void set_long_rights(uint64_t leaf, uint64_t tables, bool is_64bit, uint64_t sctlr,
			    struct arm_mapping *mapping)
{
	const bool user = leaf & DESCRIPTOR_USER && !(tables & TABLE_NO_USER);
	const bool write = !(leaf & DESCRIPTOR_RDONLY) && !(tables & TABLE_RDONLY);
	const bool uxn = leaf & DESCRIPTOR_UXN || tables & TABLE_UXN;
	const bool pxn =
		leaf & DESCRIPTOR_PXN || tables & TABLE_PXN || (is_64bit ? user && write : uxn);
	const bool wxn = sctlr & SCTLR_WXN;

	/* Unicorn cannot fetch without reading, so an execute-only page is readable here. */
	mapping->rights[0] =
		(struct arm_rights){ user, user && write,
				     !uxn && (user || is_64bit) && !(wxn && user && write) };
	mapping->rights[1] = (struct arm_rights){ true, write, !pxn && !(wxn && write) };
}

static bool walk_long(const struct guest_memory *memory, const struct arm_paging *paging,
		      bool is_64bit, uint64_t address, struct arm_mapping *mapping)
{
	struct long_walk walk;

	mapping->fault = FAULT_TRANSLATION + !is_64bit;
	if (!(is_64bit ? start_64 : start_lpae)(paging, address, &walk))
		return false;

	const uint32_t stride = walk.granule_bits - 3;
	uint32_t level = LAST_LEVEL - (walk.input_bits - walk.granule_bits - 1) / stride;
	uint64_t table = walk.table & DESCRIPTOR_ADDRESS & ~UINT64_C(7);
	uint64_t limits = 0;

	for (uint32_t top = walk.input_bits;; level++) {
		const uint32_t shift = walk.granule_bits + (LAST_LEVEL - level) * stride;
		const uint64_t descriptor = read_descriptor(
			memory, table + ((address & (BIT(top) - 1)) >> shift) * 8, 8);
		const bool is_block = !(descriptor & DESCRIPTOR_TABLE);

		mapping->fault = (uint8_t)(FAULT_TRANSLATION + level);
		if (!(descriptor & DESCRIPTOR_VALID) ||
		    (is_block && (level == 0 || level == LAST_LEVEL)))
			return false;
		if (is_block || level == LAST_LEVEL) {
			mapping->page_shift = (uint8_t)shift;
			mapping->physical =
				align_down(descriptor & DESCRIPTOR_ADDRESS, BIT(shift)) |
				(address & (BIT(shift) - 1));
			mapping->fault =
				(uint8_t)((descriptor & DESCRIPTOR_AF ? FAULT_PERMISSION :
									FAULT_ACCESS_FLAG) +
					  level);
			set_long_rights(descriptor, limits, is_64bit, paging->sctlr, mapping);
			return descriptor & DESCRIPTOR_AF;
		}
		limits |= descriptor;
		table = align_down(descriptor & DESCRIPTOR_ADDRESS, BIT(walk.granule_bits));
		top = shift;
	}
}

/* AArch32's short descriptors: sections, supersections, and large and small pages. */
static bool walk_short(const struct guest_memory *memory, const struct arm_paging *paging,
		       uint64_t address, struct arm_mapping *mapping)
{
	const uint32_t split = paging->tcr & 7;
	const uint64_t table = address >> (32 - split) ?
				       align_down(paging->ttbr[1], 16 * KIB) :
				       align_down(paging->ttbr[0], 16 * KIB >> split);
	const uint64_t first = read_descriptor(memory, (uint32_t)table + (address >> 20) * 4, 4);
	const bool paged = (first & 3) == 1;
	const uint64_t leaf =
		paged ? read_descriptor(memory, align_down(first, KIB) + (address >> 12 & 0xff) * 4,
					4) :
			first;
	const bool large = paged ? !(leaf & 2) : leaf & BIT(18);
	const uint64_t size = (paged ? 4 * KIB : MIB) << (large ? 4 : 0);
	const uint64_t domain = paging->dacr >> (!paged && large ? 0 : (first >> 5 & 0xf) * 2) & 3;
	const uint64_t ap = leaf >> (paged ? 4 : 10) & 3;
	const bool read_only = leaf & BIT(paged ? 9 : 15);
	const bool execute = !(leaf & BIT(!paged ? 4 : large ? 15 : 0));
	const uint8_t page_fault = paged ? 2 : 0;

	mapping->fault = SHORT_FAULT_TRANSLATION + page_fault;
	if (!(leaf & 3))
		return false;
	mapping->physical = align_down(leaf, size) | (address & (size - 1));
	if (domain != DOMAIN_CLIENT) {
		mapping->fault = SHORT_FAULT_DOMAIN + page_fault;
		return domain == DOMAIN_MANAGER;
	}
	mapping->fault = SHORT_FAULT_PERMISSION + page_fault;
	mapping->rights[0] =
		(struct arm_rights){ ap >= 2, ap == 3 && !read_only, ap >= 2 && execute };
	mapping->rights[1] =
		(struct arm_rights){ ap >= 1, ap >= 1 && !read_only, ap >= 1 && execute };
	return true;
}

bool arm_translate(const struct guest_memory *memory, const struct arm_paging *paging,
		   bool is_64bit, uint64_t address, struct arm_mapping *mapping)
{
	*mapping =
		(struct arm_mapping){ .physical = address, .rights = { all_rights, all_rights } };
	if (!(paging->sctlr & SCTLR_M))
		return true;
	if (is_64bit || paging->tcr & TTBCR_EAE)
		return walk_long(memory, paging, is_64bit, address, mapping);
	return walk_short(memory, paging, address, mapping);
}
