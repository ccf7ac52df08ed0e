/* SPDX-License-Identifier: MIT */
/* An x86 target: its registers, how to discover it, and its cases. */
#include "tools/pmuvm/fuzz/target/x86.h"

#define MAX_GENERAL_COUNTERS 8 /* later ones have other MSRs */
#define MAX_FIXED_COUNTERS   4
#define AMD_WIDTH	     48
#define LVTPC_NMI	     0x400
#define LVTPC_VECTOR	     0x20
#define EXTENDED_LEAVES	     0x80000000

#define CYCLES(is_amd)	 ((is_amd) ? 0x76U : 0x3cU)
#define INSTRUCTIONS	 0xc0U
#define BRANCHES(is_amd) ((is_amd) ? 0xc2U : 0xc4U)
#define COUNTS_ALWAYS	 (VPMU_BIT(EVTSEL_EN) | VPMU_BIT(EVTSEL_USR) | VPMU_BIT(EVTSEL_OS))

extern const uint8_t target_x86_guest[], target_x86_guest_end[];

/* clang-format off */
static const struct field selector_fields[] = {
	{ "Event", 0, 8 }, { "UMask", 8, 8 }, { "USR", 16, 1 }, { "OS", 17, 1 }, { "Edge", 18, 1 },
	{ "PC", 19, 1 }, { "INT", 20, 1 }, { "AnyThread", 21, 1 }, { "EN", 22, 1 }, { "INV", 23, 1 },
	{ "CMASK", 24, 8 }, { 0 }
};
static const struct field counter_bits[] = {
	{ "PMC#", 0, 32 }, { "FIXED#", 32, 16 }, { "CTR_Frz", 59, 1 }, { 0 }
};
static const struct field fixed_fields[] = {
	{ "OS0", 0, 1 }, { "USR0", 1, 1 }, { "AnyThread0", 2, 1 }, { "PMI0", 3, 1 },
	{ "OS1", 4, 1 }, { "USR1", 5, 1 }, { "AnyThread1", 6, 1 }, { "PMI1", 7, 1 },
	{ "OS2", 8, 1 }, { "USR2", 9, 1 }, { "AnyThread2", 10, 1 }, { "PMI2", 11, 1 },
	{ "OS3", 12, 1 }, { "USR3", 13, 1 }, { "AnyThread3", 14, 1 }, { "PMI3", 15, 1 }, { 0 }
};
static const struct field debugctl_fields[] = { { "Freeze_PerfMon_On_PMI", 12, 1 }, { 0 } };
static const struct field lbr_fields[] = {
	{ "LBREn", 0, 1 }, { "OS", 1, 1 }, { "USR", 2, 1 }, { "CALL_STACK", 3, 1 }, { "COND", 16, 1 },
	{ "NEAR_REL_JMP", 17, 1 }, { "NEAR_IND_JMP", 18, 1 }, { "NEAR_REL_CALL", 19, 1 },
	{ "NEAR_IND_CALL", 20, 1 }, { "NEAR_RET", 21, 1 }, { "OTHER_BRANCH", 22, 1 }, { 0 }
};
static const struct field lvt_fields[] = { { "Vector", 0, 8 }, { "NMI", 10, 1 }, { 0 } };

static const struct target_register intel_registers[] = {
	{ "IA32_PERFEVTSEL#", 0x186, MAX_GENERAL_COUNTERS, 1, X86_SELECTOR, selector_fields },
	{ "IA32_PMC#", 0xc1, MAX_GENERAL_COUNTERS, 1, X86_OLD_COUNTER, NULL },
	{ "IA32_A_PMC#", 0x4c1, MAX_GENERAL_COUNTERS, 1, X86_COUNTER, NULL },
	{ "IA32_FIXED_CTR#", 0x309, MAX_FIXED_COUNTERS, 1, X86_FIXED_COUNTER, NULL },
	{ "IA32_FIXED_CTR_CTRL", 0x38d, 1, 1, X86_FIXED_CTRL, fixed_fields },
	{ "IA32_PERF_GLOBAL_STATUS", 0x38e, 1, 1, X86_STATUS, counter_bits },
	{ "IA32_PERF_GLOBAL_CTRL", 0x38f, 1, 1, X86_GLOBAL_CTRL, counter_bits },
	{ "IA32_PERF_GLOBAL_STATUS_RESET", 0x390, 1, 1, X86_STATUS_CLEAR, counter_bits },
	{ "IA32_PERF_GLOBAL_STATUS_SET", 0x391, 1, 1, X86_STATUS_SET, counter_bits },
	{ "IA32_PERF_GLOBAL_INUSE", 0x392, 1, 1, X86_INUSE, counter_bits },
	{ "IA32_DEBUGCTL", 0x1d9, 1, 1, X86_DEBUGCTL, debugctl_fields },
	{ "IA32_PERF_CAPABILITIES", 0x345, 1, 1, X86_CAPABILITIES, NULL },
	{ "IA32_LBR_CTL", IA32_LBR_CTL, 1, 1, X86_LBR_CTL, lbr_fields },
	{ "IA32_LBR_DEPTH", IA32_LBR_DEPTH, 1, 1, X86_LBR_DEPTH, NULL },
	{ "IA32_LBR_#_FROM_IP", IA32_LBR_FROM_IP, LBR_RECORD_MSRS, 1, X86_LBR_FROM, NULL },
	{ "IA32_LBR_#_TO_IP", IA32_LBR_TO_IP, LBR_RECORD_MSRS, 1, X86_LBR_TO, NULL },
	{ "IA32_LBR_#_INFO", IA32_LBR_INFO, LBR_RECORD_MSRS, 1, X86_LBR_INFO, NULL },
	{ "CR4.PCE", X86_CR4_PCE, 1, 1, X86_PCE, NULL },
	{ "LVTPC", X86_LVTPC, 1, 1, X86_LVT, lvt_fields },
	{ 0 }
};

static const struct target_register amd_registers[] = {
	{ "PERF_CTL#", 0xc0010200, 6, 2, X86_SELECTOR, selector_fields },
	{ "PERF_CTR#", 0xc0010201, 6, 2, X86_COUNTER, NULL },
	{ "PERF_LEGACY_CTL#", 0xc0010000, 4, 1, X86_OLD_SELECTOR, selector_fields },
	{ "PERF_LEGACY_CTR#", 0xc0010004, 4, 1, X86_OLD_COUNTER, NULL },
	{ "PerfCntrGlobalStatus", 0xc0000300, 1, 1, X86_STATUS, counter_bits },
	{ "PerfCntrGlobalCtl", 0xc0000301, 1, 1, X86_GLOBAL_CTRL, counter_bits },
	{ "PerfCntrGlobalStatusClr", 0xc0000302, 1, 1, X86_STATUS_CLEAR, counter_bits },
	{ "PerfCntrGlobalStatusSet", 0xc0000303, 1, 1, X86_STATUS_SET, counter_bits },
	{ "CR4.PCE", X86_CR4_PCE, 1, 1, X86_PCE, NULL },
	{ "LVTPC", X86_LVTPC, 1, 1, X86_LVT, lvt_fields },
	{ 0 }
};
/* clang-format on */

/* NULL if the vendor has none. */
static const struct target_register *with_role(const struct target_pmu *pmu, enum x86_role role)
{
	for (const struct target_register *row = pmu->model->registers; row->name; row++)
		if (row->role == role)
			return row;
	return NULL;
}

static uint32_t msr(const struct builder *builder, enum x86_role role, unsigned int index)
{
	const struct target_register *row = with_role(builder->pmu, role);

	return row->first + index % row->count * row->stride;
}

static uint32_t selector_msr(const struct builder *builder, unsigned int counter)
{
	const struct target_pmu *pmu = builder->pmu;

	return msr(builder,
		   pmu->x86.is_amd && !pmu->x86.has_core_extension ? X86_OLD_SELECTOR :
								     X86_SELECTOR,
		   counter);
}

static uint32_t counter_msr(const struct builder *builder, unsigned int counter)
{
	const struct target_pmu *pmu = builder->pmu;

	if (counter >= FIRST_FIXED)
		return msr(builder, X86_FIXED_COUNTER, counter - FIRST_FIXED);
	return msr(builder,
		   pmu->x86.has_core_extension || has_bit(pmu->x86.capabilities, FULL_WIDTH_WRITE) ?
			   X86_COUNTER :
			   X86_OLD_COUNTER,
		   counter);
}

/* Discovery */

enum {
	BASIC,
	FEATURES,
	PERFMON,
	EXTENDED,
	EXTENDED_FEATURES,
	PERFMON_V2,
	STRUCTURED_FEATURES,
	ARCH_LBR
};

static const enum event_class known_classes[] = { CLASS_CYCLES, CLASS_INSTRUCTIONS,
						  CLASS_BRANCHES };

static uint64_t code_of(const struct target_pmu *pmu, enum event_class event)
{
	return event == CLASS_CYCLES	   ? CYCLES(pmu->x86.is_amd) :
	       event == CLASS_INSTRUCTIONS ? INSTRUCTIONS :
					     BRANCHES(pmu->x86.is_amd);
}

enum event_class x86_event_class(const struct target_pmu *pmu, uint64_t code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known_classes); i++)
		if (code == code_of(pmu, known_classes[i]) &&
		    has_bit(pmu->events, known_classes[i]))
			return known_classes[i];
	return CLASS_OTHER;
}

/* AMD's CPUID tells neither whether there is a PMU nor what it counts, so each event is tried. */
enum {
	TRIAL_COUNT = 3,
	TRIAL_SELECTOR,
	TRIAL_STEPS
};

static void add_amd_trials(struct builder *builder)
{
	if (builder->pmu->x86.has_global_control)
		add_write(builder, msr(builder, X86_GLOBAL_CTRL, 0), 1);
	for (size_t i = 0; i < G_N_ELEMENTS(known_classes); i++) {
		add_write(builder, selector_msr(builder, 0),
			  COUNTS_ALWAYS | code_of(builder->pmu, known_classes[i]));
		add_write(builder, counter_msr(builder, 0), 0);
		add_step(builder, ACTION_RUN, 0, MAX_SKID);
		add_read(builder, counter_msr(builder, 0));
		add_read(builder, selector_msr(builder, 0));
	}
}

static bool learn_amd_trials(struct target_pmu *pmu, const struct target_result *results,
			     GError **error)
{
	bool responds = false;

	results += pmu->x86.has_global_control;
	for (size_t i = 0; i < G_N_ELEMENTS(known_classes); i++, results += TRIAL_STEPS) {
		responds |= results[TRIAL_SELECTOR].value || results[TRIAL_COUNT].value;
		if (results[TRIAL_COUNT].value)
			pmu->events |= VPMU_BIT(known_classes[i]);
	}
	return responds ||
	       fail(error,
		    "the target's guest has no PMU (its first counter ignores writes); turn its PMU on");
}

static void discover(struct builder *builder, unsigned int round)
{
	static const uint32_t leaves[] = { 0,	       1,	   0xa, EXTENDED_LEAVES,
					   0x80000001, 0x80000022, 7,	0x1c };

	if (round == 0)
		for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++)
			add_step(builder, ACTION_CPUID, leaves[i], 0);
	else if (builder->pmu->x86.is_amd)
		add_amd_trials(builder);
	else if (builder->pmu->x86.has_capabilities)
		add_read(builder, msr(builder, X86_CAPABILITIES, 0));
}

static bool learn_intel(struct target_pmu *pmu, const struct target_result *leaves, GError **error)
{
	static const unsigned int event_bits[] = { 0, 1, 5 }; /* of known_classes */
	const uint32_t eax =
		(uint32_t)leaves[BASIC].value >= 0xa ? (uint32_t)leaves[PERFMON].value : 0;
	const uint64_t ebx = leaves[PERFMON].value >> 32, edx = leaves[PERFMON].extra >> 32;
	const unsigned int general = eax >> 8 & 0xff, width = eax >> 16 & 0xff;
	const unsigned int fixed_width = edx >> 5 & 0xff;

	pmu->version = eax & 0xff;
	if (!pmu->version || !general)
		return fail(
			error,
			"the target's guest has no PMU (CPUID leaf 0xA shows none); turn its PMU on");

	uint64_t fixed = pmu->version >= 2 ? vpmu_low_bits(edx & 0x1f) : 0;

	if (pmu->version >= 5)
		fixed |= (uint32_t)leaves[PERFMON].extra;
	if (width < 32 || width > 64 || (fixed && (fixed_width < 32 || fixed_width > 64)))
		return fail(
			error,
			"the target's CPUID gives its counters %u and %u bits; they must have 32 to 64",
			width, fixed_width);
	pmu->x86.announced = vpmu_low_bits(MIN(general, FIRST_FIXED)) | fixed << FIRST_FIXED;
	add_counters(pmu, vpmu_low_bits(MIN(general, MAX_GENERAL_COUNTERS)), width);
	add_counters(pmu, (fixed & vpmu_low_bits(MAX_FIXED_COUNTERS)) << FIRST_FIXED, fixed_width);
	for (size_t i = 0; i < G_N_ELEMENTS(known_classes); i++)
		if (event_bits[i] < eax >> 24 && !has_bit(ebx, event_bits[i]))
			pmu->events |= VPMU_BIT(known_classes[i]);
	if ((uint32_t)leaves[BASIC].value >= 0x1c &&
	    has_bit(leaves[STRUCTURED_FEATURES].extra >> 32, 19))
		lbr_learn(pmu, &leaves[ARCH_LBR]);
	pmu->x86.has_global_control = pmu->version >= 2;
	pmu->x86.has_capabilities = has_bit(leaves[FEATURES].extra, 15);
	g_snprintf(pmu->version_name, sizeof(pmu->version_name),
		   "architectural perfmon version %u%s", pmu->version,
		   pmu->x86.lbr_depths ? ", with an LBR" : "");
	return true;
}

static bool learn_amd(struct target_pmu *pmu, const struct target_result *leaves, GError **error)
{
	const bool is_v2 =
		(uint32_t)leaves[EXTENDED].value >= 0x80000022 && leaves[PERFMON_V2].value & 1;

	pmu->version = is_v2 ? 2 : 1;
	pmu->x86.has_global_control = is_v2;
	pmu->x86.has_core_extension = is_v2 || has_bit(leaves[EXTENDED_FEATURES].extra, 23);
	pmu->x86.announced = vpmu_low_bits(is_v2 ? leaves[PERFMON_V2].value >> 32 & 0xf :
					   pmu->x86.has_core_extension ? 6 :
									 4);
	add_counters(pmu, pmu->x86.announced & vpmu_low_bits(6), AMD_WIDTH);
	g_strlcpy(pmu->version_name,
		  is_v2			      ? "PerfMonV2" :
		  pmu->x86.has_core_extension ? "PerfCtrExtCore" :
						"legacy counters",
		  sizeof(pmu->version_name));
	return pmu->counters || fail(error, "the target's guest has no counters; turn its PMU on");
}

static bool learn(struct target_pmu *pmu, unsigned int round, const struct target_result *results,
		  GError **error)
{
	if (round > 0 && pmu->x86.is_amd)
		return learn_amd_trials(pmu, results, error);
	if (round > 0) {
		pmu->x86.capabilities = pmu->x86.has_capabilities ? results[0].value : 0;
		return true;
	}

	const uint32_t vendor = GUINT32_TO_LE((uint32_t)(results[BASIC].value >> 32));

	pmu->x86.is_amd = !memcmp(&vendor, "Auth", 4) || !memcmp(&vendor, "Hygo", 4);
	if (pmu->x86.is_amd != (pmu->model == &amd_target_model))
		return fail_usage(error, "the target's CPU is %s AMD's; give --pmu %s",
				  pmu->x86.is_amd ? "one of" : "not one of",
				  pmu->x86.is_amd ? "amd" : "intel");
	return (pmu->x86.is_amd ? learn_amd : learn_intel)(pmu, results, error);
}

/* Cases */

static bool is_intel_v2(const struct target_pmu *pmu)
{
	return !pmu->x86.is_amd && pmu->version >= 2;
}

static uint64_t freeze_flag(const struct target_pmu *pmu)
{
	return !pmu->x86.is_amd && pmu->version >= 4 ? VPMU_BIT(CTR_FRZ) : 0;
}

static void add_setup(struct builder *builder)
{
	const struct target_pmu *pmu = builder->pmu;

	for (uint64_t left = (uint32_t)pmu->counters; left;)
		add_write(builder, selector_msr(builder, vpmu_take_bit(&left)), 0);
	if (is_intel_v2(pmu)) {
		add_write(builder, msr(builder, X86_FIXED_CTRL, 0), 0);
		add_write(builder, msr(builder, X86_DEBUGCTL, 0), 0);
	}
	if (pmu->x86.has_global_control) {
		add_write(builder, msr(builder, X86_GLOBAL_CTRL, 0), pmu->counters);
		add_write(builder, msr(builder, X86_STATUS_CLEAR, 0),
			  pmu->counters | freeze_flag(pmu));
	}
	if (pmu->x86.lbr_depths)
		add_write(builder, IA32_LBR_CTL, 0);
	add_write(builder, X86_CR4_PCE, 0);
	add_write(builder, X86_LVTPC, LVTPC_NMI);
	add_step(builder, ACTION_RUN, 0, MAX_SKID);
	add_step(builder, ACTION_INTERRUPT, 0, 0);
}

static void add_inspection(struct builder *builder)
{
	const struct target_pmu *pmu = builder->pmu;

	if (pmu->x86.has_global_control) /* first too, since reading a counter may update it */
		add_read(builder, msr(builder, X86_STATUS, 0));
	for (uint64_t left = pmu->counters; left;) {
		const unsigned int counter = vpmu_take_bit(&left);

		if (counter < FIRST_FIXED)
			add_read(builder, selector_msr(builder, counter));
		add_read(builder, counter_msr(builder, counter));
	}
	if (is_intel_v2(pmu))
		add_read(builder, msr(builder, X86_FIXED_CTRL, 0));
	if (pmu->x86.has_global_control) {
		add_read(builder, msr(builder, X86_GLOBAL_CTRL, 0));
		add_read(builder, msr(builder, X86_STATUS, 0));
	}
}

static uint64_t random_selector(struct builder *builder)
{
	struct dice *dice = &builder->dice;
	uint64_t selector = code_of(builder->pmu, DICE_PICK(dice, known_classes));

	selector |= (uint64_t)(dice_one_in(dice, 12) ? 0 : 1 + dice_roll(dice, 3)) << EVTSEL_USR;
	selector |= (uint64_t)dice_one_in(dice, 2) << EVTSEL_INT;
	selector |= (uint64_t)!dice_one_in(dice, 6) << EVTSEL_EN;
	return dice_one_in(dice, 10) ? selector ^ VPMU_BIT(dice_roll(dice, 32)) : selector;
}

static uint64_t random_fixed_control(struct builder *builder)
{
	uint64_t control = 0;

	for (uint64_t left = builder->pmu->counters >> FIRST_FIXED; left;)
		control |= (dice_roll(&builder->dice, 16) & ~VPMU_BIT(FIXED_ANY_THREAD))
			   << 4 * vpmu_take_bit(&left);
	return control;
}

static uint64_t random_value(struct builder *builder, enum x86_role role, unsigned int counter)
{
	struct dice *dice = &builder->dice;

	switch (role) {
	case X86_SELECTOR:
	case X86_OLD_SELECTOR:
		return random_selector(builder);
	case X86_COUNTER:
	case X86_OLD_COUNTER:
	case X86_FIXED_COUNTER:
		return random_count(builder, builder->pmu->widths[counter]);
	case X86_FIXED_CTRL:
		return random_fixed_control(builder);
	case X86_GLOBAL_CTRL:
		return dice_one_in(dice, 3) ? builder->pmu->counters : random_counter_set(builder);
	case X86_STATUS_CLEAR:
		return random_counter_set(builder) |
		       (dice_one_in(dice, 2) ? freeze_flag(builder->pmu) : 0);
	case X86_DEBUGCTL:
		return (uint64_t)dice_one_in(dice, 2) << FREEZE_PERFMON_ON_PMI;
	case X86_PCE:
		return dice_one_in(dice, 2);
	case X86_LVT:
		return dice_one_in(dice, 2) ? LVTPC_NMI : LVTPC_VECTOR;
	default:
		return random_counter_set(builder);
	}
}

static void add_access(struct builder *builder)
{
	struct dice *dice = &builder->dice;
	enum x86_role role;

	do
		role = dice_roll(dice, X86_LVT + 1);
	while (!with_role(builder->pmu, role));

	const unsigned int counter = random_favourite(builder);
	const uint32_t number =
		msr(builder, role, dice_one_in(dice, 8) ? dice_roll(dice, 8) : counter);
	uint64_t value = random_value(builder, role, counter);

	if (role == X86_PCE || role == X86_LVT) {
		add_write(builder, number, value);
		return;
	}
	if (role != X86_DEBUGCTL && dice_one_in(dice, 6)) /* its other bits are not the PMU's */
		value ^= VPMU_BIT(dice_roll(dice, 64));

	const bool writes = !dice_one_in(dice, 3);
	struct target_step *step =
		writes ? add_write(builder, number, value) : add_read(builder, number);

	step->user = dice_one_in(dice, 16);
	if (writes && dice_one_in(dice, 3))
		add_read(builder, number);
}

static void add_rdpmc(struct builder *builder, unsigned int counter)
{
	struct dice *dice = &builder->dice;
	const bool is_amd = builder->pmu->x86.is_amd;

	if (dice_one_in(dice, 8))
		counter = dice_roll(dice, 10) + (!is_amd && dice_one_in(dice, 2) ? FIRST_FIXED : 0);

	const uint32_t index =
		counter < FIRST_FIXED ? counter : RDPMC_FIXED + counter - FIRST_FIXED;

	add_step(builder, ACTION_RDPMC, index, 0)->user = dice_one_in(dice, 2);
}

static void add_counter_start(struct builder *builder, unsigned int counter)
{
	const bool count_comes_first = dice_one_in(&builder->dice, 2);
	const uint64_t count = random_count(builder, builder->pmu->widths[counter]);

	if (count_comes_first)
		add_write(builder, counter_msr(builder, counter), count);
	if (counter < FIRST_FIXED)
		add_write(builder, selector_msr(builder, counter), random_selector(builder));
	else
		add_write(builder, msr(builder, X86_FIXED_CTRL, 0), random_fixed_control(builder));
	if (!count_comes_first)
		add_write(builder, counter_msr(builder, counter), count);
}

static void add_random(struct builder *builder)
{
	const unsigned int counter = random_favourite(builder);

	if (builder->pmu->x86.lbr_depths && dice_one_in(&builder->dice, 24)) {
		lbr_add_random(builder);
		return;
	}
	switch (dice_roll(&builder->dice, 14)) {
	case 0:
	case 1:
		add_counter_start(builder, counter);
		break;
	case 2:
	case 3:
	case 4:
		add_random_run(builder);
		break;
	case 5:
		add_rdpmc(builder, counter);
		break;
	case 6:
		add_read(builder, counter_msr(builder, counter));
		break;
	case 7:
		add_step(builder, ACTION_INTERRUPT, 0, 0);
		if (builder->pmu->x86.has_global_control)
			add_read(builder, msr(builder, X86_STATUS, 0));
		break;
	default:
		add_access(builder);
		break;
	}
}

#define X86_MODEL                                                                             \
	.guest = target_x86_guest, .guest_end = target_x86_guest_end, .fault_name = "#GP",    \
	.kernel_mode = "ring 0", .user_mode = "ring 3", .discover = discover, .learn = learn, \
	.add_setup = add_setup, .add_inspection = add_inspection, .add_random = add_random,   \
	.count = x86_count, .judge = x86_judge

const struct target_model intel_target_model = { "intel", X86_MODEL, .registers = intel_registers };
const struct target_model amd_target_model = { "amd", X86_MODEL, .registers = amd_registers };
