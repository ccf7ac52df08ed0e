/* SPDX-License-Identifier: MIT */
/* Classifies A64 instructions. */
#include <string.h>

#include "arch/arm/encodings.h"
#include "arch/arm/soft/soft.h"

static bool classify_branch(uint32_t code, enum vpmu_branch_kind *kind)
{
	static const struct branch_encoding branches[] = {
		{ { 0xfc000000, 0x14000000 }, VPMU_BRANCH_JMP },      /* B */
		{ { 0xfc000000, 0x94000000 }, VPMU_BRANCH_CALL },     /* BL */
		{ { 0xff000010, 0x54000000 }, VPMU_BRANCH_JCC },      /* B.cond */
		{ { 0x7c000000, 0x34000000 }, VPMU_BRANCH_JCC },      /* CBZ, CBNZ, TBZ, TBNZ */
		{ { 0xfffffc1f, 0xd61f0000 }, VPMU_BRANCH_IND_JMP },  /* BR */
		{ { 0xfffffc1f, 0xd63f0000 }, VPMU_BRANCH_IND_CALL }, /* BLR */
		{ { 0xfffffc1f, 0xd65f0000 }, VPMU_BRANCH_RET },      /* RET */
		{ { 0xffffffff, 0xd69f03e0 }, VPMU_BRANCH_OTHER },    /* ERET */
	};

	return match_branch(code, branches, G_N_ELEMENTS(branches), kind);
}

/* An instruction is one load or one store, however many registers it moves. */
static void count_accesses(uint32_t code, struct soft_instruction *instruction)
{
	const bool is_literal = is(code, ENCODING(0x3b000000, 0x18000000));
	const bool is_single = is(code, ENCODING(0x38000000, 0x38000000));
	const bool is_prefetch = is(code, ENCODING(0xff000000, 0xd8000000)) ||
				 is(code, ENCODING(0xfec00000, 0xf8800000));
	const bool sign_extends = is_single && is(code, ENCODING(0x04800000, 0x00800000));

	if (is(code, ENCODING(0xffffffe0, 0xd50b7420))) { /* DC ZVA */
		instruction->stores = 1;
	} else if (is(code, ENCODING(0x0a000000, 0x08000000)) && !is_prefetch) {
		instruction->loads = is_literal || sign_extends || code & 1U << 22;
		instruction->stores = !instruction->loads;
	}
}

static enum soft_handling handling_of(uint32_t code)
{
	if (is(code, A64_MRS_OR_MSR))
		return arm_traps_register(vpmu_arm_sysreg_of(code)) ? SOFT_TRAPPED : SOFT_PLAIN;
	if (is(code, A64_ERET) || is(code, A64_TLBI))
		return SOFT_SYSTEM;
	if (is(code, A64_SVC) || is(code, A64_HVC) || is(code, A64_SMC) || is(code, A64_YIELD) ||
	    is(code, A64_WFE) || is(code, A64_WFI))
		return SOFT_TRAPPED;
	return SOFT_PLAIN;
}

void arm64_decode(const struct soft *soft, const uint8_t *bytes, size_t size, bool details,
		  struct soft_instruction *instruction)
{
	uint32_t code = 0;

	memcpy(&code, bytes, MIN(size, sizeof(code)));
	*instruction = (struct soft_instruction){ .size = sizeof(code),
						  .handling = handling_of(code),
						  .operation = code };
	instruction->is_branch = classify_branch(code, &instruction->branch);
	if (details)
		count_accesses(code, instruction);
}
