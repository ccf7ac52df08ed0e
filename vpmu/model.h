/* SPDX-License-Identifier: MIT */
/* A model is the registers that a guest sees: a pure state machine on a counter bank. */
#ifndef VPMU_MODEL_H
#define VPMU_MODEL_H

#include "vpmu/bank.h"
#include "vpmu/precise.h"
#include "vpmu/ring.h"

#define VPMU_MAX_STATE_WORDS   64
#define VPMU_MAX_REGISTER_NAME 64
#define VPMU_MAX_SPEC	       512

/* A real CPU that a model can present, with that CPU's event codes and further registers. */
struct vpmu_cpu {
	const char *name;
	uint32_t signature; /* CPUID's, which also stands for the CPU in saved state */
	const void *core;   /* the model's description of it */
	uint64_t (*events)(const struct vpmu_cpu *cpu);
};

/* What a specification chooses. It does not change in a PMU's life. */
struct vpmu_shape {
	uint32_t version;
	uint32_t counters; /* general ones */
	uint64_t events;
	uint32_t branch_depth;	    /* the greatest; 0 for no branch records */
	uint64_t branch_features;   /* 0 likewise */
	const struct vpmu_cpu *cpu; /* NULL for the generic one */
};

struct vpmu {
	const struct vpmu_model *model;
	struct vpmu_shape shape;
	bool raw_events; /* may events outside the shape go to the host? Not after `events=`. */
	char spec[VPMU_MAX_SPEC];

	/* The model's registers but for the counters: a structure of nothing but uint64_t. */
	uint64_t state[VPMU_MAX_STATE_WORDS];
	size_t state_words; /* those in use: the model's number, unless its `init` adds to it */
	size_t range_count; /* of the model's, those in use */
	enum vpmu_svm svm;
	struct vpmu_bank bank;
	struct vpmu_ring ring;

	uint64_t accesses, interrupts;
	bool interrupt_level; /* as last reported */
};

/* A register, or a numbered family of them. A handler that is NULL faults. */
struct vpmu_register {
	const char *name; /* '#' stands for the index */
	uint32_t first;
	uint32_t count;	      /* 0 means 1 */
	uint32_t stride;      /* 0 means 1 */
	uint32_t first_index; /* what handlers are given for the first register */
	bool (*present)(const struct vpmu *pmu, unsigned int index); /* NULL means always */
	uint64_t (*read)(struct vpmu *pmu, unsigned int index);
	/* Returns false, having changed nothing, to fault. */
	bool (*write)(struct vpmu *pmu, unsigned int index, uint64_t value);
	uint32_t user_read, user_write; /* for the model's `user_access` */
	bool user_read_by_index;	/* `user_read` is the bit of the handlers' index */
	uint32_t first_name;		/* what '#' is for the first register */
};

struct vpmu_version {
	const char *name;
	uint32_t number;
};

struct vpmu_model {
	const char *name;
	const struct vpmu_version *versions; /* the last is the default */
	size_t version_count;
	const struct vpmu_cpu *cpus;
	size_t cpu_count;
	uint32_t min_counters;
	uint32_t max_counters;
	bool has_fixed_counters; /* for cycles or instructions, beside those */

	const struct vpmu_register *registers;
	size_t register_count;
	const struct vpmu_register_range *ranges;
	size_t range_count;
	size_t cpu_range_count; /* so many at the end are not the generic CPU's */
	size_t state_words;

	/* The events that the model has a code for. */
	uint64_t (*events)(void);
	/* Checks the shape, adds the counters to the bank, and may fit defaults to each other. */
	bool (*init)(struct vpmu *pmu, bool counters_chosen, struct vpmu_error *error);
	/* Sets the registers whose reset value is not zero, if there are any. */
	void (*reset)(struct vpmu *pmu);
	/* Programs a freshly reset bank and ring from the registers. */
	void (*program)(struct vpmu *pmu);
	/* Could the guest have brought this PMU's registers to `state`? */
	bool (*state_is_valid)(const struct vpmu *pmu, const uint64_t *state);
	void (*overflow)(struct vpmu *pmu, uint64_t counters);
	bool (*interrupt)(struct vpmu *pmu);
	bool interrupt_is_edge; /* each true from that is a new one */
	/* May user mode make an access that its row marks so? NULL if that is the VMM's to check.
	 */
	enum vpmu_access (*user_access)(struct vpmu *pmu, uint32_t enables);

	/* Only for models with branch records. */
	bool (*branches_wanted)(const struct vpmu *pmu);
	void (*branches_refilled)(struct vpmu *pmu);

	/* Only for models with precise samples. The second changes no register; the third does. */
	bool (*precise_due)(const struct vpmu *pmu);
	void (*store_precise)(struct vpmu *pmu, const struct vpmu_precise_sample *sample,
			      const struct vpmu_memory *memory, struct vpmu_precise_result *result);
	void (*finish_precise)(struct vpmu *pmu, const struct vpmu_precise_result *result);

	/* x86 only. `rdpmc` returns false to fault. */
	bool (*rdpmc)(struct vpmu *pmu, uint32_t ecx, uint64_t *value);
	void (*cpuid)(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);

	/* Runs the counters that `svm` now allows. NULL if it means nothing to the model. */
	void (*svm_changed)(struct vpmu *pmu);

	/* RISC-V only. */
	struct vpmu_sbi_result (*sbi)(struct vpmu *pmu, uint64_t function,
				      const uint64_t arguments[VPMU_SBI_ARGUMENTS]);
	void (*sbi_event)(struct vpmu *pmu, uint32_t code);
};

/* Every model, then NULL. The table is in arch/models.c. */
extern const struct vpmu_model *const vpmu_models[];

/* NULL if the PMU has no such register now. The name may be put in the buffer. */
const char *vpmu_register_name(const struct vpmu *pmu, uint32_t reg,
			       char buffer[VPMU_MAX_REGISTER_NAME]);

/* Gives the events as a mask if their names do not fit. False if the model has no such shape. */
bool vpmu_write_spec(const struct vpmu_model *model, const struct vpmu_shape *shape, char *spec,
		     size_t size);

/* Sets the model and shape from a specification, and initializes the model. */
bool vpmu_apply_spec(struct vpmu *pmu, const char *spec, struct vpmu_error *error);

#endif
