/* SPDX-License-Identifier: MIT */
/*
 * A deliberately naive PMU to compare the models with. It keeps nothing but the registers, decodes
 * them again for every count, and shares no code with the bank, the ring or the models.
 */
#ifndef TOOLS_PMUVM_FUZZ_REFERENCE_REFERENCE_H
#define TOOLS_PMUVM_FUZZ_REFERENCE_REFERENCE_H

#include "tools/pmuvm/fuzz/case.h"
#include "tools/pmuvm/fuzz/manual.h"

#define REFERENCE_COUNTERS     52 /* by their bits in the enable register, or their SBI indices */
#define REFERENCE_SBI_COUNTERS 48
#define REFERENCE_RECORDS      32

#define REFERENCE_X86_MAX UINT64_C(0xffffffffffff)

/* Intel's counters, and bits of its global registers. */
enum {
	REFERENCE_FIXED = 32,
	REFERENCE_SLOTS = 35,
	REFERENCE_METRICS = 48, /* the first of a hidden counter for each kind of slot */
	REFERENCE_CTR_FRZ = 59,
};
#define REFERENCE_SLOT_KINDS 4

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

	/* A real Intel CPU */
	uint64_t offcore[2], load_latency, pebs_frontend, pebs_enable, pebs_data_cfg, ds_area;
	uint64_t lbr_select, lbr_tos, pebs_due;
	bool lost_a_sample;

	/* Arm */
	uint64_t pmcr, pminten, pmselr, pmuserenr;
	unsigned int divider;

	/* RISC-V */
	uint64_t scounteren, sip;
	struct reference_config config[REFERENCE_SBI_COUNTERS];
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
	uint64_t added, subtracted;	     /* in place of all three, a real CPU's sum of events */
};

/* On the exact source. */
void reference_start(struct reference *ref, const struct fuzz_shape *shape);
struct fuzz_answer reference_play(struct reference *ref, const struct fuzz_op *op);
/* The counters that may have an input. */
uint64_t reference_enabled(const struct reference *ref);
struct reference_input reference_input(const struct reference *ref, unsigned int counter);

/* Would a counter overflow within n more of these events? */
bool reference_would_overflow(const struct reference *ref, enum vpmu_event event, uint64_t n);

enum vpmu_access reference_x86_access(struct reference *ref, struct reference_access *access);
struct reference_input reference_x86_input(const struct reference *ref, unsigned int counter);
void reference_x86_events(struct reference *ref, enum vpmu_event event, uint64_t n);
bool reference_x86_interrupts(const struct reference *ref, unsigned int counter);
/* The least budget that a sum leaves to this term of it, or UINT64_MAX. */
uint64_t reference_x86_share_of_sum(const struct reference *ref, enum vpmu_event event);
void reference_x86_raise_pmi(struct reference *ref);
struct fuzz_answer reference_x86_rdpmc(const struct reference *ref, uint32_t ecx);
uint32_t reference_x86_cpuid(const struct fuzz_shape *shape, const struct fuzz_op *op);
/* The bits of that register which come from the PMU, and never from the host. */
uint32_t reference_x86_cpuid_bits(const struct fuzz_shape *shape, const struct fuzz_op *op);

/* Returns whether the selector is one of the real CPU's own. The input has its code and modes. */
bool reference_cpu_select(const struct reference *ref, uint64_t selector,
			  struct reference_input *input);
bool reference_cpu_access(struct reference *ref, struct reference_access *access);
uint64_t reference_cpu_metrics(const struct reference *ref);
/* These four answer for any PMU. The last returns whether a sample was due. */
bool reference_cpu_counts_metrics(const struct reference *ref);
bool reference_cpu_samples_memory(const struct reference *ref);
uint64_t reference_cpu_latency_threshold(const struct reference *ref);
bool reference_cpu_precise(struct reference *ref, const struct fuzz_op *op);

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

static inline uint64_t reference_counted(struct reference_input input)
{
	return VPMU_EVENT_BIT(input.counted) | input.added;
}

static inline uint64_t reference_cancelling(struct reference_input input)
{
	return VPMU_EVENT_BIT(input.cancelling) | input.subtracted;
}

static inline uint64_t reference_fixed_field(const struct reference *ref, unsigned int counter)
{
	return ref->fixed_ctrl >> 4 * (counter - REFERENCE_FIXED) & 0xf;
}

static inline bool reference_is_canonical(uint64_t address)
{
	return address >> 56 == 0 || address >> 56 == 0xff;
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
