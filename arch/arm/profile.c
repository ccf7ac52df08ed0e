/* SPDX-License-Identifier: MIT */
#include "arch/arm/profile.h"

#include "arch/arm/encodings.h"
#include "vmm/profile/unwind.h"

#define WORD(n)		   ((n)*UINT64_C(8))
#define SAVED_FP	   WORD(29)
#define SAVED_PC	   WORD(32)
#define SAVED_FRAME_RECORD WORD(38) /* pt_regs.stackframe */

#define PSTATE_MODE 0x1f

#define ADD_FP_SP ENCODING(0xffc003ff, 0x910003fd)
#define LDP_FP	  ENCODING(0xfe40001f, 0xa840001d)
#define RET	  ENCODING(0xfffff01f, 0xd65f0000)
#define B	  ENCODING(0xfc000000, 0x14000000)
#define BL	  ENCODING(0xfc000000, 0x94000000)
#define INDIRECT  ENCODING(0xfe000000, 0xd6000000)

static struct frame_step decode(const struct cpu_view *view, uint64_t pc)
{
	uint32_t code;

	if (!view_read(view, pc, &code, sizeof(code)))
		return (struct frame_step){ .kind = STEP_LEAVES };
	if (is(code, B))
		return (struct frame_step){ STEP_ON,
					    .next = pc + (uint64_t)((int32_t)(code << 6) >> 4) };
	return (struct frame_step){ is(code, ADD_FP_SP)		       ? STEP_SETS_FP :
				    is(code, LDP_FP)		       ? STEP_LOADS_FP :
				    is(code, RET)		       ? STEP_RETURNS :
				    is(code, BL) || is(code, INDIRECT) ? STEP_LEAVES :
									 STEP_ON,
				    .next = pc + sizeof(code) };
}

/* Linux puts a record among the saved registers: a copy of two of them, or zeroes. */
static uint64_t saved_around_record(const struct cpu_view *view, uint64_t fp,
				    const struct frame_record *record)
{
	const uint64_t saved = fp - SAVED_FRAME_RECORD;
	struct frame_record copy;

	if (!record->fp && !record->return_address)
		return saved;
	if (!view_read_word(view, saved + SAVED_FP, &copy.fp) ||
	    !view_read_word(view, saved + SAVED_PC, &copy.return_address))
		return 0;
	return copy.fp == record->fp && copy.return_address == record->return_address ? saved : 0;
}

static bool saved_from_user(uint64_t pstate)
{
	return !(pstate & PSTATE_MODE);
}

static const struct frame_rules frames = {
	.saved = { .fp = SAVED_FP,
		   .link = WORD(30),
		   .sp = WORD(31),
		   .pc = SAVED_PC,
		   .status = WORD(33) },
	.saved_from_user = saved_from_user,
	.decode = decode,
	.saved_around_record = saved_around_record,
};

static const struct register_family registers_64[] = {
	{ "x", "general", 0, 30, 1, 0, ARM_GENERAL, 0 },
	{ "lr", "general", 0, 0, 1, 30, ARM_GENERAL, 30 },
	{ "sp", "general", 0, 0, 1, 31, ARM_GENERAL, 31 },
	{ "pc", "general", 0, 0, 1, 32, ARM_PC, 0 },
	{ "v", "simd", 0, 32, 2, UNKNOWN_TO_PERF, ARM_VECTOR, 0 },
	{ 0 },
};

static const struct register_family registers_32[] = {
	{ "r", "general", 0, 13, 1, 0, ARM_GENERAL, 0 },
	{ "sp", "general", 0, 0, 1, 13, ARM_GENERAL, 13 },
	{ "lr", "general", 0, 0, 1, 14, ARM_GENERAL, 14 },
	{ "pc", "general", 0, 0, 1, 15, ARM_PC, 0 },
	{ 0 },
};

const struct profile_arch arm64_profile_arch = { .machine = "aarch64",
						 .frames = &frames,
						 .registers = registers_64 };
const struct profile_arch arm32_profile_arch = { .machine = "armv7l", .registers = registers_32 };
