/* SPDX-License-Identifier: MIT */
/* Resets, saves and loads everything of a paused machine but its RAM. */
#include "vmm/dirty_log.h"

#define MAX_PMU_STATE (64 * KIB)

static void reset_pmu(struct vcpu *vcpu, void *unused)
{
	if (vcpu->pmu)
		vpmu_reset(vcpu->pmu);
}

static void reset_devices(struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	for (guint i = 0; i < machine->devices->len; i++) {
		struct device *device = machine->devices->pdata[i];

		if (device->ops->reset)
			device->ops->reset(device);
	}
}

bool machine_boot(struct machine *machine, const struct boot_files *files, GError **error)
{
	reset_devices(machine);
	machine_on_vcpus(machine, reset_pmu, NULL);
	machine->powered_off = false;
	dirty_log_mark(&machine->memory, machine->memory.host, machine->memory.size);
	return machine->config.board->load(machine, files, error) &&
	       machine->config.engine->reset(machine, error);
}

static void transfer_pmu(void *opaque, struct state_stream *stream)
{
	struct vpmu *pmu = ((struct vcpu *)opaque)->pmu;
	g_autofree uint8_t *saved = g_malloc(MAX_PMU_STATE);
	uint32_t size = stream->loading ? 0 : (uint32_t)vpmu_save(pmu, saved, MAX_PMU_STATE);

	state_field(stream, size);
	if (!state_require(stream, size <= MAX_PMU_STATE, "an oversized PMU state"))
		return;
	state_bytes(stream, saved, size);
	if (stream->loading)
		state_require(stream, vpmu_restore(pmu, saved, size, NULL), "another PMU");
}

static void transfer_vcpu(struct vcpu *vcpu, void *stream)
{
	if (vcpu->pmu)
		state_numbered_section(stream, "pmu", vcpu->index, 1, transfer_pmu, vcpu);
}

static void transfer_device(void *opaque, struct state_stream *stream)
{
	struct device *device = opaque;

	device->ops->transfer(device, stream);
}

static bool is_transferred(const struct device *device, struct state_stream *stream)
{
	return device->ops->transfer &&
	       (!device->is_optional || !stream->loading ||
		state_has_numbered_section(stream, device->ops->section, device->instance));
}

static void transfer_devices(void *opaque, struct state_stream *stream)
{
	struct machine *machine = opaque;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);
	uint32_t count = 0;

	for (guint i = 0; !stream->loading && i < machine->devices->len; i++)
		count += is_transferred(machine->devices->pdata[i], stream);
	state_field(stream, count);
	for (guint i = 0; i < machine->devices->len; i++) {
		struct device *device = machine->devices->pdata[i];

		if (!is_transferred(device, stream))
			continue;
		count--;
		state_require(stream,
			      !stream->loading ||
				      state_has_numbered_section(stream, device->ops->section,
								 device->instance),
			      "other devices");
		state_numbered_section(stream, device->ops->section, device->instance,
				       device->ops->section_version, transfer_device, device);
	}
	state_require(stream, count == 0, "other devices");
}

static void tell_devices_restored(struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	for (guint i = 0; i < machine->devices->len; i++) {
		struct device *device = machine->devices->pdata[i];

		if (device->ops->restored)
			device->ops->restored(device);
	}
}

void machine_transfer_vcpus(struct machine *machine, struct state_stream *stream)
{
	machine->config.engine->transfer(machine, stream);
	machine_on_vcpus(machine, transfer_vcpu, stream);
}

void machine_transfer(struct machine *machine, struct state_stream *stream)
{
	if (stream->loading)
		reset_devices(machine);
	state_section(stream, "devices", 1, transfer_devices, machine);
	machine_transfer_vcpus(machine, stream);
	state_require_end(stream);
	if (stream->loading && !stream->problem)
		tell_devices_restored(machine);
}
