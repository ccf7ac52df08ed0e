/* SPDX-License-Identifier: MIT */
/*
 * The soft engine's CPU: a fixed list of features for each level. It offers KVM's paravirtual
 * clock, which tells a guest the TSC's rate and the date without a PIT or an RTC.
 */
#include <asm/kvm_para.h>
#include <string.h>

#include "arch/x86/cpuid.h"
#include "arch/x86/soft/cpu.h"
#include "arch/x86/xsave.h"

#define FEATURE(bit) (1U << (bit))

/* SSE3, SSSE3, CX16, SSE4.1, SSE4.2, x2APIC, POPCNT, RDRAND */
#define FEATURES_ECX                                                                       \
	(FEATURE(0) | FEATURE(9) | FEATURE(13) | FEATURE(19) | FEATURE(20) | FEATURE(21) | \
	 FEATURE(23) | FEATURE(30) | CPUID_1_ECX_TSC_DEADLINE)
/* FPU, DE, PSE, TSC, MSR, PAE, CX8, APIC, SEP, PGE, CMOV, PAT, CLFLUSH, MMX, FXSR, SSE, SSE2 */
#define FEATURES_EDX 0x0789ab7d
#define CLFLUSH_LINE (8 << 8)
/* LAHF; SYSCALL, NX, RDTSCP, long mode */
#define EXT_FEATURES_ECX FEATURE(0)
#define EXT_FEATURES_EDX (FEATURE(11) | FEATURE(20) | FEATURE(27) | FEATURE(29))

/* PCLMUL, FMA, PCID, MOVBE, AES, XSAVE, AVX, F16C */
#define V3_FEATURES_ECX                                                                     \
	(FEATURE(1) | FEATURE(12) | FEATURE(17) | FEATURE(22) | FEATURE(25) | FEATURE(26) | \
	 FEATURE(28) | FEATURE(29))
/* FSGSBASE, BMI1, AVX2, SMEP, BMI2, ERMS, SMAP */
#define V3_MORE_FEATURES_EBX \
	(FEATURE(0) | FEATURE(3) | FEATURE(5) | FEATURE(7) | FEATURE(8) | FEATURE(9) | FEATURE(20))
/* AVX-512's F, DQ, CD, BW and VL */
#define V4_MORE_FEATURES_EBX (FEATURE(16) | FEATURE(17) | FEATURE(28) | FEATURE(30) | FEATURE(31))
#define HAS_APIC	     FEATURE(9)
#define HAS_DEBUG_STORE	     FEATURE(21)
#define HAS_LZCNT	     FEATURE(5)
#define HAS_OSXSAVE	     FEATURE(27)

#define HAS_SPEC_CTRL	      FEATURE(26)
#define HAS_ARCH_CAPABILITIES FEATURE(29)

#define CPUID_POWER	    0x6
#define ALWAYS_RUNNING_APIC FEATURE(2)
#define CPUID_TSC	    0x15
#define CPUID_BRAND	    0x80000002
#define CPUID_EXT_L1	    0x80000005
#define CPUID_EXT_L2	    0x80000006
#define CPUID_EXT_POWER	    0x80000007
#define INVARIANT_TSC	    FEATURE(8)
#define CPUID_EXT_SVM	    0x8000000a
#define HAS_SVM		    FEATURE(2)
#define SVM_REVISION	    1
#define SVM_ASIDS	    0x8000
#define SVM_NESTED_PAGING   FEATURE(0)
#define SVM_NEXT_RIP	    FEATURE(3)
#define CACHE_LINE	    (1U << CACHE_LINE_SHIFT)

#define AMD_L1	    (L1_SETS * L1_WAYS * CACHE_LINE / 1024 << 24 | L1_WAYS << 16 | 1 << 8 | CACHE_LINE)
#define AMD_8_WAYS  (6 << 12 | 1 << 8 | CACHE_LINE)
#define AMD_16_WAYS (8 << 12 | 1 << 8 | CACHE_LINE)
#define AMD_L3	    (L3_SETS * L3_WAYS * CACHE_LINE / (512 * 1024) << 18 | AMD_16_WAYS)

static const char brand[48] = "pmuvm soft engine";

static const struct leaf {
	uint32_t number;
	uint32_t regs[4];
} leaves[] = {
	{ CPUID_FEATURES, { 0, CLFLUSH_LINE, FEATURES_ECX, FEATURES_EDX } },
	{ CPUID_POWER, { ALWAYS_RUNNING_APIC } },
	{ CPUID_TSC, { 1, 1, SOFT_CLOCK_HZ } },
	/* "KVMKVMKVM" */
	{ KVM_CPUID_SIGNATURE, { KVM_CPUID_FEATURES, 0x4b4d564b, 0x564b4d56, 0x4d } },
	{ KVM_CPUID_FEATURES,
	  { FEATURE(KVM_FEATURE_CLOCKSOURCE2) | FEATURE(KVM_FEATURE_NOP_IO_DELAY) |
	    FEATURE(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT) } },
	{ CPUID_EXTENDED, { CPUID_EXT_SIZES } },
	{ CPUID_EXT_FEATURES, { 0, 0, EXT_FEATURES_ECX, EXT_FEATURES_EDX } },
	{ CPUID_EXT_POWER, { 0, 0, 0, INVARIANT_TSC } },
	{ CPUID_EXT_SIZES, { 48 << 8 | SOFT_PHYSICAL_BITS } },
	{ CPUID_EXT_L1, { 0, 0, AMD_L1, AMD_L1 } },
	{ CPUID_EXT_L2, { 0, 0, L2_SETS *L2_WAYS *CACHE_LINE / 1024 << 16 | AMD_8_WAYS } },
};

/* Flat timing's one cache is the second level, and it has no third. */
G_STATIC_ASSERT(CACHE_SETS == L2_SETS && CACHE_WAYS == L2_WAYS && L2_WAYS == 8 && L3_WAYS == 16);

/* Intel's description of the timing model's caches. Libraries size their copies by it. */
static void describe_cache(const struct machine_config *config, uint32_t subleaf, uint32_t regs[4])
{
	static const struct {
		uint32_t kind_and_level, sets, ways;
	} caches[] = { { 0x121, L1_SETS, L1_WAYS },
		       { 0x122, L1_SETS, L1_WAYS },
		       { 0x143, L2_SETS, L2_WAYS },
		       { 0x163, L3_SETS, L3_WAYS } };
	const uint32_t last = G_N_ELEMENTS(caches) - 1;

	if (subleaf > last || (subleaf == last && !config->models_timing))
		return;
	regs[EAX] = caches[subleaf].kind_and_level | (subleaf == last ? config->cpus - 1 : 0) << 14;
	regs[EBX] = (caches[subleaf].ways - 1) << 22 | (CACHE_LINE - 1);
	regs[ECX] = caches[subleaf].sets - 1;
}

static void offer_svm(uint32_t leaf, uint32_t regs[4])
{
	if (leaf == CPUID_EXT_FEATURES)
		regs[ECX] |= HAS_SVM;
	if (leaf == CPUID_EXT_SVM) {
		regs[EAX] = SVM_REVISION;
		regs[EBX] = SVM_ASIDS;
		regs[EDX] = SVM_NESTED_PAGING | SVM_NEXT_RIP;
	}
}

static void describe_xsave(const struct x86_cpu *cpu, uint32_t subleaf, uint32_t regs[4])
{
	const uint64_t components = x86_level_components(x86_level(cpu->soft));

	if (!subleaf) {
		regs[EAX] = (uint32_t)components;
		regs[EBX] = x86_xsave_size(cpu->xcr0);
		regs[ECX] = x86_xsave_size(components);
	} else if (subleaf >= XSAVE_FIRST_EXTENDED && subleaf < X86_COMPONENTS &&
		   components >> subleaf & 1) {
		regs[EAX] = x86_component_places[subleaf].size;
		regs[EBX] = x86_component_places[subleaf].offset;
	}
}

static void offer_v3_and_later(const struct x86_cpu *cpu, uint32_t leaf, uint32_t subleaf,
			       uint32_t regs[4])
{
	if (leaf == 0)
		regs[EAX] = CPUID_XSAVE;
	if (leaf == CPUID_FEATURES)
		regs[ECX] |= V3_FEATURES_ECX | (cpu->cr4 & X86_CR4_OSXSAVE ? HAS_OSXSAVE : 0);
	if (leaf == CPUID_MORE_FEATURES && subleaf == 0)
		regs[EBX] = V3_MORE_FEATURES_EBX |
			    (x86_level(cpu->soft) >= X86_LEVEL_V4 ? V4_MORE_FEATURES_EBX : 0);
	if (leaf == CPUID_XSAVE)
		describe_xsave(cpu, subleaf, regs);
	if (leaf == CPUID_EXT_FEATURES)
		regs[ECX] |= HAS_LZCNT;
}

void x86_soft_cpuid(const struct x86_cpu *cpu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	const struct vcpu *vcpu = cpu->soft->cpu->vcpu;
	const size_t size = 4 * sizeof(regs[0]);

	memset(regs, 0, size);
	for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++)
		if (leaves[i].number == leaf)
			memcpy(regs, leaves[i].regs, size);
	if (leaf - CPUID_BRAND < sizeof(brand) / size)
		memcpy(regs, brand + (leaf - CPUID_BRAND) * size, size);
	if (leaf == CPUID_MORE_FEATURES && subleaf == 0 && !x86_is_amd(vcpu))
		regs[EDX] = HAS_SPEC_CTRL | HAS_ARCH_CAPABILITIES;
	if (leaf == CPUID_FEATURES && !lapic_is_enabled(x86_lapic(cpu->soft->cpu)))
		regs[EDX] &= ~HAS_APIC;
	if (leaf == CPUID_CACHES)
		describe_cache(&vcpu->machine->config, subleaf, regs);
	if (leaf == CPUID_EXT_L2 && vcpu->machine->config.models_timing)
		regs[EDX] = AMD_L3;
	if (leaf == CPUID_CACHE_DESCRIPTORS)
		regs[EAX] = 0xff01; /* "see leaf 4" */
	if (x86_level(cpu->soft) >= X86_LEVEL_V3)
		offer_v3_and_later(cpu, leaf, subleaf, regs);
	x86_present_identity(vcpu, leaf, regs);
	x86_present_cpuid(vcpu, leaf, subleaf, regs);
	if (x86_options(&vcpu->machine->config)->nested)
		offer_svm(leaf, regs);
}

/* Only those have a debug store. */
bool x86_is_real_intel(const struct x86_cpu *cpu)
{
	const struct vpmu *pmu = cpu->soft->cpu->vcpu->pmu;
	uint32_t regs[4] = { 0 };

	if (pmu)
		vpmu_cpuid(pmu, CPUID_FEATURES, 0, regs);
	return regs[EDX] & HAS_DEBUG_STORE;
}
