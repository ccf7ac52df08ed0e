/* SPDX-License-Identifier: MIT */
/* Sets up an x86 VM and its vCPUs on KVM. */
#include <string.h>

#include "arch/x86/board.h"
#include "arch/x86/cpu.h"
#include "arch/x86/kvm/kvm.h"
#include "arch/x86/layout.h"
#include "arch/x86/options.h"
#include "devices/irq/i8259.h"
#include "devices/irq/ioapic.h"

#define MSRS_PER_FILTER 0x2000
#define PIC_LINES	8

static void add_route(struct kvm_irq_routing *routing, uint32_t line, uint32_t chip, uint32_t pin)
{
	routing->entries[routing->nr++] = (struct kvm_irq_routing_entry){
		.gsi = line,
		.type = KVM_IRQ_ROUTING_IRQCHIP,
		.u.irqchip = { chip, pin },
	};
}

/* Without firmware the board has no PIC, so KVM's must not hear the interrupt lines. */
static bool route_lines(const struct kvm_vm *vm, GError **error)
{
	g_autofree struct kvm_irq_routing *routing = g_malloc0(
		sizeof(*routing) + (IOAPIC_INPUTS + I8259_INPUTS) * sizeof(routing->entries[0]));

	for (uint32_t line = 0; line < IOAPIC_INPUTS; line++)
		add_route(routing, line, KVM_IRQCHIP_IOAPIC, line);
	for (uint32_t line = 0; vm->machine->config.firmware && line < I8259_INPUTS; line++)
		add_route(routing, line,
			  line < PIC_LINES ? KVM_IRQCHIP_PIC_MASTER : KVM_IRQCHIP_PIC_SLAVE,
			  line % PIC_LINES);
	return kvm_call(vm->fd, KVM_SET_GSI_ROUTING, routing, error);
}

/* Their usual place is where firmware lies. */
static bool place_kvm_pages(const struct kvm_vm *vm, GError **error)
{
	const uint64_t identity_map = FIRMWARE_KVM_PAGES;

	if (!vm->machine->config.firmware)
		return kvm_call(vm->fd, KVM_SET_TSS_ADDR, KVM_TSS_ADDRESS, error);
	return kvm_call(vm->fd, KVM_SET_IDENTITY_MAP_ADDR, &identity_map, error) &&
	       kvm_call(vm->fd, KVM_SET_TSS_ADDR, identity_map + GUEST_PAGE_SIZE, error);
}

/* Making up for missed ticks would cost the guest AMD's interrupt acceleration. */
static bool add_pit(const struct kvm_vm *vm, GError **error)
{
	const struct kvm_pit_config with_gate_port = { .flags = KVM_PIT_SPEAKER_DUMMY };
	const struct kvm_reinject_control drops_ticks = { .pit_reinject = false };

	return kvm_call(vm->fd, KVM_CREATE_PIT2, &with_gate_port, error) &&
	       kvm_call(vm->fd, KVM_REINJECT_CONTROL, &drops_ticks, error);
}

static void deny_msr(struct kvm_msr_filter *filter, uint32_t msr)
{
	const uint32_t base = msr - msr % MSRS_PER_FILTER;
	struct kvm_msr_filter_range *range = filter->ranges;

	while (range->bitmap && range->base != base) {
		range++;
		g_assert(range < filter->ranges + KVM_MSR_FILTER_MAX_RANGES);
	}
	if (!range->bitmap)
		*range = (struct kvm_msr_filter_range){
			.flags = KVM_MSR_FILTER_READ | KVM_MSR_FILTER_WRITE,
			.nmsrs = MSRS_PER_FILTER,
			.base = base,
			.bitmap = memset(g_malloc(MSRS_PER_FILTER / 8), 0xff, MSRS_PER_FILTER / 8),
		};
	range->bitmap[(msr - base) / 8] &= (uint8_t) ~(1U << msr % 8);
}

static bool trap_pmu_registers(const struct kvm_vm *vm, const struct vpmu *pmu, GError **error)
{
	struct kvm_msr_filter filter = { .flags = KVM_MSR_FILTER_DEFAULT_ALLOW };
	const struct vpmu_register_range *ranges;
	const size_t count = vpmu_register_ranges(pmu, &ranges);

	for (size_t i = 0; i < count; i++)
		for (uint32_t j = 0; j < ranges[i].count; j++)
			deny_msr(&filter, ranges[i].first + j);

	const bool done =
		kvm_enable_cap(vm, KVM_CAP_X86_USER_SPACE_MSR, KVM_MSR_EXIT_REASON_FILTER, error) &&
		kvm_call(vm->fd, KVM_X86_SET_MSR_FILTER, &filter, error);

	for (size_t i = 0; i < KVM_MSR_FILTER_MAX_RANGES; i++)
		g_free(filter.ranges[i].bitmap);
	return done;
}

/* KVM has this capability only while it has a PMU to offer. */
static bool choose_kvm_pmu(const struct kvm_vm *vm, GError **error)
{
	const bool offered = kvm_check_extension(vm, KVM_CAP_PMU_CAPABILITY) > 0;

	if (x86_options(&vm->machine->config)->kvm_pmu)
		return offered ||
		       fail(error,
			    "this host's KVM has no PMU of its own, which needs hardware counters, a CPU that is not hybrid, kvm.enable_pmu=Y and Linux 5.18; use --pmu host instead");
	/* Without KVM's own PMU, RDPMC faults, which is how it gets caught. */
	return !offered || kvm_enable_cap(vm, KVM_CAP_PMU_CAPABILITY, KVM_PMU_CAP_DISABLE, error);
}

bool x86_kvm_create_vm(struct kvm_vm *vm, GError **error)
{
	const struct vpmu *pmu = vm->machine->vcpus[0].pmu;
	struct x86_kvm_vm *x86 = g_new0(struct x86_kvm_vm, 1);

	vm->arch = x86;
	x86->debug_controls = (uint32_t)MAX(kvm_check_extension(vm, KVM_CAP_SET_GUEST_DEBUG2), 0);
	if (kvm_check_extension(vm, KVM_CAP_X86_MSR_FILTER) <= 0)
		return fail(error, "this host's KVM cannot filter MSRs; use " X86_KVM_OLDEST_HOST);
	return choose_kvm_pmu(vm, error) && (!pmu || trap_pmu_registers(vm, pmu, error)) &&
	       place_kvm_pages(vm, error) && kvm_call(vm->fd, KVM_CREATE_IRQCHIP, 0, error) &&
	       route_lines(vm, error) && (!vm->machine->config.firmware || add_pit(vm, error));
}

bool x86_kvm_create_cpu(struct kvm_cpu *cpu, GError **error)
{
	cpu->arch = g_new0(struct x86_kvm_cpu, 1);
	/* Firmware would have set the MSR. */
	return x86_kvm_set_cpuid(cpu, error) &&
	       (x86_kvm_write_msr(cpu, MSR_IA32_MISC_ENABLE, MISC_ENABLE_AT_RESET) ||
		fail(error,
		     "the host's KVM refused a value for IA32_MISC_ENABLE; use --engine soft"));
}

bool x86_kvm_reset_cpu(struct kvm_cpu *cpu, GError **error)
{
	const struct x86_entry *entry = x86_entry_of(cpu->vm->machine);
	const struct kvm_regs regs = {
		.rax = entry->rax,
		.rbx = entry->rbx,
		.rsi = entry->rsi,
		.rsp = BOOT_STACK_TOP,
		.rip = entry->rip,
		.rflags = X86_EFLAGS_FIXED,
	};
	struct kvm_sregs sregs;

	/* The others wait inside KVM for INIT and SIPI. The first is at the reset vector already.
	 */
	if (cpu->vcpu->index != 0 || cpu->vm->machine->config.firmware)
		return true;
	if (!kvm_call(cpu->fd, KVM_GET_SREGS, &sregs, error))
		return false;
	sregs.cs = x86_kvm_segment(BOOT_CS, entry->code_descriptor);
	sregs.ds = sregs.es = sregs.fs = sregs.gs = sregs.ss =
		x86_kvm_segment(BOOT_DS, DESCRIPTOR_DATA);
	sregs.gdt = (struct kvm_dtable){ .base = BOOT_GDT_ADDRESS, .limit = BOOT_GDT_LIMIT };
	sregs.idt = (struct kvm_dtable){ 0 };
	sregs.cr0 = entry->cr0;
	sregs.cr3 = entry->cr3;
	sregs.cr4 = entry->cr4;
	sregs.efer = entry->efer;
	return kvm_call(cpu->fd, KVM_SET_SREGS, &sregs, error) &&
	       kvm_call(cpu->fd, KVM_SET_REGS, &regs, error);
}
