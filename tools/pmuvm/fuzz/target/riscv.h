/* SPDX-License-Identifier: MIT */
/* The SBI's PMU extension with Zihpm and Sscofpmf, for its generator and its oracle. */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_RISCV_H
#define TOOLS_PMUVM_FUZZ_TARGET_RISCV_H

#include "tools/pmuvm/fuzz/target/model.h"
#include "vpmu/vpmu.h"

#define SBI_BASE 0x10
#define SBI_TIME 0x54494d45

#define SBI_VERSION(major, minor) ((major) << 24 | (minor))

#define CSR_CYCLE      0xc00
#define CSR_SCOUNTEREN 0x106
#define CSR_SIP	       0x144
#define CSR_SCOUNTOVF  0xda0
#define LCOFIP	       13
#define FIRST_HPM      3

/* Bit numbers of the calls' flags */
enum {
	SKIP_MATCH,
	CLEAR_VALUE,
	AUTO_START,
	SET_UINH = 5,
	SET_SINH
};
enum {
	SET_INIT_VALUE
};
enum {
	STOP_RESET
};

/* The operands of the calls that take a set of counters */
enum {
	SET_BASE,
	SET_MASK,
	FLAGS,
	EVENT_OR_VALUE
};

enum sbi_event {
	SBI_CYCLES = 1,
	SBI_INSTRUCTIONS = 2,
	SBI_BRANCHES = 5,
	SBI_UNDEFINED_EVENT = 0x3f,
	SBI_FIRST_FIRMWARE_EVENT = 0xf0000,
	SBI_ILLEGAL_INSTRUCTION = 0xf0004,
	SBI_SET_TIMER = 0xf0005,
};

/* The number of a hardware counter's CSR, from cycle. It is its bit in the other CSRs. */
static inline unsigned int csr_index(const struct target_pmu *pmu, unsigned int counter)
{
	return pmu->riscv.infos[counter] & 0x1f;
}

static inline uint64_t hardware_counters(const struct target_pmu *pmu)
{
	return pmu->counters & ~pmu->riscv.firmware_counters;
}

struct sbi_function {
	uint32_t extension;
	uint8_t function;
	const char *name, *operands[TARGET_OPERANDS];
	const struct field *flags;
};

/* For a step that is a call. */
const struct sbi_function *find_sbi_function(const struct target_step *step);

void riscv_count(struct judge *judge, struct pmu_state *state, const struct work *work);
void riscv_judge(struct judge *judge, struct pmu_state *state);

#endif
