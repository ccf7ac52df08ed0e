/* SPDX-License-Identifier: MIT */
/* What fuzzing a target needs to know of a kind of PMU, and what it learns of the one under test.
 */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_MODEL_H
#define TOOLS_PMUVM_FUZZ_TARGET_MODEL_H

#include "tools/pmuvm/fuzz/dice.h"
#include "tools/pmuvm/fuzz/guest/target/protocol.h"
#include "vmm/error.h"
#include "vpmu/bits.h"

#define TARGET_MAX_COUNTERS 64
#define DISCOVERY_ROUNDS    2

struct judge;
struct pmu_state;
struct work;

/* What a counter counts, as far as the oracle can bound it. */
enum event_class {
	CLASS_OTHER,
	CLASS_NOTHING,
	CLASS_CYCLES,
	CLASS_SLOW_CYCLES, /* divided, or of a reference clock */
	CLASS_INSTRUCTIONS,
	CLASS_BRANCHES,
	CLASS_SW_INCR,
	CLASS_CHAIN,
	CLASS_SET_TIMER,
	CLASS_COUNT
};

/* The PMU under test, as its guest has discovered it. */
struct target_pmu {
	const struct target_model *model;
	unsigned int cpus;
	unsigned int version; /* as the ID register, CPUID or the SBI gives it */
	char version_name[64];
	uint64_t counters; /* by their bits in the enable register, or by the SBI's indices */
	uint8_t widths[TARGET_MAX_COUNTERS];
	uint64_t events; /* a bit for each enum event_class that it counts */
	union {
		struct {
			uint64_t pmcr, pmceid[2];
			bool has_aarch32;
		} arm;
		struct {
			bool is_amd, has_global_control, has_core_extension, has_capabilities;
			uint64_t capabilities;
			uint64_t lbr_depths; /* a bit for each; none without an architectural LBR */
			uint64_t lbr_control_bits;
			uint64_t announced; /* with the counters that cases leave alone */
		} x86;
		struct {
			uint64_t indices, firmware_counters, infos[TARGET_MAX_COUNTERS];
			uint64_t used_counters; /* cases keep to a few, as each takes a call to set
						   up */
			bool has_sscofpmf, honours_filters;
		} riscv;
	};
};

/* A '#' in the name makes it a row of numbered bits. A list ends with a field that has no name. */
struct field {
	const char *name;
	uint8_t shift, bits;
};

/* A register, or a family of them that has a '#' in its name. */
struct target_register {
	const char *name;
	uint32_t first;
	uint8_t count, stride;
	unsigned int role; /* each model has its own */
	const struct field *fields;
};

/* Steps in the making, for one CPU at a time. */
struct builder {
	const struct target_pmu *pmu;
	GArray *steps;
	uint8_t cpu;
	struct dice dice;
	unsigned int favourites[3]; /* the counters that the case concentrates on */
};

struct target_model {
	const char *name;
	const uint8_t *guest, *guest_end; /* empty if pmuvm was built without `compiler_package` */
	const char *compiler_package;
	const struct target_register *registers; /* ends with one that has no name */
	const char *fault_name, *kernel_mode, *user_mode;

	/* Each round's steps are taken in a new guest, and `learn` gets their results. */
	void (*discover)(struct builder *builder, unsigned int round);
	bool (*learn)(struct target_pmu *pmu, unsigned int round,
		      const struct target_result *results, GError **error);

	void (*add_setup)(struct builder *builder);	 /* stops and clears what cases use */
	void (*add_inspection)(struct builder *builder); /* reads it all */
	void (*add_random)(struct builder *builder);	 /* a step, or a few that belong together */

	/* The oracle: what code that runs does to a CPU's PMU, and what the judge's step does. */
	void (*count)(struct judge *judge, struct pmu_state *state, const struct work *work);
	void (*judge)(struct judge *judge, struct pmu_state *state);
};

extern const struct target_model intel_target_model, amd_target_model, armv8_target_model,
	riscv_target_model;

static inline bool has_bit(uint64_t set, uint64_t bit)
{
	return bit < 64 && set >> bit & 1;
}

/* NULL if the model has no such register. */
const struct target_register *find_register(const struct target_model *model, uint32_t reg,
					    unsigned int *index);

/* Gives the PMU these counters. */
void add_counters(struct target_pmu *pmu, uint64_t counters, unsigned int width);

/* Steps are kept in GArrays. */
GArray *steps_new(void);
GArray *steps_prefix(const GArray *steps, unsigned int length);
unsigned int steps_cpus(const GArray *steps);

static inline struct target_step *step_at(const GArray *steps, unsigned int index)
{
	return (struct target_step *)steps->data + index;
}

/* Each returns the step, which is in kernel mode, and valid until the next is added. */
struct target_step *add_step(struct builder *builder, enum target_action action, uint32_t reg,
			     uint64_t operand);
struct target_step *add_read(struct builder *builder, uint32_t reg);
struct target_step *add_write(struct builder *builder, uint32_t reg, uint64_t value);

/* For generators */
void add_random_run(struct builder *builder);
unsigned int random_member(struct builder *builder, uint64_t set);
unsigned int random_favourite(struct builder *builder);
uint64_t random_counter_set(struct builder *builder);
uint64_t random_count(struct builder *builder, unsigned int width); /* often near an overflow */

/* The setup of each of so many CPUs. */
GArray *generate_setup(const struct target_pmu *pmu, unsigned int cpus);
GArray *generate_case(const struct target_pmu *pmu, uint64_t seed, bool uses_second_cpu);

#endif
