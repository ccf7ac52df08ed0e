/* SPDX-License-Identifier: MIT */
/* Classifies A32 and T32 instructions. A 32-bit T32 one has its first halfword on top. */
#include <string.h>

#include "arch/arm/encodings.h"
#include "arch/arm/soft/soft.h"

#define CONDITION_SHIFT 28
#define LOAD_BIT	(1U << 20)

static const struct branch_encoding a32_branches[] = {
	{ { 0xfe000000, 0xfa000000 }, VPMU_BRANCH_CALL },     /* BLX label */
	{ { 0xfe500000, 0xf8100000 }, VPMU_BRANCH_OTHER },    /* RFE */
	{ { 0x0f000000, 0x0a000000 }, VPMU_BRANCH_JMP },      /* B */
	{ { 0x0f000000, 0x0b000000 }, VPMU_BRANCH_CALL },     /* BL */
	{ { 0x0fffffff, 0x012fff1e }, VPMU_BRANCH_RET },      /* BX LR */
	{ { 0x0fffffff, 0x01a0f00e }, VPMU_BRANCH_RET },      /* MOV PC, LR */
	{ { 0x0ffffff0, 0x012fff10 }, VPMU_BRANCH_IND_JMP },  /* BX */
	{ { 0x0ffffff0, 0x012fff30 }, VPMU_BRANCH_IND_CALL }, /* BLX */
	{ { 0x0fffffff, 0x0160006e }, VPMU_BRANCH_OTHER },    /* ERET */
	{ { 0x0e508000, 0x08508000 }, VPMU_BRANCH_OTHER },    /* LDM with PC and ^ */
	{ { 0x0e1f8000, 0x081d8000 }, VPMU_BRANCH_RET },      /* POP with PC */
	{ { 0x0e108000, 0x08108000 }, VPMU_BRANCH_IND_JMP },  /* LDM with PC */
	{ { 0x0fffffff, 0x049df004 }, VPMU_BRANCH_RET },      /* POP {PC} */
	{ { 0x0e50f000, 0x0410f000 }, VPMU_BRANCH_IND_JMP },  /* LDR PC, immediate */
	{ { 0x0e50f010, 0x0610f000 }, VPMU_BRANCH_IND_JMP },  /* LDR PC, register */
	{ { 0x0d10f000, 0x0010f000 }, VPMU_BRANCH_OTHER },    /* SUBS PC and its kin */
	{ { 0x0d90f000, 0x0190f000 }, VPMU_BRANCH_OTHER },    /* MOVS PC and its kin */
	{ { 0x0d10f000, 0x0000f000 }, VPMU_BRANCH_IND_JMP },  /* ADD PC and its kin */
	{ { 0x0d90f000, 0x0180f000 }, VPMU_BRANCH_IND_JMP },  /* MOV PC and its kin */
};

static const struct branch_encoding t16_branches[] = {
	{ { 0xf800, 0xd000 }, VPMU_BRANCH_JCC }, /* B.cond, whose last two conditions are UDF and
						    SVC */
	{ { 0xfc00, 0xd800 }, VPMU_BRANCH_JCC },      { { 0xfe00, 0xdc00 }, VPMU_BRANCH_JCC },
	{ { 0xf500, 0xb100 }, VPMU_BRANCH_JCC },      /* CBZ, CBNZ */
	{ { 0xf800, 0xe000 }, VPMU_BRANCH_JMP },      /* B */
	{ { 0xffff, 0x4770 }, VPMU_BRANCH_RET },      /* BX LR */
	{ { 0xff00, 0xbd00 }, VPMU_BRANCH_RET },      /* POP with PC */
	{ { 0xff80, 0x4700 }, VPMU_BRANCH_IND_JMP },  /* BX */
	{ { 0xff80, 0x4780 }, VPMU_BRANCH_IND_CALL }, /* BLX */
	{ { 0xfd87, 0x4487 }, VPMU_BRANCH_IND_JMP },  /* ADD PC, MOV PC */
};

static const struct branch_encoding t32_branches[] = {
	{ { 0xffffff00, 0xf3de8f00 }, VPMU_BRANCH_OTHER }, /* SUBS PC, LR */
	{ { 0xffd0ffff, 0xe810c000 }, VPMU_BRANCH_OTHER }, /* RFEDB */
	{ { 0xffd0ffff, 0xe990c000 }, VPMU_BRANCH_OTHER }, /* RFEIA */
	{ { 0xf800c000, 0xf000c000 }, VPMU_BRANCH_CALL },  /* BL, BLX */
	{ { 0xf800d000, 0xf0009000 }, VPMU_BRANCH_JMP },   /* B */
	{ { 0xfa00d000, 0xf0008000 }, VPMU_BRANCH_JCC }, /* B.cond, for conditions below "always" */
	{ { 0xfb00d000, 0xf2008000 }, VPMU_BRANCH_JCC },
	{ { 0xfb80d000, 0xf3008000 }, VPMU_BRANCH_JCC },
	{ { 0xffff8000, 0xe8bd8000 }, VPMU_BRANCH_RET },     /* POP with PC */
	{ { 0xffffffff, 0xf85dfb04 }, VPMU_BRANCH_RET },     /* POP {PC} */
	{ { 0xfe508000, 0xe8108000 }, VPMU_BRANCH_IND_JMP }, /* LDM with PC */
	{ { 0xff70f000, 0xf850f000 }, VPMU_BRANCH_IND_JMP }, /* LDR PC */
	{ { 0xfff0ffe0, 0xe8d0f000 }, VPMU_BRANCH_IND_JMP }, /* TBB, TBH */
};

static enum soft_handling handling_of(uint32_t code)
{
	if (code >> CONDITION_SHIFT == 0xf)
		return SOFT_PLAIN;
	if (is(code, A32_TLBI))
		return SOFT_SYSTEM;
	if (is(code, A32_MRC_OR_MCR) || is(code, A32_MRRC_OR_MCRR))
		return arm_traps_register(a32_register_number(code)) ? SOFT_TRAPPED : SOFT_PLAIN;
	if (is(code, A32_SVC) || is(code, A32_HVC) || is(code, A32_SMC) || is(code, A32_YIELD) ||
	    is(code, A32_WFE) || is(code, A32_WFI))
		return SOFT_TRAPPED;
	return SOFT_PLAIN;
}

static void note_access(struct soft_instruction *instruction, bool is_access, bool is_load)
{
	instruction->loads = is_access && is_load;
	instruction->stores = is_access && !is_load;
}

/* VLDR, VSTR, VLDM and VSTM, in either instruction set. */
static bool is_vector_access(uint32_t code)
{
	return is(code, ENCODING(0x0e000e00, 0x0c000a00)) && !is(code, ENCODING(0x01a00000, 0));
}

static void decode_a32(uint32_t code, struct soft_instruction *instruction)
{
	const uint32_t condition = code >> CONDITION_SHIFT;
	const bool is_single = is(code, ENCODING(0x0c000000, 0x04000000)) &&
			       !is(code, ENCODING(0x02000010, 0x02000010));
	const bool is_extra = is(code, ENCODING(0x0e000090, 0x00000090)) && code & 0x01000060;
	const bool is_multiple = is(code, ENCODING(0x0e000000, 0x08000000));
	const bool is_ldrd = is_extra && is(code, ENCODING(0x60, 0x40));

	instruction->operation = code;
	/* Of the unconditional encodings, only the table's first two are branches. */
	instruction->is_branch =
		match_branch(code, a32_branches, condition == 0xf ? 2 : G_N_ELEMENTS(a32_branches),
			     &instruction->branch) &&
		!is_extra;
	if (condition < 0xe && instruction->branch != VPMU_BRANCH_OTHER)
		instruction->branch = VPMU_BRANCH_JCC;
	if (condition == 0xf)
		note_access(instruction, is(code, ENCODING(0x0f100000, 0x04000000)),
			    code & 1U << 21);
	else
		note_access(instruction,
			    is_single || is_extra || is_multiple || is_vector_access(code),
			    code & LOAD_BIT || is_ldrd);
}

static void decode_t16(uint32_t code, struct soft_instruction *instruction)
{
	const uint32_t group = code >> 12;

	instruction->size = 2;
	instruction->is_branch =
		match_branch(code, t16_branches, G_N_ELEMENTS(t16_branches), &instruction->branch);
	if (is(code, ENCODING(0xff00, 0xdf00)))
		instruction->operation = A32_ALWAYS | A32_SVC.bits;
	else if (is(code, ENCODING(0xffcf, 0xbf00)))
		instruction->operation = A32_ALWAYS | A32_HINT | (code >> 4 & 3);
	note_access(instruction,
		    (code >= 0x4800 && group <= 9) || group == 0xc ||
			    is(code, ENCODING(0xf600, 0xb400)),
		    code & 0x800 || is(code, ENCODING(0xfe00, 0x5600)));
}

static void decode_t32(uint32_t code, struct soft_instruction *instruction)
{
	const bool is_structure = is(code, ENCODING(0xff100000, 0xf9000000));
	const bool is_preload = is(code, ENCODING(0xfe50f000, 0xf810f000));

	instruction->is_branch =
		match_branch(code, t32_branches, G_N_ELEMENTS(t32_branches), &instruction->branch);
	if (is(code, ENCODING(0xfc000000, 0xec000000)) && !is(code, A32_SVC))
		instruction->operation = code;
	else if (is(code, ENCODING(0xffe0f000, 0xf7e08000)))
		instruction->operation = A32_ALWAYS | (code & LOAD_BIT ? A32_SMC : A32_HVC).bits;
	else if (is(code, ENCODING(0xfffffffc, 0xf3af8000)))
		instruction->operation = A32_ALWAYS | A32_HINT | (code & 3);
	note_access(instruction,
		    !is_preload && (is(code, ENCODING(0xee000000, 0xe8000000)) ||
				    (code >> 28 == 0xe && is_vector_access(code))),
		    code & (is_structure ? 1U << 21 : LOAD_BIT));
}

void arm32_decode(const struct soft *soft, const uint8_t *bytes, size_t size, bool details,
		  struct soft_instruction *instruction)
{
	uint32_t code = 0;

	memcpy(&code, bytes, MIN(size, sizeof(code)));
	*instruction = (struct soft_instruction){ .size = sizeof(code) };
	if (!arm_regs(soft)->thumb)
		decode_a32(code, instruction);
	else if ((uint16_t)code < 0xe800)
		decode_t16((uint16_t)code, instruction);
	else
		decode_t32(code << 16 | code >> 16, instruction);
	instruction->handling = instruction->is_branch && instruction->branch == VPMU_BRANCH_OTHER ?
					SOFT_SYSTEM :
					handling_of(instruction->operation);
}
