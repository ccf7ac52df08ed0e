/* SPDX-License-Identifier: MIT */
/* An x86 VM's state in KVM. KVM's structures are its stable ABI, so they are saved as they are. */
#include <sys/ioctl.h>

#include "arch/x86/kvm/kvm.h"

#define MAX_MSRS 1024

#define TRANSFER(stream, fd, NAME, initial) \
	kvm_transfer_struct(stream, fd, KVM_GET_##NAME, KVM_SET_##NAME, &(initial), sizeof(initial))

static bool access_msr(const struct kvm_cpu *cpu, unsigned long request,
		       struct kvm_msr_entry *entry)
{
	g_autofree struct kvm_msrs *msrs = g_malloc0(sizeof(*msrs) + sizeof(*entry));

	msrs->nmsrs = 1;
	msrs->entries[0] = *entry;

	const bool done = ioctl(cpu->fd, request, msrs) == 1;

	*entry = msrs->entries[0];
	return done;
}

/* KVM lists MSRs that this vCPU lacks, so they go one by one. */
static void transfer_msrs(void *opaque, struct state_stream *stream)
{
	const struct kvm_cpu *cpu = opaque;
	g_autofree struct kvm_msr_list *list =
		g_malloc0(sizeof(*list) + MAX_MSRS * sizeof(list->indices[0]));
	struct kvm_msr_entry entry;

	while (stream->loading && stream->position < stream->bytes->len) {
		state_field(stream, entry);
		access_msr(cpu, KVM_SET_MSRS, &entry);
	}
	list->nmsrs = MAX_MSRS;
	if (stream->loading ||
	    !state_require(stream, ioctl(cpu->vm->system_fd, KVM_GET_MSR_INDEX_LIST, list) >= 0,
			   "MSRs that KVM will not list"))
		return;
	for (uint32_t i = 0; i < list->nmsrs; i++) {
		entry = (struct kvm_msr_entry){ .index = list->indices[i] };
		if (access_msr(cpu, KVM_GET_MSRS, &entry))
			state_field(stream, entry);
	}
}

/* The order matters on loading: the TSC deadline needs its APIC, and that needs its base. */
void x86_kvm_transfer_cpu(struct kvm_cpu *cpu, struct state_stream *stream)
{
	state_flag(stream, &x86_kvm_cpu(cpu)->catch.suspended);
	TRANSFER(stream, cpu->fd, SREGS, (struct kvm_sregs){ 0 });
	TRANSFER(stream, cpu->fd, REGS, (struct kvm_regs){ 0 });
	TRANSFER(stream, cpu->fd, XCRS, (struct kvm_xcrs){ 0 });
	TRANSFER(stream, cpu->fd, XSAVE, (struct kvm_xsave){ 0 });
	TRANSFER(stream, cpu->fd, LAPIC, (struct kvm_lapic_state){ 0 });
	state_section(stream, transfer_msrs, cpu);
	TRANSFER(stream, cpu->fd, MP_STATE, (struct kvm_mp_state){ 0 });
	TRANSFER(stream, cpu->fd, VCPU_EVENTS, (struct kvm_vcpu_events){ 0 });
	TRANSFER(stream, cpu->fd, DEBUGREGS, (struct kvm_debugregs){ 0 });
}

void x86_kvm_transfer_vm(struct kvm_vm *vm, struct state_stream *stream)
{
	struct kvm_clock_data clock = { 0 };

	TRANSFER(stream, vm->fd, IRQCHIP, (struct kvm_irqchip){ .chip_id = KVM_IRQCHIP_IOAPIC });
	/* Only the count is kept: with the host's real time beside it, KVM would add the time away.
	 */
	if (!stream->loading)
		ioctl(vm->fd, KVM_GET_CLOCK, &clock);
	state_field(stream, clock.clock);
	if (stream->loading)
		ioctl(vm->fd, KVM_SET_CLOCK, &clock);
}
