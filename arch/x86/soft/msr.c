/* SPDX-License-Identifier: MIT */
/* The soft engine's MSRs: the PMU's, the APIC's, kvmclock's, and those that only hold a value. */
#include <asm/kvm_para.h>

#include "arch/x86/jit/core.h"

#define MSR_IA32_TSC		   0x10
#define MSR_IA32_PLATFORM_ID	   0x17
#define MSR_IA32_APIC_BASE	   0x1b
#define MSR_IA32_FEATURE_CONTROL   0x3a
#define MSR_IA32_SPEC_CTRL	   0x48
#define MSR_IA32_PRED_CMD	   0x49
#define MSR_IA32_BIOS_SIGN_ID	   0x8b
#define MSR_PLATFORM_INFO	   0xce
#define MSR_IA32_ARCH_CAPABILITIES 0x10a
#define MSR_MISC_FEATURES_ENABLES  0x140
#define MSR_IA32_MCG_CAP	   0x179
#define MSR_IA32_DEBUGCTL	   0x1d9
#define MSR_IA32_PAT		   0x277
#define MSR_IA32_TSC_DEADLINE	   0x6e0
#define MSR_X2APIC_FIRST	   0x800
#define MSR_X2APIC_COUNT	   0x40
#define MSR_FS_BASE		   0xc0000100
#define MSR_GS_BASE		   0xc0000101
#define MSR_AMD_SYSCFG		   0xc0010010
#define MSR_AMD_HWCR		   0xc0010015
#define MSR_AMD_NB_CFG		   0xc001001f
#define MSR_AMD_DE_CFG		   0xc0011029

/*
 * An emulator does not speculate. These are the _NO bits of RDCL, SSB, MDS, IF_PSCHANGE_MC, TAA,
 * SBDR_SSDP, FBSDP, PSDP, BHI, PBRSB, GDS, RFDS and ITS, and IBRS_ALL. They spare a guest its
 * mitigations.
 */
#define ARCH_CAPABILITIES UINT64_C(0x400000000d10e173)

/* Whether there is a PMU, a branch trace store and PEBS. */
#define MISC_ENABLE_READ_ONLY (UINT64_C(1) << 7 | UINT64_C(1) << 11 | UINT64_C(1) << 12)
#define MISC_ENABLE_NO_PEBS   (UINT64_C(1) << 12)
#define PRED_CMD_IBPB	      1

/* The base frequency in hundreds of MHz, and that CPUID can be made to fault. */
#define PLATFORM_INFO_OF_REAL_CPU (SOFT_CLOCK_HZ / 100000000 << 8 | UINT64_C(1) << 31)
/* With an earlier one, Linux works around Alder Lake's errata and gives up PCIDs. */
#define MICROCODE_REVISION UINT64_C(0x3a)

#define PVCLOCK_ENABLED	      1
#define PVCLOCK_TSC_STABLE    1
#define PVCLOCK_GUEST_STOPPED 2

const uint32_t x86_stored_msr_indexes[X86_STORED_MSRS] = {
	[STAR] = MSR_STAR,
	[LSTAR] = MSR_LSTAR,
	[CSTAR] = MSR_CSTAR,
	[SFMASK] = MSR_SFMASK,
	[KERNEL_GS_BASE] = MSR_KERNEL_GS_BASE,
	[SYSENTER_CS] = MSR_IA32_SYSENTER_CS,
	[SYSENTER_ESP] = MSR_IA32_SYSENTER_ESP,
	[SYSENTER_EIP] = MSR_IA32_SYSENTER_EIP,
	[PAT] = MSR_IA32_PAT,
	[TSC_AUX] = MSR_TSC_AUX,
	[KVMCLOCK] = MSR_KVM_SYSTEM_TIME_NEW,
	[PLATFORM_ID] = MSR_IA32_PLATFORM_ID,
	[FEATURE_CONTROL] = MSR_IA32_FEATURE_CONTROL,
	[BIOS_SIGN_ID] = MSR_IA32_BIOS_SIGN_ID,
	[PLATFORM_INFO] = MSR_PLATFORM_INFO,
	[MISC_FEATURES_ENABLES] = MSR_MISC_FEATURES_ENABLES,
	[DEBUGCTL] = MSR_IA32_DEBUGCTL,
	[SPEC_CTRL] = MSR_IA32_SPEC_CTRL,
	[AMD_SYSCFG] = MSR_AMD_SYSCFG,
	[AMD_HWCR] = MSR_AMD_HWCR,
	[AMD_NB_CFG] = MSR_AMD_NB_CFG,
	[AMD_DE_CFG] = MSR_AMD_DE_CFG,
	[MISC_ENABLE] = MSR_IA32_MISC_ENABLE,
};

static bool has_svm(const struct x86_cpu *cpu)
{
	return x86_options(&cpu->soft->machine->config)->nested;
}

static uint64_t *find_stored(struct x86_cpu *cpu, uint32_t index)
{
	if (index == MSR_FS_BASE || index == MSR_GS_BASE)
		return &cpu->segments[index == MSR_FS_BASE ? FS : GS].base;
	if (index == MSR_VM_HSAVE_PA && has_svm(cpu))
		return &cpu->svm.hsave_pa;
	if (index == MSR_IA32_SPEC_CTRL && cpu->is_amd)
		return NULL;
	for (size_t i = 0; i < X86_STORED_MSRS; i++)
		if (x86_stored_msr_indexes[i] == index)
			return &cpu->msrs[i];
	return NULL;
}

static bool holds_address(uint32_t index)
{
	return index == MSR_FS_BASE || index == MSR_GS_BASE || index == MSR_KERNEL_GS_BASE ||
	       index == MSR_LSTAR || index == MSR_CSTAR || index == MSR_IA32_SYSENTER_ESP ||
	       index == MSR_IA32_SYSENTER_EIP;
}

/* The memory types are 0, 1 and 4 to 7. */
static bool is_valid_pat(uint64_t value)
{
	const uint64_t each_byte = UINT64_C(0x0101010101010101);

	return !(value & 0xf8 * each_byte) && !(value & ~(value >> 1) & 2 * each_byte);
}

static bool can_hold(uint32_t index, uint64_t value)
{
	if (index == MSR_IA32_PAT)
		return is_valid_pat(value);
	if (index == MSR_TSC_AUX)
		return !(value >> 32);
	if (index == MSR_VM_HSAVE_PA)
		return !(value & GUEST_PAGE_OFFSET) && !(value >> SOFT_PHYSICAL_BITS);
	return !holds_address(index) || x86_is_canonical(value);
}

static bool is_x2apic_register(const struct lapic *lapic, uint32_t index)
{
	return index - MSR_X2APIC_FIRST < MSR_X2APIC_COUNT && lapic_is_x2apic(lapic);
}

static uint32_t x2apic_offset(uint32_t index)
{
	return (index - MSR_X2APIC_FIRST) << 4;
}

static uint64_t as_on_real_cpu(uint32_t index, uint64_t stored)
{
	switch (index) {
	case MSR_IA32_MISC_ENABLE:
		return stored & ~MISC_ENABLE_NO_PEBS;
	case MSR_PLATFORM_INFO:
		return PLATFORM_INFO_OF_REAL_CPU;
	case MSR_IA32_BIOS_SIGN_ID:
		return MICROCODE_REVISION << 32;
	default:
		return stored;
	}
}

bool x86_read_msr(struct x86_cpu *cpu, uint32_t index, uint64_t *value)
{
	const struct soft *soft = cpu->soft;
	struct vpmu *pmu = soft->cpu->vcpu->pmu;
	const enum vpmu_access access = pmu ? vpmu_read(pmu, index, value) : VPMU_ACCESS_NOT_PMU;
	const struct lapic *lapic = x86_lapic(soft->cpu);

	if (access != VPMU_ACCESS_NOT_PMU)
		return access == VPMU_ACCESS_OK;
	if (is_x2apic_register(lapic, index))
		return lapic_read(lapic, x2apic_offset(index), soft_now(soft), value);
	if (find_stored(cpu, index))
		*value = x86_is_real_intel(cpu) ? as_on_real_cpu(index, *find_stored(cpu, index)) :
						  *find_stored(cpu, index);
	else if (index == MSR_EFER)
		*value = cpu->efer;
	else if (index == MSR_IA32_MCG_CAP || (index == MSR_VM_CR && has_svm(cpu)))
		*value = 0;
	else if (index == MSR_IA32_TSC)
		*value = x86_tsc(cpu);
	else if (index == MSR_IA32_APIC_BASE)
		*value = lapic->base;
	else if (index == MSR_IA32_TSC_DEADLINE)
		*value =
			lapic_get_deadline(lapic) ? lapic_get_deadline(lapic) + cpu->tsc_offset : 0;
	else if (index == MSR_IA32_ARCH_CAPABILITIES)
		*value = ARCH_CAPABILITIES;
	else
		return false;
	return true;
}

static void write_record(struct soft *soft, uint64_t address, const void *record, size_t size)
{
	if ((address & GUEST_PAGE_OFFSET) + size <= GUEST_PAGE_SIZE)
		soft_write_physical(soft, address, record, size);
}

/* The TSC counts nanoseconds, so what kvmclock says of it changes only when the guest sets it. */
static void write_kvmclock(const struct x86_cpu *cpu, uint8_t flags)
{
	const struct {
		uint32_t version, unused;
		uint64_t tsc_timestamp, system_time;
		uint32_t tsc_to_system_mul;
		int8_t tsc_shift;
		uint8_t flags, padding[2];
	} record = { 2, .tsc_timestamp = cpu->tsc_offset, .tsc_to_system_mul = 1U << 31,
		     .tsc_shift = 1, .flags = PVCLOCK_TSC_STABLE | flags };

	if (cpu->msrs[KVMCLOCK] & PVCLOCK_ENABLED)
		write_record(cpu->soft, cpu->msrs[KVMCLOCK] - PVCLOCK_ENABLED, &record,
			     sizeof(record));
}

void x86_soft_tell_paused(struct soft *soft)
{
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		write_kvmclock(x86_cpu(&soft->cpus[i]), PVCLOCK_GUEST_STOPPED);
}

static void tell_boot_date(struct soft *soft, uint64_t address)
{
	const struct {
		uint32_t version, seconds, nanoseconds;
	} record = { 2, (uint32_t)(soft->date_at_zero / SOFT_CLOCK_HZ),
		     (uint32_t)(soft->date_at_zero % SOFT_CLOCK_HZ) };

	write_record(soft, address, &record, sizeof(record));
}

static bool write_efer(struct x86_cpu *cpu, uint64_t value)
{
	const uint64_t changed = (value ^ cpu->efer) & ~(uint64_t)EFER_LMA;

	if (changed &
		    ~(uint64_t)(EFER_SCE | EFER_LME | EFER_NXE | (has_svm(cpu) ? EFER_SVME : 0)) ||
	    (changed & EFER_LME && cpu->cr0 & X86_CR0_PG))
		return false;
	cpu->efer ^= changed;
	svm_tell_pmu(cpu);
	if (changed & EFER_NXE)
		jit_flush_tlb(cpu->soft, true);
	return true;
}

/* The APIC's timer goes by the engine's clock. A deadline in the past is due at once. */
static void write_deadline(const struct x86_cpu *cpu, uint64_t deadline)
{
	const uint64_t now = soft_now(cpu->soft);
	const uint64_t tsc = now + cpu->tsc_offset;
	const uint64_t wait = deadline - MIN(deadline, tsc);

	lapic_set_deadline(x86_lapic(cpu->soft->cpu),
			   deadline ? MAX(now + MIN(wait, UINT64_MAX - now), 1) : 0);
}

static bool write_apic_base(const struct x86_cpu *cpu, uint64_t value)
{
	g_autoptr(GMutexLocker) locked = soft_lock_devices(cpu->soft);

	jit_flush_tlb(cpu->soft, true);
	return lapic_set_base(x86_lapic(cpu->soft->cpu), value);
}

static bool write_x2apic(const struct soft *soft, uint32_t index, uint64_t value)
{
	g_autoptr(GMutexLocker) locked = soft_lock_devices(soft);

	return lapic_write(&x86_apics_of(soft->machine)->bus, x86_lapic(soft->cpu),
			   x2apic_offset(index), soft_now(soft), value);
}

bool x86_write_msr(struct x86_cpu *cpu, uint32_t index, uint64_t value)
{
	struct soft *soft = cpu->soft;
	struct vpmu *pmu = soft->cpu->vcpu->pmu;
	const enum vpmu_access access = pmu ? vpmu_write(pmu, index, value) : VPMU_ACCESS_NOT_PMU;

	if (access != VPMU_ACCESS_NOT_PMU)
		return access == VPMU_ACCESS_OK;
	if (is_x2apic_register(x86_lapic(soft->cpu), index))
		return write_x2apic(soft, index, value);
	if (index == MSR_EFER)
		return write_efer(cpu, value);
	if (index == MSR_IA32_APIC_BASE)
		return write_apic_base(cpu, value);
	if (!can_hold(index, value))
		return false;
	if (index == MSR_IA32_MISC_ENABLE)
		value = (value & ~MISC_ENABLE_READ_ONLY) |
			(MISC_ENABLE_AT_RESET & MISC_ENABLE_READ_ONLY);
	if (find_stored(cpu, index))
		*find_stored(cpu, index) = value;
	else if (index == MSR_IA32_TSC)
		cpu->tsc_offset = value - soft_now(soft);
	else if (index == MSR_IA32_TSC_DEADLINE)
		write_deadline(cpu, value);
	else if (index == MSR_KVM_WALL_CLOCK_NEW)
		tell_boot_date(soft, value);
	else
		return (index == MSR_IA32_PRED_CMD && !cpu->is_amd && value <= PRED_CMD_IBPB) ||
		       (index == MSR_VM_CR && has_svm(cpu));
	if (index == MSR_KVM_SYSTEM_TIME_NEW || index == MSR_IA32_TSC)
		write_kvmclock(cpu, 0);
	return true;
}
