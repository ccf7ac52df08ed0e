/* SPDX-License-Identifier: MIT */
/*
 * What a source tells a destination first: the machine's configuration, its devices, and its vCPUs
 * with their PMUs as they are now. The destination loads those on trial, so that it refuses
 * whatever it would refuse at the end while the guest still runs.
 */
#include "vmm/attach.h"
#include "vmm/migration/internal.h"
#include "vmm/snapshot.h"

/* Such as "uart16550.0 virtio-pci.1". */
static char *list_devices(const struct machine *machine)
{
	GString *list = g_string_new(NULL);

	for (guint i = 0; i < machine->devices->len; i++) {
		const struct device *device = machine->devices->pdata[i];

		if (device->ops->transfer)
			g_string_append_printf(list, "%s%s.%u", list->len ? " " : "",
					       device->ops->section, device->instance);
	}
	return g_string_free(list, FALSE);
}

static void transfer_device_list(void *machine, struct state_stream *stream)
{
	g_autofree char *own = list_devices(machine);
	g_autofree char *offered = g_strdup(own);

	state_string(stream, &offered);
	if (g_strcmp0(own, offered) != 0)
		state_fail(stream, "other devices (the source has %s, and the destination %s)",
			   offered ?: "none", own);
}

static void transfer_configuration(void *machine, struct state_stream *stream)
{
	snapshot_transfer_configuration(machine, stream);
}

static void transfer_vcpus(void *machine, struct state_stream *stream)
{
	machine_transfer_vcpus(machine, stream);
}

static void transfer_offer(struct machine *machine, struct state_stream *stream)
{
	state_section(stream, "configuration", 1, transfer_configuration, machine);
	state_section(stream, "device-list", 1, transfer_device_list, machine);
	state_section(stream, "vcpus", 1, transfer_vcpus, machine);
	state_require_end(stream);
}

GByteArray *migration_make_offer(struct machine *machine, GError **error)
{
	g_autoptr(GByteArray) offer = g_byte_array_new();
	struct state_stream stream = { .bytes = offer };

	state_require(&stream, !attachments_first(machine, ATTACH_VIRTIOFSD),
		      "a virtiofs <filesystem>, whose open files only its virtiofsd knows");
	transfer_offer(machine, &stream);
	if (!stream.problem)
		return g_steal_pointer(&offer);
	(void)fail(error, "cannot migrate this VM, because of %s", stream.problem);
	return NULL;
}

bool migration_check_offer(struct machine *machine, GByteArray *offer, GError **error)
{
	struct state_stream stream = { .bytes = offer, .loading = true };

	transfer_offer(machine, &stream);
	return !stream.problem ||
	       fail(error,
		    "the VM does not fit the destination, because of %s; start that with the source's options and devices, on a host like the source's",
		    stream.problem);
}
