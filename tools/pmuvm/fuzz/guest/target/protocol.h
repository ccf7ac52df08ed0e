/* SPDX-License-Identifier: MIT */
/*
 * What pmuvm shares with the guest that it gives to a --target. The guest takes each step and
 * prints a record of the result, which pmuvm judges:
 *
 *	[NUMBER,OUTCOME,VALUE,EXTRA,CHECKSUM]
 *
 * The fields are hexadecimal, and empty for 0. Record 0 says that the guest has started, the steps
 * count from 1, and one more record ends the run.
 */
#ifndef TOOLS_PMUVM_FUZZ_GUEST_TARGET_PROTOCOL_H
#define TOOLS_PMUVM_FUZZ_GUEST_TARGET_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

#define TARGET_MAX_STEPS 15000 /* they end below 2 MiB, which is all that the x86 guest maps */
#define TARGET_MAX_CPUS	 2
#define TARGET_OPERANDS	 5
#define TARGET_TEXT_SIZE 4096

/* State that is no MSR or PMU register, but is accessed like one. */
#define X86_CR4_PCE	0xffff0000
#define X86_LVTPC	0xffff0001
#define ARM_ID_AA64DFR0 0xffff0000
#define ARM_ID_AA64PFR0 0xffff0001
#define ARM_CURRENT_EL	0xffff0002

enum target_action {
	ACTION_READ,
	ACTION_WRITE,
	ACTION_RDPMC,
	ACTION_CPUID, /* the value is EBX:EAX, and the extra EDX:ECX */
	ACTION_SBI,   /* `reg` is the extension, and the extra is the error */
	ACTION_RUN,   /* a loop of this many instructions, every second one a branch */
	ACTION_WAIT,  /* the same, to give an interrupt time */
	/*
	 * x86: the PMIs since the last such step, and as the extra how many left LVTPC unmasked.
	 * Arm: the level of the PMU's interrupt.
	 */
	ACTION_INTERRUPT,
	ACTION_FIND_SECOND_CPU,
};

struct target_step {
	uint8_t action, cpu;
	bool user;
	uint8_t function; /* of the SBI */
	uint32_t reg;
	uint64_t operands[TARGET_OPERANDS];
};

enum target_outcome {
	OUTCOME_DONE,
	OUTCOME_FAULT, /* #GP(0), UNDEFINED, or an illegal instruction */
	OUTCOME_TRAP,  /* Arm: EL0's access was trapped to EL1 */
	OUTCOME_OTHER_EXCEPTION,
	OUTCOME_LOST, /* no record came */
};

struct target_result {
	uint64_t outcome, value, extra;
};

/* The results that a manual allows. Each set has a bit for a member, and is 0 to allow any. */
struct expectation {
	uint64_t outcomes;
	uint64_t extras; /* by magnitude, since the SBI's errors are negative */
	uint64_t values;
	uint64_t mask, low, span; /* the value's bits in the mask are from low to low + span */
};

struct target_program {
	uint32_t length, cpus;
	/* A finding's kernel prints these and no records, and judges its last step itself. */
	char name[128], text[TARGET_TEXT_SIZE];
	struct expectation expected;
	struct target_step steps[];
};

static inline bool set_allows(uint64_t set, uint64_t member)
{
	return !set || (member < 64 && set >> member & 1);
}

static inline bool result_is_allowed(const struct expectation *expected,
				     const struct target_result *result)
{
	const uint64_t extra = (int64_t)result->extra < 0 ? -result->extra : result->extra;

	if (!set_allows(expected->outcomes, result->outcome))
		return false;
	return result->outcome != OUTCOME_DONE ||
	       (set_allows(expected->extras, extra) &&
		set_allows(expected->values, result->value) &&
		(((result->value & expected->mask) - expected->low) & expected->mask) <=
			expected->span);
}

/* It tells a record from one that other output has broken into. */
static inline uint64_t record_checksum(uint64_t number, const struct target_result *result)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;

	return ((((number + 1) * odd + result->outcome) * odd + result->value) * odd +
		result->extra) *
		       odd >>
	       52;
}

#endif
