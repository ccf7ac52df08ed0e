/* SPDX-License-Identifier: MIT */
/*
 * A deliberately naive PMU to compare the models with. It keeps nothing but the registers, decodes
 * them again for every count, and shares no code with the bank, the ring or the models.
 */
#ifndef TOOLS_PMUVM_FUZZ_REFERENCE_REFERENCE_H
#define TOOLS_PMUVM_FUZZ_REFERENCE_REFERENCE_H

#include "tools/pmuvm/fuzz/case.h"
#include "tools/pmuvm/fuzz/manual.h"

#define REFERENCE_COUNTERS 48 /* by their bits in the enable register, or their SBI indices */
#define REFERENCE_RECORDS  32

struct reference_record {
	uint64_t from, to, info;
};

/* The arguments of the counter_config_matching that chose a counter. */
struct reference_config {
	bool in_use;
	uint64_t flags, event_idx, data;
};

/* What no reset changes. */
struct reference_statistics {
	uint64_t totals[FUZZ_NO_EVENT + 1];
	uint64_t accesses, interrupts, overflows;
	bool level; /* of the interrupt, when it was last asked for */
};

/* What a PMI that has yet to get its records found. The numbers are those of saved state. */
enum reference_lbr_at_pmi {
	LBR_WAS_OFF,
	LBR_WAS_RECORDING,
	LBR_WAS_STOPPED_BY_PMI,
};

struct reference {
	const struct fuzz_shape *shape;
	enum vpmu_source_kind source;
	bool raw_events; /* perf: x86 codes that the shape does not offer go to the host */
	bool emulating;	 /* perf: the events being counted are vpmu_source_emulated()'s */
	struct reference_statistics statistics;
	enum vpmu_mode mode;
	uint64_t count[REFERENCE_COUNTERS], selector[REFERENCE_COUNTERS];
	uint64_t enable, status;

	/* x86 */
	bool pmi;
	bool pmi_due; /* on a host's source, it comes only with reference_x86_raise_pmi() */
	enum vpmu_svm svm;
	uint64_t cycles_to_cancel[REFERENCE_COUNTERS];
	uint64_t fixed_ctrl, debugctl;
	uint64_t lbr_ctl, lbr_depth, lbr_cycles;
	struct reference_record records[REFERENCE_RECORDS], last_event;
	enum reference_lbr_at_pmi lbr_at_pmi;
	bool refilling;

	/* Arm */
	uint64_t pmcr, pminten, pmselr, pmuserenr;
	unsigned int divider;

	/* RISC-V */
	uint64_t scounteren, sip;
	struct reference_config config[REFERENCE_COUNTERS];
};

/* One access to a register that the manual lists. */
struct reference_access {
	enum fuzz_role role;
	unsigned int index;
	bool old_view;
	bool write;
	uint64_t value; /* what is written, or the place for what is read */
};

/* What a counter takes from its source. An event may be FUZZ_NO_EVENT. */
struct reference_input {
	bool in_kernel, in_user; /* neither if it is stopped, or needs no source */
	uint64_t code;
	enum vpmu_event selected;
	enum vpmu_event counted, cancelling; /* these differ from it with x86's thresholds */
};

/* On the exact source. */
void reference_start(struct reference *ref, const struct fuzz_shape *shape);
struct fuzz_answer reference_play(struct reference *ref, const struct fuzz_op *op);
struct reference_input reference_input(const struct reference *ref, unsigned int counter);

/* Would a counter overflow within n more of these events? */
bool reference_would_overflow(const struct reference *ref, enum vpmu_event event, uint64_t n);

enum vpmu_access reference_x86_access(struct reference *ref, struct reference_access *access);
struct reference_input reference_x86_input(const struct reference *ref, unsigned int counter);
void reference_x86_events(struct reference *ref, enum vpmu_event event, uint64_t n);
void reference_x86_raise_pmi(struct reference *ref);
struct fuzz_answer reference_x86_rdpmc(const struct reference *ref, uint32_t ecx);
uint32_t reference_x86_cpuid(const struct fuzz_shape *shape, const struct fuzz_op *op);
/* The bits of that register which come from the PMU, and never from the host. */
uint32_t reference_x86_cpuid_bits(const struct fuzz_op *op);

bool reference_lbr_access(struct reference *ref, struct reference_access *access);
void reference_lbr_branch(struct reference *ref, const struct vpmu_branch *branch);
void reference_lbr_refill(struct reference *ref, bool begin);
bool reference_lbr_is_enabled(const struct reference *ref); /* and not frozen */
bool reference_lbr_records_mode(const struct reference *ref, enum vpmu_mode mode);
bool reference_lbr_may_skip_a_kind(const struct reference *ref);
bool reference_lbr_wants_refill(const struct reference *ref);

enum vpmu_access reference_arm_access(struct reference *ref, struct reference_access *access);
struct reference_input reference_arm_input(const struct reference *ref, unsigned int counter);
void reference_arm_events(struct reference *ref, enum vpmu_event event, uint64_t n);

void reference_riscv_reset(struct reference *ref);
enum vpmu_access reference_riscv_access(struct reference *ref, struct reference_access *access);
struct reference_input reference_riscv_input(const struct reference *ref, unsigned int counter);
void reference_riscv_events(struct reference *ref, enum vpmu_event event, uint64_t n);
void reference_riscv_firmware_event(struct reference *ref, uint32_t code);
struct fuzz_answer reference_riscv_sbi(struct reference *ref, const struct fuzz_op *op);
bool reference_riscv_has_counter(const struct reference *ref, unsigned int counter);
/* A counter's word of saved state, and whether saved state may have another in its place. */
uint64_t reference_riscv_saved_config(const struct reference *ref, unsigned int counter);
bool reference_riscv_config_is_valid(const struct reference *ref, unsigned int counter,
				     uint64_t word);

static inline bool reference_counts_now(const struct reference *ref, struct reference_input input)
{
	return ref->mode == VPMU_MODE_USER ? input.in_user : input.in_kernel;
}

static inline bool bit(uint64_t value, unsigned int n)
{
	return value >> n & 1;
}

/* A register that holds what was written. */
static inline void load_or_store(uint64_t *reg, struct reference_access *access, uint64_t kept)
{
	if (access->write)
		*reg = access->value & kept;
	else
		access->value = *reg;
}

#endif
