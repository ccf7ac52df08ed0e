/* SPDX-License-Identifier: MIT */
/* Instruction encodings that decoders, emulators and the unwinder look for. */
#ifndef ARCH_ARM_ENCODINGS_H
#define ARCH_ARM_ENCODINGS_H

#include "vpmu/vpmu.h"

struct encoding {
	uint32_t mask, bits;
};

static inline bool is(uint32_t instruction, struct encoding encoding)
{
	return (instruction & encoding.mask) == encoding.bits;
}

struct branch_encoding {
	struct encoding encoding;
	enum vpmu_branch_kind kind;
};

/* The first match counts. */
static inline bool match_branch(uint32_t instruction, const struct branch_encoding *table,
				size_t count, enum vpmu_branch_kind *kind)
{
	for (size_t i = 0; i < count; i++) {
		*kind = table[i].kind;
		if (is(instruction, table[i].encoding))
			return true;
	}
	return false;
}

#define ENCODING(mask, bits) ((struct encoding){ mask, bits })

#define A64_SVC		    ENCODING(0xffe0001f, 0xd4000001)
#define A64_HVC		    ENCODING(0xffe0001f, 0xd4000002)
#define A64_SMC		    ENCODING(0xffe0001f, 0xd4000003)
#define A64_YIELD	    ENCODING(0xffffffff, 0xd503203f)
#define A64_WFE		    ENCODING(0xffffffff, 0xd503205f)
#define A64_WFI		    ENCODING(0xffffffff, 0xd503207f)
#define A64_ERET	    ENCODING(0xffffffff, 0xd69f03e0)
#define A64_MRS_OR_MSR	    ENCODING(0xffd00000, 0xd5100000)
#define A64_TLBI	    ENCODING(0xfff8f000, 0xd5088000)
#define A64_TLBI_BY_ADDRESS ENCODING(0xfffffb20, 0xd5088320)
#define A64_UNPRIVILEGED    ENCODING(0x3f200c00, 0x38000800) /* LDTR and STTR */

/* The T32 decoder gives these as their A32 twins, with the condition "always". */
#define A32_SVC		 ENCODING(0x0f000000, 0x0f000000)
#define A32_HVC		 ENCODING(0x0ff000f0, 0x01400070)
#define A32_SMC		 ENCODING(0x0ff000f0, 0x01600070)
#define A32_YIELD	 ENCODING(0x0fffffff, 0x0320f001)
#define A32_WFE		 ENCODING(0x0fffffff, 0x0320f002)
#define A32_WFI		 ENCODING(0x0fffffff, 0x0320f003)
#define A32_MRC_OR_MCR	 ENCODING(0x0f000f10, 0x0e000f10)
#define A32_MRRC_OR_MCRR ENCODING(0x0fe00f00, 0x0c400f00)
#define A32_TLBI	 ENCODING(0x0f1f0f10, 0x0e080f10)
#define A32_HINT	 0x0320f000
#define A32_ALWAYS	 0xe0000000

static inline uint32_t a32_register_number(uint32_t instruction)
{
	return is(instruction, A32_MRRC_OR_MCRR) ? vpmu_arm_cp15_64_of(instruction) :
						   vpmu_arm_cp15_of(instruction);
}

#endif
