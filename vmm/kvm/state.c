/* SPDX-License-Identifier: MIT */
/* Saves and loads what KVM holds of a VM, and keeps its first state for reboots. */
#include <sys/ioctl.h>

#include "vmm/kvm/kvm.h"

void kvm_transfer_struct(struct state_stream *stream, int fd, unsigned long get, unsigned long set,
			 void *data, size_t size)
{
	state_require(stream, stream->loading || ioctl(fd, get, data) >= 0,
		      "state that KVM will not give");
	state_bytes(stream, data, size);
	if (stream->loading && !stream->problem)
		state_require(stream, ioctl(fd, set, data) >= 0,
			      "state that this host's KVM refuses");
}

static void transfer_cpu(void *opaque, struct state_stream *stream)
{
	struct kvm_cpu *cpu = opaque;

	state_flag(stream, &cpu->pacer.holding);
	cpu->vm->machine->config.board->kvm->transfer_cpu(cpu, stream);
}

void kvm_transfer(struct machine *machine, struct state_stream *stream)
{
	for (uint32_t i = 0; i < machine->config.cpus; i++)
		state_section(stream, transfer_cpu, machine->vcpus[i].engine_data);
	machine->config.board->kvm->transfer_vm(machine->engine_data, stream);
}

bool kvm_return_to_power_on(struct kvm_vm *vm, GError **error)
{
	struct state_stream stream = { .loading = vm->power_on_state != NULL };

	if (!vm->machine->boot_files)
		return true;
	stream.bytes = vm->power_on_state = vm->power_on_state ?: g_byte_array_new();
	kvm_transfer(vm->machine, &stream);
	return !stream.problem || fail(error, "cannot reset the VM, because of %s", stream.problem);
}
