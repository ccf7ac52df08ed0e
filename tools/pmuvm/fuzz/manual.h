/* SPDX-License-Identifier: MIT */
/*
 * What the manuals and docs/ say of each PMU: its registers, their bits and its event codes. The
 * generator and the oracles use this copy, so that a slip in a model's own tables shows.
 */
#ifndef TOOLS_PMUVM_FUZZ_MANUAL_H
#define TOOLS_PMUVM_FUZZ_MANUAL_H

#include "tools/pmuvm/fuzz/manual_cpus.h"
#include "vpmu/bits.h"
#include "vpmu/vpmu.h"

#define FUZZ_MAX_FAMILIES 40
#define FUZZ_NO_EVENT	  VPMU_EVENT_COUNT
#define FUZZ_FIRST_HPM	  3 /* on RISC-V, the number of the first ROLE_COUNTER */

#define FUZZ_SBI_RAW_EVENT	0x20000
#define FUZZ_SBI_FIRMWARE_EVENT 0xf0000 /* with the event's code added */

#define FUZZ_THRESHOLD_BITS UINT64_C(0xff840000) /* x86's CMASK, INV and EDGE */

enum fuzz_model {
	FUZZ_INTEL,
	FUZZ_AMD,
	FUZZ_ARMV8,
	FUZZ_RISCV,
};

/* What a register is for. Those of the same purpose share a role, whatever their model. */
enum fuzz_role {
	ROLE_ABSENT,
	ROLE_COUNTER,
	ROLE_SELECTOR,
	ROLE_ENABLE, /* x86's global control, or PMCNTENSET */
	ROLE_STATUS,
	ROLE_STATUS_CLEAR,
	ROLE_STATUS_SET,

	ROLE_FIXED_COUNTER,
	ROLE_FIXED_CTRL,
	ROLE_INUSE,
	ROLE_DEBUGCTL,
	ROLE_CAPABILITIES,
	ROLE_OFFCORE,
	ROLE_METRICS,
	ROLE_PEBS_ENABLE,
	ROLE_PEBS_DATA_CFG,
	ROLE_PEBS_LD_LAT,
	ROLE_PEBS_FRONTEND,
	ROLE_DS_AREA,
	ROLE_LBR_SELECT,
	ROLE_LBR_TOS,
	ROLE_LBR_CTL,
	ROLE_LBR_DEPTH,
	ROLE_LBR_FROM,
	ROLE_LBR_TO,
	ROLE_LBR_INFO,
	ROLE_LER_FROM,
	ROLE_LER_TO,
	ROLE_LER_INFO,

	ROLE_PMCR,
	ROLE_DISABLE,
	ROLE_PMSWINC,
	ROLE_PMSELR,
	ROLE_PMCEID,
	ROLE_PMCEID_HIGH,
	ROLE_PMCCNTR,
	ROLE_PMCCFILTR,
	ROLE_PMXEVTYPER,
	ROLE_PMXEVCNTR,
	ROLE_PMUSERENR,
	ROLE_PMINTENSET,
	ROLE_PMINTENCLR,
	ROLE_PMMIR,

	ROLE_CYCLE,
	ROLE_INSTRET,
	ROLE_SCOUNTEREN,
	ROLE_SIP,
	ROLE_COUNT
};

/* A register, or a numbered family of them. */
struct fuzz_family {
	const char *name, *suffix; /* a family's index goes between them */
	enum fuzz_role role;
	uint32_t first;
	uint8_t count, stride;
	uint8_t weight; /* how often the generator picks it */
	bool old_view;	/* IA32_PMCn, a legacy MSR of AMD's or of the LBR, or 32 bits of CP15 */
};

struct fuzz_event_code {
	uint64_t code;
	enum vpmu_event event; /* FUZZ_NO_EVENT if no source of ours has a name for it */
};

struct fuzz_shape {
	enum fuzz_model model;
	const struct fuzz_cpu *cpu; /* NULL for the generic one */
	unsigned int version;	    /* on Arm, the number after "3p" */
	unsigned int counters;
	unsigned int lbr_depth;
	uint64_t lbr_features;
	uint64_t events;
	uint64_t all_counters;	   /* as in the enable and status registers */
	uint64_t bits[ROLE_COUNT]; /* those that are not reserved */

	const struct fuzz_family *families;
	size_t family_count;
	const struct fuzz_event_code *codes;
	size_t code_count;
};

static inline bool fuzz_is_x86(const struct fuzz_shape *shape)
{
	return shape->model == FUZZ_INTEL || shape->model == FUZZ_AMD;
}

static inline bool fuzz_is_real_intel(const struct fuzz_shape *shape)
{
	return shape->cpu && shape->model == FUZZ_INTEL;
}

static inline bool fuzz_has_legacy_lbr(const struct fuzz_shape *shape)
{
	return shape->lbr_depth && shape->cpu && shape->cpu->core == FUZZ_SUNNY_COVE;
}

static inline bool fuzz_has_arch_lbr(const struct fuzz_shape *shape)
{
	return shape->lbr_depth && !fuzz_has_legacy_lbr(shape);
}

/* RISC-V: how many indices there are. The last 16 are firmware counters. */
static inline unsigned int fuzz_sbi_counters(const struct fuzz_shape *shape)
{
	return FUZZ_FIRST_HPM + shape->counters + 16;
}

/* Arm: the version as ID_AA64DFR0_EL1 gives it. */
static inline unsigned int fuzz_arm_pmuver(const struct fuzz_shape *shape)
{
	static const unsigned int pmuver[] = { [0] = 1, [1] = 4, [4] = 5, [5] = 6 };

	return pmuver[shape->version];
}

/* x86: is CMASK or EDGE set? INV means nothing alone. */
static inline bool fuzz_has_threshold(uint64_t selector)
{
	return selector & FUZZ_THRESHOLD_BITS & ~VPMU_BIT(23);
}

/* `spec` is what vpmu_spec() gave. */
void fuzz_read_shape(struct fuzz_shape *shape, const char *spec);

/* NULL if no PMU of this model has the register. */
const struct fuzz_family *fuzz_find_register(const struct fuzz_shape *shape, uint32_t reg,
					     unsigned int *index);

/* The event that a code selects, if the shape offers it; otherwise FUZZ_NO_EVENT. */
enum vpmu_event fuzz_event_of(const struct fuzz_shape *shape, uint64_t code);

/*
 * x86: what the simulated host counts for a raw code; FUZZ_NO_EVENT if the code is not listed. One
 * with a threshold or with no name counts an arbitrary event, which depends on all of its bits.
 */
enum vpmu_event fuzz_raw_event(const struct fuzz_shape *shape, uint64_t code);

#endif
