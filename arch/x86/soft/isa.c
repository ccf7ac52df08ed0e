/* SPDX-License-Identifier: MIT */
/* Wires x86 vCPUs and their APICs to the soft engine. */
#include "arch/x86/soft/isa.h"

#include <stdlib.h>

#include "arch/x86/cpuid.h"
#include "arch/x86/jit/core.h"
#include "arch/x86/layout.h"
#include "arch/x86/pc.h"
#include "arch/x86/soft/segments.h"
#include "devices/irq/i8259.h"

#define PAT_AT_RESET	    UINT64_C(0x0007040600070406)
#define DESCRIPTOR_BUSY_TSS UINT64_C(0x00008b000000ffff)

static bool create(struct soft *soft, GError **error)
{
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++) {
		soft->cpus[i].arch =
			aligned_alloc(_Alignof(struct x86_cpu), sizeof(struct x86_cpu));
		if (!soft->cpus[i].arch)
			return fail(error, "there is no memory for the vCPUs; lower --cpus");
	}
	return true;
}

/* In real mode, as after an INIT. */
static void reset_cpu(struct soft_cpu *vcpu)
{
	struct x86_cpu *cpu = x86_cpu(vcpu);

	*cpu = (struct x86_cpu){
		.rflags = X86_EFLAGS_FIXED,
		.tr = x86_segment_of(0, DESCRIPTOR_BUSY_TSS),
		.gdt.limit = UINT16_MAX,
		.cr0 = X86_CR0_ET,
		.xcr0 = XCR0_BIT(X87),
		.dr6 = DR6_AT_RESET,
		.dr7 = DR7_AT_RESET,
		.msrs[PAT] = PAT_AT_RESET,
		.msrs[MISC_ENABLE] = MISC_ENABLE_AT_RESET,
		.is_amd = x86_is_amd(vcpu->vcpu),
		.soft = vcpu->soft,
	};
	x86_reset_fpu(&cpu->fpu);
	for (enum x86_segment_register segment = ES; segment < X86_SEGMENTS; segment++)
		cpu->segments[segment] = x86_segment_of(0, segment == CS ? DESCRIPTOR_REAL_CODE :
									   DESCRIPTOR_REAL_DATA);
}

static void start_at_reset_vector(struct x86_cpu *cpu)
{
	cpu->idt.limit = UINT16_MAX;
	x86_load_real_segment(cpu, CS, RESET_CS);
	cpu->segments[CS].base = RESET_CS_BASE;
	cpu->rip = RESET_IP;
	svm_tell_pmu(cpu);
}

static void reset(struct soft *soft)
{
	const struct x86_entry *entry = x86_entry_of(soft->machine);
	struct x86_cpu *cpu = x86_cpu(soft->cpu);

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++) {
		lapic_reset(x86_lapic(&soft->cpus[i]), i);
		reset_cpu(&soft->cpus[i]);
	}
	if (soft->machine->config.firmware)
		return start_at_reset_vector(cpu);
	for (enum x86_segment_register segment = ES; segment < X86_SEGMENTS; segment++)
		cpu->segments[segment] = x86_segment_of(BOOT_DS, DESCRIPTOR_DATA);
	cpu->segments[CS] = x86_segment_of(BOOT_CS, entry->code_descriptor);
	cpu->gdt = (struct x86_segment){ .base = BOOT_GDT_ADDRESS, .limit = BOOT_GDT_LIMIT };
	cpu->cr0 = entry->cr0;
	cpu->cr3 = entry->cr3;
	cpu->cr4 = entry->cr4;
	cpu->efer = entry->efer;
	cpu->rip = entry->rip;
	cpu->gprs[RAX] = entry->rax;
	cpu->gprs[RBX] = entry->rbx;
	cpu->gprs[RSI] = entry->rsi;
	cpu->gprs[RSP] = BOOT_STACK_TOP;
	svm_tell_pmu(cpu);
}

static void start_from_sipi(struct soft *soft, uint8_t vector)
{
	struct x86_cpu *cpu = x86_cpu(soft->cpu);
	const uint64_t tsc_offset = cpu->tsc_offset;

	reset_cpu(soft->cpu);
	cpu->tsc_offset = tsc_offset;
	cpu->idt.limit = UINT16_MAX;
	x86_load_real_segment(cpu, CS, (uint16_t)(vector << 8));
	svm_tell_pmu(cpu);
	jit_flush_tlb(soft, true);
}

static enum vpmu_mode mode(const struct soft *soft)
{
	return x86_cpu(soft->cpu)->cpl ? VPMU_MODE_USER : VPMU_MODE_KERNEL;
}

static bool nmi_is_due(const struct soft_cpu *cpu)
{
	return x86_lapic(cpu)->nmi_pending && !x86_cpu(cpu)->nmi_blocked &&
	       !x86_cpu(cpu)->svm.gif_clear;
}

/* The PIC is wired to the first vCPU's LINT0. */
static bool has_pic_interrupt(const struct soft_cpu *cpu)
{
	const struct device *pic = x86_apics_of(cpu->soft->machine)->pic;

	if (!pic || cpu->vcpu->index || !lapic_accepts_extint(x86_lapic(cpu)))
		return false;

	g_autoptr(GMutexLocker) locked = soft_lock_devices(cpu->soft);

	return i8259_has_interrupt(pic);
}

static bool has_interrupt(const struct soft_cpu *cpu)
{
	return !x86_cpu(cpu)->svm.gif_clear &&
	       (lapic_has_interrupt(x86_lapic(cpu)) || has_pic_interrupt(cpu));
}

static uint8_t acknowledge(const struct soft_cpu *cpu)
{
	if (!has_pic_interrupt(cpu))
		return lapic_acknowledge(x86_lapic(cpu));

	g_autoptr(GMutexLocker) locked = soft_lock_devices(cpu->soft);

	return i8259_acknowledge(x86_apics_of(cpu->soft->machine)->pic);
}

static bool interrupt_is_due(const struct soft *soft)
{
	return has_interrupt(soft->cpu) && svm_physical_interrupts_enabled(x86_cpu(soft->cpu));
}

/* A CPU may choose whether STI holds an NMI back. Where counters send NMIs, that would be skid. */
static bool shadow_holds_nmi(const struct x86_cpu *cpu, const struct lapic *lapic)
{
	return cpu->shadow == SHADOW_SS ||
	       (cpu->shadow && (lapic->lvt[LVT_PERFORMANCE] & LVT_DELIVERY) != LVT_DELIVERY_NMI);
}

/* The IRET that unblocks an NMI always reaches the scheduler, so a blocked one is not watched for.
 */
static enum soft_interrupt interrupt(const struct soft *soft)
{
	const struct x86_cpu *cpu = x86_cpu(soft->cpu);
	const struct lapic *lapic = x86_lapic(soft->cpu);

	if (lapic->awaits_sipi || lapic->sipi_pending)
		return SOFT_INTERRUPT_READY;
	if (nmi_is_due(soft->cpu))
		return shadow_holds_nmi(cpu, lapic) ? SOFT_INTERRUPT_MASKED : SOFT_INTERRUPT_READY;

	const struct svm *svm = &cpu->svm;
	const bool has_virtual = svm_has_virtual_interrupt(svm) && !svm->gif_clear;

	if (!has_virtual && !has_interrupt(soft->cpu))
		return SOFT_INTERRUPT_NONE;
	return (interrupt_is_due(soft) || (has_virtual && cpu->rflags & X86_EFLAGS_IF)) &&
			       !cpu->shadow ?
		       SOFT_INTERRUPT_READY :
		       SOFT_INTERRUPT_MASKED;
}

static void take_nmi(struct soft *soft)
{
	if (svm_exit_on(x86_cpu(soft->cpu), VMEXIT_NMI))
		return;
	x86_lapic(soft->cpu)->nmi_pending = false;
	x86_cpu(soft->cpu)->nmi_blocked = true;
	x86_deliver(x86_cpu(soft->cpu), (struct x86_event){ .vector = VECTOR_NMI, .is_nmi = true });
}

static void take_interrupt(struct soft *soft)
{
	struct lapic *lapic = x86_lapic(soft->cpu);

	if (lapic->awaits_sipi) {
		soft->cpu->waiting = true;
	} else if (lapic->sipi_pending) {
		lapic->sipi_pending = false;
		start_from_sipi(soft, lapic->sipi_vector);
	} else if (nmi_is_due(soft->cpu)) {
		take_nmi(soft);
	} else if (!interrupt_is_due(soft)) {
		svm_take_virtual_interrupt(x86_cpu(soft->cpu));
	} else if (!svm_exit_on(x86_cpu(soft->cpu), VMEXIT_INTR)) {
		x86_deliver(x86_cpu(soft->cpu),
			    (struct x86_event){ .vector = acknowledge(soft->cpu) });
	}
}

static bool wakes(const struct soft_cpu *cpu)
{
	const struct lapic *lapic = x86_lapic(cpu);

	return lapic->sipi_pending || nmi_is_due(cpu) ||
	       (x86_cpu(cpu)->halted_with_interrupts && has_interrupt(cpu));
}

static void set_pmu_interrupt(struct soft_cpu *cpu, bool raised)
{
	if (raised)
		lapic_raise_pmi(x86_lapic(cpu), !x86_cpu(cpu)->is_amd);
}

static void set_irq(struct soft *soft, uint32_t number, bool level)
{
	x86_apics_set_input(x86_apics_of(soft->machine), number, level);
}

static uint64_t run_timers(struct soft_cpu *cpu, uint64_t now)
{
	const uint64_t due = lapic_run_timer(x86_lapic(cpu), now);

	if (!cpu->soft->machine->config.firmware || cpu->vcpu->index)
		return due;

	g_autoptr(GMutexLocker) locked = soft_lock_devices(cpu->soft);
	const uint64_t legacy_due = x86_pc_run_timers(cpu->soft->machine, now);

	return MIN(due, legacy_due);
}

/* The low bits hold a PCID, which a process may change. They are set, since CR3 may be 0. */
static uint64_t address_space(const struct soft *soft)
{
	return x86_cpu(soft->cpu)->cr3 | GUEST_PAGE_OFFSET;
}

static struct soft_place place(const struct soft *soft)
{
	const struct x86_cpu *cpu = x86_cpu(soft->cpu);

	return (struct soft_place){ address_space(soft), cpu->gprs[RSP], x86_pc(cpu) };
}

static void wake_for_message(void *cpus, uint32_t index)
{
	soft_wake(((struct soft_cpu *)cpus)[index].soft);
}

static void threads_changed(struct soft *first)
{
	struct apic_bus *bus = &x86_apics_of(first->machine)->bus;

	for (uint32_t i = 0; i < first->machine->config.cpus; i++)
		x86_cpu(&first->cpus[i])->soft = first->cpus[i].soft;
	bus->posted = first->is_parallel ? wake_for_message : NULL;
	bus->owner = first->cpus;
}

static void take_posted_interrupts(struct soft *soft)
{
	g_autoptr(GMutexLocker) locked = soft_lock_devices(soft);

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		if (soft->cpus[i].soft == soft)
			lapic_take_posted(x86_lapic(&soft->cpus[i]));
}

const struct soft_isa x86_soft_isa = {
	.core = &x86_jit_core,
	.events = VPMU_EVENT_BIT(VPMU_EVENT_EXCEPTIONS) - 1,
	.pmi_is_edge = true,
	.view_ops = &x86_soft_view_ops,
	.create = create,
	.reset = reset,
	.physical_address = x86_soft_physical_address,
	.address_space = address_space,
	.place = place,
	.tell_paused = x86_soft_tell_paused,
	.transfer_cpu = x86_soft_transfer_cpu,
	.mode = mode,
	.interrupt = interrupt,
	.take_interrupt = take_interrupt,
	.wakes = wakes,
	.set_pmu_interrupt = set_pmu_interrupt,
	.store_precise = x86_store_precise,
	.set_irq = set_irq,
	.run_timers = run_timers,
	.threads_changed = threads_changed,
	.take_posted_interrupts = take_posted_interrupts,
};
