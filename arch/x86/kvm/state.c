/* SPDX-License-Identifier: MIT */
/* An x86 VM's state in KVM. KVM's structures are its stable ABI, so each is a section as it is. */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "arch/x86/kvm/kvm.h"

/* KVM's own default: it takes rates within 250 parts in a million for the same. */
#define TSC_TOLERANCE_DIVISOR 4000

#define NS_PER_MS      1000000
#define MAX_SAVED_MSRS 4096

/* KVM wants it in one order and gives it in another, and the format has a third. */
struct cpu_state {
	bool catch_suspended;
	struct kvm_sregs sregs;
	struct kvm_regs regs;
	struct kvm_xcrs xcrs;
	uint32_t xsave[sizeof(struct kvm_xsave) / sizeof(uint32_t)];
	struct kvm_lapic_state lapic;
	GArray *msrs; /* of struct kvm_msr_entry */
	struct kvm_mp_state mp_state;
	struct kvm_vcpu_events events;
	struct kvm_debugregs debugregs;
	/* A snapshot of version 1 has neither of these, so they may be 0 and empty. */
	uint32_t tsc_khz;
	struct cpuid_table cpuid;
};

static uint32_t tsc_khz_of(const struct kvm_cpu *cpu)
{
	const int khz = ioctl(cpu->fd, KVM_GET_TSC_KHZ, 0UL);

	return khz > 0 ? (uint32_t)khz : 0;
}

/*
 * Two of these reads change registers, so they come first: MP_STATE takes a pending INIT or SIPI,
 * and VCPU_EVENTS moves a pending exception's payload into CR2 or DR6.
 */
static void get_state(const struct kvm_cpu *cpu, struct cpu_state *state,
		      struct state_stream *stream)
{
	kvm_state_call(stream, cpu->fd, KVM_GET_MP_STATE, &state->mp_state);
	kvm_state_call(stream, cpu->fd, KVM_GET_VCPU_EVENTS, &state->events);
	kvm_state_call(stream, cpu->fd, KVM_GET_SREGS, &state->sregs);
	kvm_state_call(stream, cpu->fd, KVM_GET_REGS, &state->regs);
	kvm_state_call(stream, cpu->fd, KVM_GET_XCRS, &state->xcrs);
	kvm_state_call(stream, cpu->fd, KVM_GET_XSAVE, state->xsave);
	kvm_state_call(stream, cpu->fd, KVM_GET_LAPIC, &state->lapic);
	kvm_state_call(stream, cpu->fd, KVM_GET_DEBUGREGS, &state->debugregs);
	x86_kvm_get_msrs(cpu, state->msrs, stream);
	state->catch_suspended = x86_kvm_cpu(cpu)->catch.suspended;
	state->tsc_khz = tsc_khz_of(cpu);
	state->cpuid = x86_kvm_cpu(cpu)->cpuid;
}

static void set_tsc_rate(const struct kvm_cpu *cpu, uint32_t khz, struct state_stream *stream)
{
	const uint32_t present = tsc_khz_of(cpu);

	if (!khz || llabs((int64_t)khz - present) <= present / TSC_TOLERANCE_DIVISOR)
		return;
	if (kvm_check_extension(cpu->vm, KVM_CAP_TSC_CONTROL) > 0) {
		kvm_state_call(stream, cpu->fd, KVM_SET_TSC_KHZ, (uintptr_t)khz);
		return;
	}

	/* A guest that keeps time by kvmclock does not mind, so this is no reason to refuse. */
	g_autofree char *text = g_strdup_printf(
		"the guest's TSC was saved at %u kHz, and this host cannot scale its own %u kHz, so a guest clock that counts on it will drift; use kvmclock in the guest",
		khz, present);

	machine_notice(cpu->vm->machine, text);
}

/* CPUID decides which values are valid. The TSC deadline needs its APIC, and that needs its base.
 */
static void set_state(const struct kvm_cpu *cpu, const struct cpu_state *state,
		      struct state_stream *stream)
{
	x86_kvm_cpu(cpu)->catch.suspended = state->catch_suspended;
	if (!cpu->vm->resetting) {
		x86_kvm_restore_cpuid(cpu, &state->cpuid, stream);
		if (!stream->problem)
			set_tsc_rate(cpu, state->tsc_khz, stream);
	}
	kvm_state_call(stream, cpu->fd, KVM_SET_SREGS, &state->sregs);
	kvm_state_call(stream, cpu->fd, KVM_SET_REGS, &state->regs);
	/* A host without XSAVE gives an empty list, and refuses even that. */
	if (state->xcrs.nr_xcrs)
		kvm_state_call(stream, cpu->fd, KVM_SET_XCRS, &state->xcrs);
	kvm_state_call(stream, cpu->fd, KVM_SET_XSAVE, state->xsave);
	kvm_state_call(stream, cpu->fd, KVM_SET_LAPIC, &state->lapic);
	x86_kvm_set_msrs(cpu, state->msrs, stream);
	kvm_state_call(stream, cpu->fd, KVM_SET_MP_STATE, &state->mp_state);
	kvm_state_call(stream, cpu->fd, KVM_SET_VCPU_EVENTS, &state->events);
	kvm_state_call(stream, cpu->fd, KVM_SET_DEBUGREGS, &state->debugregs);
}

struct abi_structure {
	void *data;
	size_t size;
};

static void transfer_abi_bytes(void *opaque, struct state_stream *stream)
{
	const struct abi_structure *structure = opaque;

	state_bytes(stream, structure->data, structure->size);
}

#define transfer_abi(stream, name, structure)              \
	state_section(stream, name, 1, transfer_abi_bytes, \
		      &(struct abi_structure){ &(structure), sizeof(structure) })

static void transfer_msrs(void *opaque, struct state_stream *stream)
{
	GArray *msrs = opaque;
	uint32_t count = msrs->len;

	state_field(stream, count);
	if (state_require(stream, count <= MAX_SAVED_MSRS, "too many MSRs"))
		g_array_set_size(msrs, count);
	for (guint i = 0; i < msrs->len; i++) {
		struct kvm_msr_entry *msr = &g_array_index(msrs, struct kvm_msr_entry, i);

		state_field(stream, msr->index);
		state_field(stream, msr->data);
	}
}

static void transfer_cpuid(void *opaque, struct state_stream *stream)
{
	struct cpuid_table *table = opaque;

	state_field(stream, table->count);
	if (!state_require(stream, table->count <= CPUID_TABLE_SIZE, "too many CPUID leaves"))
		return;
	for (uint32_t i = 0; i < table->count; i++) {
		state_field(stream, table->entries[i].leaf);
		state_field(stream, table->entries[i].subleaf);
		state_field(stream, table->entries[i].flags);
		state_field(stream, table->entries[i].regs);
	}
}

static void transfer_cpu_fields(void *opaque, struct state_stream *stream)
{
	struct cpu_state *state = opaque;

	state_flag(stream, &state->catch_suspended);
	state_field(stream, state->tsc_khz);
}

void x86_kvm_transfer_cpu(struct kvm_cpu *cpu, struct state_stream *stream)
{
	g_autoptr(GArray) msrs = g_array_new(FALSE, TRUE, sizeof(struct kvm_msr_entry));
	g_autofree struct cpu_state *state = g_new0(struct cpu_state, 1);

	state->msrs = msrs;
	if (!stream->loading)
		get_state(cpu, state, stream);
	state_section(stream, "x86", 1, transfer_cpu_fields, state);
	transfer_abi(stream, "kvm_sregs", state->sregs);
	transfer_abi(stream, "kvm_regs", state->regs);
	transfer_abi(stream, "kvm_xcrs", state->xcrs);
	transfer_abi(stream, "kvm_xsave", state->xsave);
	transfer_abi(stream, "kvm_lapic_state", state->lapic);
	transfer_abi(stream, "kvm_mp_state", state->mp_state);
	transfer_abi(stream, "kvm_vcpu_events", state->events);
	transfer_abi(stream, "kvm_debugregs", state->debugregs);
	state_section(stream, "msrs", 1, transfer_msrs, msrs);
	state_section(stream, "cpuid", 1, transfer_cpuid, &state->cpuid);
	if (stream->loading && !stream->problem)
		set_state(cpu, state, stream);
}

/* For a guest that keeps time by the TSC. Before Linux 5.16 this fails, and its date stays behind.
 */
static void advance_tscs(const struct kvm_vm *vm, uint64_t nanoseconds)
{
	for (uint32_t i = 0; i < vm->machine->config.cpus; i++) {
		const struct kvm_cpu *cpu = vm->machine->vcpus[i].engine_data;
		uint64_t offset = 0;
		const struct kvm_device_attr attribute = { .group = KVM_VCPU_TSC_CTRL,
							   .attr = KVM_VCPU_TSC_OFFSET,
							   .addr = (uintptr_t)&offset };

		if (ioctl(cpu->fd, KVM_GET_DEVICE_ATTR, &attribute) != 0)
			return;
		offset += nanoseconds / NS_PER_MS * tsc_khz_of(cpu);
		ioctl(cpu->fd, KVM_SET_DEVICE_ATTR, &attribute);
	}
}

struct saved_clock {
	uint64_t guest_time, date; /* in nanoseconds */
};

static void transfer_clock(void *opaque, struct state_stream *stream)
{
	struct saved_clock *clock = opaque;

	state_field(stream, clock->guest_time);
	state_field(stream, clock->date);
}

static void transfer_pics_and_pit(const struct kvm_vm *vm, struct state_stream *stream)
{
	struct kvm_irqchip master = { .chip_id = KVM_IRQCHIP_PIC_MASTER };
	struct kvm_irqchip slave = { .chip_id = KVM_IRQCHIP_PIC_SLAVE };
	struct kvm_pit_state2 pit = { 0 };

	if (!stream->loading) {
		kvm_state_call(stream, vm->fd, KVM_GET_IRQCHIP, &master);
		kvm_state_call(stream, vm->fd, KVM_GET_IRQCHIP, &slave);
		kvm_state_call(stream, vm->fd, KVM_GET_PIT2, &pit);
	}
	transfer_abi(stream, "kvm_pic_master", master.chip.pic);
	transfer_abi(stream, "kvm_pic_slave", slave.chip.pic);
	transfer_abi(stream, "kvm_pit_state2", pit);
	if (stream->loading) {
		kvm_state_call(stream, vm->fd, KVM_SET_IRQCHIP, &master);
		kvm_state_call(stream, vm->fd, KVM_SET_IRQCHIP, &slave);
		kvm_state_call(stream, vm->fd, KVM_SET_PIT2, &pit);
	}
}

void x86_kvm_transfer_vm(struct kvm_vm *vm, struct state_stream *stream)
{
	struct kvm_irqchip ioapic = { .chip_id = KVM_IRQCHIP_IOAPIC };
	struct kvm_clock_data clock = { 0 };
	const uint64_t now = (uint64_t)g_get_real_time() * 1000;

	if (!stream->loading) {
		kvm_state_call(stream, vm->fd, KVM_GET_IRQCHIP, &ioapic);
		kvm_state_call(stream, vm->fd, KVM_GET_CLOCK, &clock);
	}

	struct saved_clock saved = { clock.clock, now };

	transfer_abi(stream, "kvm_irqchip", ioapic);
	state_section(stream, "kvmclock", 1, transfer_clock, &saved);
	clock.clock = saved.guest_time;
	/* The guest's date stays the host's. A date of 0 is unknown. */
	if (saved.date && saved.date < now && !vm->resetting) {
		clock.clock += now - saved.date;
		advance_tscs(vm, now - saved.date);
	}
	if (stream->loading) {
		kvm_state_call(stream, vm->fd, KVM_SET_IRQCHIP, &ioapic);
		kvm_state_call(stream, vm->fd, KVM_SET_CLOCK, &clock);
	}
	if (vm->machine->config.firmware)
		transfer_pics_and_pit(vm, stream);
}

/*
 * The guest's watchdogs must not take a pause for a hang. It is told as it goes on, which also
 * covers a restore. KVM answers EINVAL if the guest does not use kvmclock.
 */
void x86_kvm_set_running(struct kvm_cpu *cpu, bool running)
{
	if (running && ioctl(cpu->fd, KVM_KVMCLOCK_CTRL, 0UL) < 0 && errno != EINVAL)
		machine_notice(
			cpu->vm->machine,
			"KVM cannot tell the guest that it was paused, so its watchdogs may report a hang");
	rdpmc_set_running(cpu, running);
}
