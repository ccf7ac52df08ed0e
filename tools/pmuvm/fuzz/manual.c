/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/fuzz/manual.h"

#include <stdlib.h>
#include <string.h>

#define A64(op1, crn, crm, op2) VPMU_ARM_SYSREG(3, op1, crn, crm, op2)
#define A32(crn, crm, op2)	VPMU_ARM_CP15(0, crn, crm, op2)

#define REAL_CPU_FAMILIES 10

/* clang-format off */
static const struct fuzz_family intel_families[] = {
	{ "IA32_PERFEVTSEL", "", ROLE_SELECTOR, 0x186, 8, 1, 16, false },
	{ "IA32_PMC", "", ROLE_COUNTER, 0xc1, 8, 1, 8, true },
	{ "IA32_A_PMC", "", ROLE_COUNTER, 0x4c1, 8, 1, 8, false },
	{ "IA32_FIXED_CTR", "", ROLE_FIXED_COUNTER, 0x309, 4, 1, 8, false },
	{ "IA32_FIXED_CTR_CTRL", "", ROLE_FIXED_CTRL, 0x38d, 1, 1, 4, false },
	{ "IA32_PERF_GLOBAL_STATUS", "", ROLE_STATUS, 0x38e, 1, 1, 2, false },
	{ "IA32_PERF_GLOBAL_CTRL", "", ROLE_ENABLE, 0x38f, 1, 1, 6, false },
	{ "IA32_PERF_GLOBAL_STATUS_RESET", "", ROLE_STATUS_CLEAR, 0x390, 1, 1, 6, false },
	{ "IA32_PERF_GLOBAL_STATUS_SET", "", ROLE_STATUS_SET, 0x391, 1, 1, 1, false },
	{ "IA32_PERF_GLOBAL_INUSE", "", ROLE_INUSE, 0x392, 1, 1, 1, false },
	{ "IA32_DEBUGCTL", "", ROLE_DEBUGCTL, 0x1d9, 1, 1, 3, false },
	{ "IA32_PERF_CAPABILITIES", "", ROLE_CAPABILITIES, 0x345, 1, 1, 1, false },
	{ "IA32_LBR_CTL", "", ROLE_LBR_CTL, 0x14ce, 1, 1, 4, false },
	{ "IA32_LBR_DEPTH", "", ROLE_LBR_DEPTH, 0x14cf, 1, 1, 1, false },
	{ "IA32_LBR_", "_FROM_IP", ROLE_LBR_FROM, 0x1500, 32, 1, 2, false },
	{ "IA32_LBR_", "_TO_IP", ROLE_LBR_TO, 0x1600, 32, 1, 2, false },
	{ "IA32_LBR_", "_INFO", ROLE_LBR_INFO, 0x1200, 32, 1, 2, false },
	{ "IA32_LER_FROM_IP", "", ROLE_LER_FROM, 0x1dd, 1, 1, 1, false },
	{ "IA32_LER_TO_IP", "", ROLE_LER_TO, 0x1de, 1, 1, 1, false },
	{ "IA32_LER_INFO", "", ROLE_LER_INFO, 0x1e0, 1, 1, 1, false },
	{ "IA32_PEBS_ENABLE", "", ROLE_PEBS_ENABLE, 0x3f1, 1, 1, 2, false },
	{ "IA32_DS_AREA", "", ROLE_DS_AREA, 0x600, 1, 1, 1, false },
	/* The REAL_CPU_FAMILIES, which the generic CPU does not even trap. */
	{ "MSR_OFFCORE_RSP_", "", ROLE_OFFCORE, 0x1a6, 2, 1, 4, false },
	{ "IA32_PERF_METRICS", "", ROLE_METRICS, 0x329, 1, 1, 4, false },
	{ "MSR_PEBS_DATA_CFG", "", ROLE_PEBS_DATA_CFG, 0x3f2, 1, 1, 1, false },
	{ "MSR_PEBS_LD_LAT", "", ROLE_PEBS_LD_LAT, 0x3f6, 1, 1, 1, false },
	{ "MSR_PEBS_FRONTEND", "", ROLE_PEBS_FRONTEND, 0x3f7, 1, 1, 1, false },
	{ "MSR_LBR_SELECT", "", ROLE_LBR_SELECT, 0x1c8, 1, 1, 2, true },
	{ "MSR_LASTBRANCH_TOS", "", ROLE_LBR_TOS, 0x1c9, 1, 1, 1, true },
	{ "MSR_LASTBRANCH_", "_FROM_IP", ROLE_LBR_FROM, 0x680, 32, 1, 2, true },
	{ "MSR_LASTBRANCH_", "_TO_IP", ROLE_LBR_TO, 0x6c0, 32, 1, 2, true },
	{ "MSR_LBR_INFO_", "", ROLE_LBR_INFO, 0xdc0, 32, 1, 2, true },
};

static const struct fuzz_family amd_families[] = {
	{ "PERF_CTL", "", ROLE_SELECTOR, 0xc0010200, 6, 2, 10, false },
	{ "PERF_CTR", "", ROLE_COUNTER, 0xc0010201, 6, 2, 10, false },
	{ "PERF_LEGACY_CTL", "", ROLE_SELECTOR, 0xc0010000, 4, 1, 5, true },
	{ "PERF_LEGACY_CTR", "", ROLE_COUNTER, 0xc0010004, 4, 1, 5, true },
	{ "PerfCntrGlobalStatus", "", ROLE_STATUS, 0xc0000300, 1, 1, 2, false },
	{ "PerfCntrGlobalCtl", "", ROLE_ENABLE, 0xc0000301, 1, 1, 3, false },
	{ "PerfCntrGlobalStatusClr", "", ROLE_STATUS_CLEAR, 0xc0000302, 1, 1, 3, false },
	{ "PerfCntrGlobalStatusSet", "", ROLE_STATUS_SET, 0xc0000303, 1, 1, 1, false },
};

static const struct fuzz_family arm_families[] = {
	{ "PMEVTYPER", "_EL0", ROLE_SELECTOR, A64(3, 14, 12, 0), 31, 1, 20, false },
	{ "PMEVCNTR", "_EL0", ROLE_COUNTER, A64(3, 14, 8, 0), 31, 1, 24, false },
	{ "PMCR_EL0", "", ROLE_PMCR, A64(3, 9, 12, 0), 1, 1, 6, false },
	{ "PMCNTENSET_EL0", "", ROLE_ENABLE, A64(3, 9, 12, 1), 1, 1, 8, false },
	{ "PMCNTENCLR_EL0", "", ROLE_DISABLE, A64(3, 9, 12, 2), 1, 1, 3, false },
	{ "PMOVSCLR_EL0", "", ROLE_STATUS_CLEAR, A64(3, 9, 12, 3), 1, 1, 6, false },
	{ "PMSWINC_EL0", "", ROLE_PMSWINC, A64(3, 9, 12, 4), 1, 1, 6, false },
	{ "PMSELR_EL0", "", ROLE_PMSELR, A64(3, 9, 12, 5), 1, 1, 3, false },
	{ "PMCEID", "_EL0", ROLE_PMCEID, A64(3, 9, 12, 6), 2, 1, 1, false },
	{ "PMCCNTR_EL0", "", ROLE_PMCCNTR, A64(3, 9, 13, 0), 1, 1, 5, false },
	{ "PMXEVTYPER_EL0", "", ROLE_PMXEVTYPER, A64(3, 9, 13, 1), 1, 1, 3, false },
	{ "PMXEVCNTR_EL0", "", ROLE_PMXEVCNTR, A64(3, 9, 13, 2), 1, 1, 3, false },
	{ "PMUSERENR_EL0", "", ROLE_PMUSERENR, A64(3, 9, 14, 0), 1, 1, 3, false },
	{ "PMINTENSET_EL1", "", ROLE_PMINTENSET, A64(0, 9, 14, 1), 1, 1, 3, false },
	{ "PMINTENCLR_EL1", "", ROLE_PMINTENCLR, A64(0, 9, 14, 2), 1, 1, 2, false },
	{ "PMOVSSET_EL0", "", ROLE_STATUS_SET, A64(3, 9, 14, 3), 1, 1, 1, false },
	{ "PMMIR_EL1", "", ROLE_PMMIR, A64(0, 9, 14, 6), 1, 1, 1, false },
	{ "PMCCFILTR_EL0", "", ROLE_PMCCFILTR, A64(3, 14, 15, 7), 1, 1, 2, false },
	{ "PMEVTYPER", "", ROLE_SELECTOR, A32(14, 12, 0), 31, 1, 3, true },
	{ "PMEVCNTR", "", ROLE_COUNTER, A32(14, 8, 0), 31, 1, 4, true },
	{ "PMCR", "", ROLE_PMCR, A32(9, 12, 0), 1, 1, 1, true },
	{ "PMCNTENSET", "", ROLE_ENABLE, A32(9, 12, 1), 1, 1, 1, true },
	{ "PMCNTENCLR", "", ROLE_DISABLE, A32(9, 12, 2), 1, 1, 1, true },
	{ "PMOVSR", "", ROLE_STATUS_CLEAR, A32(9, 12, 3), 1, 1, 1, true },
	{ "PMSWINC", "", ROLE_PMSWINC, A32(9, 12, 4), 1, 1, 1, true },
	{ "PMSELR", "", ROLE_PMSELR, A32(9, 12, 5), 1, 1, 1, true },
	{ "PMCEID", "", ROLE_PMCEID, A32(9, 12, 6), 2, 1, 1, true },
	{ "PMCCNTR", "", ROLE_PMCCNTR, A32(9, 13, 0), 1, 1, 1, true },
	{ "PMXEVTYPER", "", ROLE_PMXEVTYPER, A32(9, 13, 1), 1, 1, 1, true },
	{ "PMXEVCNTR", "", ROLE_PMXEVCNTR, A32(9, 13, 2), 1, 1, 1, true },
	{ "PMUSERENR", "", ROLE_PMUSERENR, A32(9, 14, 0), 1, 1, 1, true },
	{ "PMINTENSET", "", ROLE_PMINTENSET, A32(9, 14, 1), 1, 1, 1, true },
	{ "PMINTENCLR", "", ROLE_PMINTENCLR, A32(9, 14, 2), 1, 1, 1, true },
	{ "PMOVSSET", "", ROLE_STATUS_SET, A32(9, 14, 3), 1, 1, 1, true },
	{ "PMCEID2", "", ROLE_PMCEID_HIGH, A32(9, 14, 4), 1, 1, 1, true },
	{ "PMCEID3", "", ROLE_PMCEID_HIGH, A32(9, 14, 5), 1, 1, 1, true },
	{ "PMMIR", "", ROLE_PMMIR, A32(9, 14, 6), 1, 1, 1, true },
	{ "PMCCFILTR", "", ROLE_PMCCFILTR, A32(14, 15, 7), 1, 1, 1, true },
	{ "PMCCNTR64", "", ROLE_PMCCNTR, VPMU_ARM_CP15_64(0, 9), 1, 1, 1, false },
};

static const struct fuzz_family riscv_families[] = {
	{ "sip", "", ROLE_SIP, 0x144, 1, 1, 12, false },
	{ "hpmcounter", "", ROLE_COUNTER, 0xc03, 29, 1, 8, false },
	{ "cycle", "", ROLE_CYCLE, 0xc00, 1, 1, 2, false },
	{ "instret", "", ROLE_INSTRET, 0xc02, 1, 1, 2, false },
	{ "scounteren", "", ROLE_SCOUNTEREN, 0x106, 1, 1, 3, false },
	{ "scountovf", "", ROLE_STATUS, 0xda0, 1, 1, 4, false },
};

static const struct fuzz_event_code intel_codes[] = {
	{ 0x003c, VPMU_EVENT_CYCLES }, { 0x013c, VPMU_EVENT_REF_CYCLES },
	{ 0x00c0, VPMU_EVENT_INSTRUCTIONS }, { 0x00c4, VPMU_EVENT_BRANCHES },
	{ 0x00c5, VPMU_EVENT_BRANCH_MISSES }, { 0x4f2e, VPMU_EVENT_CACHE_REFERENCES },
	{ 0x412e, VPMU_EVENT_CACHE_MISSES }, { 0x01c4, VPMU_EVENT_COND_BRANCHES },
	{ 0x11c4, VPMU_EVENT_COND_BRANCHES }, { 0x20c4, VPMU_EVENT_TAKEN_BRANCHES },
	{ 0x02c4, VPMU_EVENT_CALLS }, { 0x08c4, VPMU_EVENT_RETURNS },
	{ 0x81d0, VPMU_EVENT_LOADS }, { 0x82d0, VPMU_EVENT_STORES },
	{ 0x83d0, VPMU_EVENT_MEM_ACCESS },
	{ 0x010e, FUZZ_NO_EVENT }, { 0x02c2, FUZZ_NO_EVENT },
	{ 0x01d1, FUZZ_NO_EVENT }, { 0x08d1, FUZZ_NO_EVENT },
};

static const struct fuzz_event_code amd_codes[] = {
	{ 0x0076, VPMU_EVENT_CYCLES }, { 0x100000120, VPMU_EVENT_REF_CYCLES },
	{ 0x00c0, VPMU_EVENT_INSTRUCTIONS }, { 0x00c2, VPMU_EVENT_BRANCHES },
	{ 0x00c3, VPMU_EVENT_BRANCH_MISSES }, { 0xff60, VPMU_EVENT_CACHE_REFERENCES },
	{ 0x077d, VPMU_EVENT_CACHE_REFERENCES }, { 0x0964, VPMU_EVENT_CACHE_MISSES },
	{ 0x077e, VPMU_EVENT_CACHE_MISSES }, { 0x00d1, VPMU_EVENT_COND_BRANCHES },
	{ 0x00c4, VPMU_EVENT_TAKEN_BRANCHES }, { 0x00c8, VPMU_EVENT_RETURNS },
	{ 0x0129, VPMU_EVENT_LOADS }, { 0x0229, VPMU_EVENT_STORES },
	{ 0x0329, VPMU_EVENT_MEM_ACCESS }, { 0x0729, VPMU_EVENT_MEM_ACCESS },
	{ 0x00c1, FUZZ_NO_EVENT }, { 0x00c5, FUZZ_NO_EVENT },
	{ 0x00c9, FUZZ_NO_EVENT }, { 0x00a9, FUZZ_NO_EVENT },
};

static const struct fuzz_event_code arm_codes[] = {
	{ 0x11, VPMU_EVENT_CYCLES }, { 0x03, VPMU_EVENT_CACHE_MISSES },
	{ 0x04, VPMU_EVENT_CACHE_REFERENCES }, { 0x06, VPMU_EVENT_LOADS },
	{ 0x07, VPMU_EVENT_STORES }, { 0x13, VPMU_EVENT_MEM_ACCESS },
	{ 0x08, VPMU_EVENT_INSTRUCTIONS }, { 0x09, VPMU_EVENT_EXCEPTIONS },
	{ 0x0a, VPMU_EVENT_EXCEPTION_RETURNS }, { 0x0c, VPMU_EVENT_TAKEN_BRANCHES },
	{ 0x0e, VPMU_EVENT_RETURNS }, { 0x10, VPMU_EVENT_BRANCH_MISSES },
	{ 0x22, VPMU_EVENT_BRANCH_MISSES }, { 0x12, VPMU_EVENT_BRANCHES },
	{ 0x21, VPMU_EVENT_BRANCHES }, { 0x23, VPMU_EVENT_STALLS_FRONTEND },
	{ 0x24, VPMU_EVENT_STALLS_BACKEND },
};

static const struct fuzz_event_code riscv_codes[] = {
	{ 1, VPMU_EVENT_CYCLES }, { 2, VPMU_EVENT_INSTRUCTIONS }, { 5, VPMU_EVENT_BRANCHES },
	{ 3, VPMU_EVENT_CACHE_REFERENCES }, { 4, VPMU_EVENT_CACHE_MISSES },
	{ 6, VPMU_EVENT_BRANCH_MISSES }, { 8, VPMU_EVENT_STALLS_FRONTEND },
	{ 9, VPMU_EVENT_STALLS_BACKEND }, { 10, VPMU_EVENT_REF_CYCLES },
	{ 0, FUZZ_NO_EVENT }, { 7, FUZZ_NO_EVENT }, { 11, FUZZ_NO_EVENT },
	{ 0x10000, FUZZ_NO_EVENT },
};
/* clang-format on */

_Static_assert(VPMU_ARRAY_SIZE(arm_families) <= FUZZ_MAX_FAMILIES, "raise the limit");

const struct fuzz_family *fuzz_find_register(const struct fuzz_shape *shape, uint32_t reg,
					     unsigned int *index)
{
	for (size_t i = 0; i < shape->family_count; i++) {
		const struct fuzz_family *family = &shape->families[i];
		uint32_t offset = reg - family->first;

		if (offset < (uint32_t)family->count * family->stride &&
		    !(offset % family->stride)) {
			*index = offset / family->stride;
			return family;
		}
	}
	return NULL;
}

enum vpmu_event fuzz_event_of(const struct fuzz_shape *shape, uint64_t code)
{
	for (size_t i = 0; i < shape->code_count; i++)
		if (shape->codes[i].code == code && shape->events >> shape->codes[i].event & 1)
			return shape->codes[i].event;
	return FUZZ_NO_EVENT;
}

enum vpmu_event fuzz_raw_event(const struct fuzz_shape *shape, uint64_t code)
{
	for (size_t i = 0; fuzz_is_x86(shape) && i < shape->code_count; i++) {
		if (shape->codes[i].code != (code & ~FUZZ_THRESHOLD_BITS))
			continue;
		if (shape->codes[i].event != FUZZ_NO_EVENT && !fuzz_has_threshold(code))
			return shape->codes[i].event;
		return __builtin_parityll(code) ? VPMU_EVENT_INSTRUCTIONS : VPMU_EVENT_BRANCHES;
	}
	return FUZZ_NO_EVENT;
}

static const char *value_of(const char *spec, const char *key)
{
	const char *found = strstr(spec, key);

	return found ? found + strlen(key) : "";
}

static unsigned int number_of(const char *spec, const char *key)
{
	return (unsigned int)strtoul(value_of(spec, key), NULL, 10);
}

static bool lists(const char *list, const char *name)
{
	for (const char *at = strstr(list, name); at; at = strstr(at + 1, name))
		if ((at == list || at[-1] == '+') && strchr("+,", at[strlen(name)]))
			return true;
	return false;
}

static void read_lbr(struct fuzz_shape *shape, const char *spec)
{
	static const char *const names[] = { "privilege-filter", "kind-filter", "call-stack",
					     "mispredict",	 "timed",	"type" };
	static const uint64_t ctl_bits[] = { 0x6, 0x7f0000, 0x8, 0, 0, 0 };
	static const uint64_t info_bits[] = {
		0, 0, 0, VPMU_BIT(63), VPMU_BIT(60) | 0xffff, UINT64_C(0xf) << 56
	};
	const char *list = value_of(spec, ",lbr-features=");
	uint64_t *bits = shape->bits;

	shape->lbr_depth = number_of(spec, ",lbr=");
	bits[ROLE_LBR_CTL] = 1;
	for (unsigned int i = 0; i < VPMU_ARRAY_SIZE(names); i++) {
		if (!lists(list, names[i]))
			continue;
		shape->lbr_features |= VPMU_BRANCHES_PRIVILEGE_FILTER << i;
		bits[ROLE_LBR_CTL] |= ctl_bits[i];
		bits[ROLE_LBR_INFO] |= info_bits[i];
	}
	bits[ROLE_LER_INFO] = bits[ROLE_LBR_INFO] & ~(VPMU_BIT(60) | 0xffff);
	bits[ROLE_LBR_DEPTH] = 0x38;
	bits[ROLE_LBR_FROM] = bits[ROLE_LBR_TO] = UINT64_MAX;
	bits[ROLE_LER_FROM] = bits[ROLE_LER_TO] = UINT64_MAX;
	if (!fuzz_has_arch_lbr(shape))
		bits[ROLE_LBR_CTL] = 0;
	if (fuzz_has_legacy_lbr(shape)) {
		bits[ROLE_LBR_SELECT] = 0x3ff;
		bits[ROLE_LBR_TOS] = 31;
		bits[ROLE_LBR_INFO] = VPMU_BIT(63) | 0xffff;
	}
}

static void describe_intel(struct fuzz_shape *shape)
{
	static const enum vpmu_event fixed[] = { VPMU_EVENT_INSTRUCTIONS, VPMU_EVENT_CYCLES,
						 VPMU_EVENT_REF_CYCLES };
	const bool any_thread = shape->version == 3 || shape->version == 4;
	uint64_t *bits = shape->bits;

	if (shape->cpu)
		shape->all_counters |= UINT64_C(0xf) << 32;
	for (unsigned int i = 0; i < VPMU_ARRAY_SIZE(fixed); i++) {
		if (shape->events >> fixed[i] & 1) {
			shape->all_counters |= VPMU_BIT(32 + i);
			bits[ROLE_FIXED_CTRL] |= (any_thread ? 0xfU : 0xbU) << 4 * i;
		} else if (shape->version < 5) {
			break;
		}
	}
	bits[ROLE_COUNTER] = bits[ROLE_FIXED_COUNTER] = vpmu_low_bits(48);
	bits[ROLE_SELECTOR] = any_thread ? 0xffffffff : 0xffdfffff;
	bits[ROLE_ENABLE] = shape->all_counters;
	bits[ROLE_INUSE] = shape->all_counters | VPMU_BIT(63);
	bits[ROLE_STATUS] = shape->all_counters | (shape->version >= 4 ? UINT64_C(0x6c) << 56 : 0);
	bits[ROLE_STATUS_SET] = bits[ROLE_STATUS];
	bits[ROLE_STATUS_CLEAR] =
		bits[ROLE_STATUS] | (shape->version >= 3 ? UINT64_C(0xe0) : UINT64_C(0xc0)) << 56;
	bits[ROLE_DEBUGCTL] = 0x1803;
	bits[ROLE_CAPABILITIES] = 0x203f;
	shape->family_count -= REAL_CPU_FAMILIES;
}

static void describe_real_intel(struct fuzz_shape *shape)
{
	uint64_t *bits = shape->bits;

	shape->family_count += REAL_CPU_FAMILIES;
	bits[ROLE_SELECTOR] |= FUZZ_ADAPTIVE;
	bits[ROLE_FIXED_CTRL] = 0x11110000bbbb;
	bits[ROLE_ENABLE] |= VPMU_BIT(48);
	bits[ROLE_STATUS] |= VPMU_BIT(48);
	bits[ROLE_STATUS_SET] |= VPMU_BIT(48);
	bits[ROLE_STATUS_CLEAR] |= VPMU_BIT(48);
	bits[ROLE_DEBUGCTL] |= 0x4000;
	bits[ROLE_CAPABILITIES] |= 0xd4c0;
	bits[ROLE_OFFCORE] = vpmu_low_bits(38);
	bits[ROLE_METRICS] = bits[ROLE_DS_AREA] = UINT64_MAX;
	bits[ROLE_PEBS_ENABLE] = shape->all_counters;
	bits[ROLE_PEBS_DATA_CFG] = 0xff00000f;
	bits[ROLE_PEBS_LD_LAT] = 0xffff;
	bits[ROLE_PEBS_FRONTEND] = 0x7fff1f;
}

static void describe_amd(struct fuzz_shape *shape)
{
	uint64_t *bits = shape->bits;

	bits[ROLE_COUNTER] = vpmu_low_bits(48);
	bits[ROLE_SELECTOR] = 0x30fffdfffff;
	bits[ROLE_ENABLE] = bits[ROLE_STATUS] = shape->all_counters;
	bits[ROLE_STATUS_CLEAR] = bits[ROLE_STATUS_SET] = shape->all_counters;
}

static void describe_arm(struct fuzz_shape *shape)
{
	uint64_t *bits = shape->bits;

	shape->all_counters |= VPMU_BIT(31);
	bits[ROLE_COUNTER] = bits[ROLE_PMXEVCNTR] = shape->version >= 5 ? UINT64_MAX : UINT32_MAX;
	bits[ROLE_PMCCNTR] = UINT64_MAX;
	bits[ROLE_SELECTOR] = bits[ROLE_PMXEVTYPER] = shape->version ? 0xc000ffff : 0xc00003ff;
	bits[ROLE_PMCCFILTR] = 0xc0000000;
	bits[ROLE_ENABLE] = bits[ROLE_DISABLE] = bits[ROLE_PMSWINC] = shape->all_counters;
	bits[ROLE_STATUS_CLEAR] = bits[ROLE_STATUS_SET] = shape->all_counters;
	bits[ROLE_PMINTENSET] = bits[ROLE_PMINTENCLR] = shape->all_counters;
	bits[ROLE_PMCR] = shape->version >= 5 ? 0xf8ef : 0xf86f;
	bits[ROLE_PMSELR] = 0x1f;
	bits[ROLE_PMUSERENR] = 0xf;
	bits[ROLE_PMCEID] = UINT32_MAX;
}

static void describe_riscv(struct fuzz_shape *shape)
{
	uint64_t *bits = shape->bits;

	shape->all_counters <<= FUZZ_FIRST_HPM;
	bits[ROLE_COUNTER] = bits[ROLE_CYCLE] = bits[ROLE_INSTRET] = UINT64_MAX;
	bits[ROLE_STATUS] = shape->all_counters;
	bits[ROLE_SCOUNTEREN] = UINT32_MAX;
	bits[ROLE_SIP] = VPMU_BIT(13);
}

#define TABLES(prefix)                                                                     \
	.families = prefix##_families, .family_count = VPMU_ARRAY_SIZE(prefix##_families), \
	.codes = prefix##_codes, .code_count = VPMU_ARRAY_SIZE(prefix##_codes)

void fuzz_read_shape(struct fuzz_shape *shape, const char *spec)
{
	const char *events = value_of(spec, ",events=");

	if (!strncmp(spec, "intel", strlen("intel")))
		*shape = (struct fuzz_shape){ .model = FUZZ_INTEL, TABLES(intel) };
	else if (!strncmp(spec, "amd", strlen("amd")))
		*shape = (struct fuzz_shape){ .model = FUZZ_AMD, TABLES(amd) };
	else if (!strncmp(spec, "riscv", strlen("riscv")))
		*shape = (struct fuzz_shape){ .model = FUZZ_RISCV, TABLES(riscv) };
	else
		*shape = (struct fuzz_shape){ .model = FUZZ_ARMV8, TABLES(arm) };
	shape->version = number_of(spec, shape->model == FUZZ_ARMV8 ? ",version=3p" : ",version=");
	shape->counters = number_of(spec, ",counters=");
	shape->all_counters = vpmu_low_bits(shape->counters);
	for (enum vpmu_event event = 0; event < VPMU_EVENT_COUNT; event++)
		if (lists(events, vpmu_event_name(event)))
			shape->events |= VPMU_EVENT_BIT(event);
	/* A list that would be too long is written as a mask. */
	if (!strncmp(events, "0x", 2))
		shape->events = strtoull(events, NULL, 16);
	for (size_t i = 0; i < fuzz_cpu_count; i++)
		if (lists(value_of(spec, ",cpu="), fuzz_cpus[i].name))
			shape->cpu = &fuzz_cpus[i];

	if (shape->model == FUZZ_INTEL) {
		describe_intel(shape);
		read_lbr(shape, spec);
		if (shape->cpu)
			describe_real_intel(shape);
	} else if (shape->model == FUZZ_AMD) {
		describe_amd(shape);
	} else if (shape->model == FUZZ_RISCV) {
		describe_riscv(shape);
	} else {
		describe_arm(shape);
	}
}
