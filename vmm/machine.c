/* SPDX-License-Identifier: MIT */
#include "vmm/machine.h"

#include <string.h>

#include "vmm/console.h"
#include "vmm/run_state.h"

/* Each source limits its own, but a guest may have hundreds of vCPUs. */
#define MAX_NOTICES_ALIKE 16

void machine_triple_fault(struct machine *machine)
{
	machine_notice(machine, "the guest reset itself with a triple fault");
	machine_stop(machine, STOP_RESET, 0);
}

/* Notices are alike if they differ only from their first number on. */
static uint32_t count_alike(GHashTable *notices, const char *text)
{
	const size_t length = strcspn(text, "0123456789");
	GHashTableIter each;
	uint32_t count = 0;

	g_hash_table_iter_init(&each, notices);
	for (gpointer other; g_hash_table_iter_next(&each, &other, NULL);)
		count += strncmp(other, text, length) == 0;
	return count;
}

void machine_notice(struct machine *machine, const char *text)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->state_lock);
	const uint32_t alike = count_alike(machine->notices_given, text);

	if (alike <= MAX_NOTICES_ALIKE && g_hash_table_add(machine->notices_given, g_strdup(text)))
		g_message("%s%s", text,
			  alike == MAX_NOTICES_ALIKE ? " (no more such notices follow)" : "");
}

void vcpu_pass_notice_on(struct vcpu *vcpu, struct vpmu_source *source)
{
	for (const char *notice; (notice = vpmu_source_notice(source));)
		machine_notice(vcpu->machine, notice);
}

bool vcpu_pmu_interrupt(struct vcpu *vcpu)
{
	vcpu_pass_notice_on(vcpu, vcpu->source);
	return vpmu_interrupt(vcpu->pmu);
}

/* On the vCPU's thread, since a host source measures the thread that opens it. */
static void open_pmu(struct vcpu *vcpu, void *opaque)
{
	const struct machine_config *config = &vcpu->machine->config;
	struct vpmu_source_config source = config->source;
	struct vpmu_error cause;
	GError **error = opaque;

	if (!config->pmu || *error)
		return;
	source.size = sizeof(source);
	source.flags |= VPMU_SOURCE_FLAG_OPEN_LATE;
	source.signal = config->engine->signal;
	vcpu->source = vpmu_source_open(&source, &cause);
	vcpu->pmu = vcpu->source ? vpmu_create(config->pmu, vcpu->source, &cause) : NULL;
	if (!vcpu->pmu)
		g_set_error_literal(error, VMM_ERROR,
				    vcpu->source ? VMM_ERROR_USAGE : VMM_ERROR_FAILED,
				    cause.message);
}

static bool open_pmus(struct machine *machine, GError **error)
{
	GError *first = NULL;

	machine_on_vcpus(machine, open_pmu, (void *)&first);
	if (first)
		g_propagate_error(error, first);
	return !first;
}

/* On failure the old PMU stays, and refuses the state. */
static void replace_pmu(struct vcpu *vcpu, void *spec)
{
	struct vpmu *pmu = vpmu_create(spec, vcpu->source, NULL);

	if (pmu) {
		vpmu_destroy(vcpu->pmu);
		vcpu->pmu = pmu;
	}
}

void machine_adopt_pmu(struct machine *machine, const char *spec)
{
	const struct machine_config *config = &machine->config;

	if (!spec || !config->pmu || !config->replaceable_pmu)
		return;
	for (const char *const *model = config->board->pmu_models; *model; model++)
		if (g_str_has_prefix(spec, *model) &&
		    g_str_has_prefix(spec, config->replaceable_pmu))
			machine_on_vcpus(machine, replace_pmu, (void *)spec);
}

static void free_device(gpointer opaque)
{
	struct device *device = opaque;

	if (device->ops->destroy)
		device->ops->destroy(device);
	g_free(device);
}

/* The engine sizes its tables by them, before the board places them. */
static bool note_roms(struct machine *machine)
{
	const struct firmware *firmware = machine->config.firmware;
	struct memory_region *roms = machine->memory.roms;

	if (firmware) {
		roms[ROM_CODE] =
			(struct memory_region){ 0, firmware->code.size, firmware->code.data };
		roms[ROM_VARIABLES] = (struct memory_region){ 0, firmware->variables.size,
							      firmware->variables.data };
	}
	return true;
}

struct machine *machine_new(const struct machine_config *config, GError **error)
{
	struct machine *machine = g_new0(struct machine, 1);

	machine->config = *config;
	machine->devices = g_ptr_array_new_with_free_func(free_device);
	machine->notices_given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_mutex_init(&machine->device_lock);
	g_mutex_init(&machine->state_lock);
	g_cond_init(&machine->threads_changed);
	machine->vcpus = g_new0(struct vcpu, config->cpus);
	for (uint32_t i = 0; i < config->cpus; i++)
		machine->vcpus[i] = (struct vcpu){ .machine = machine, .index = i };

	if (!guest_memory_init(&machine->memory, &config->board->memory, config->memory_size,
			       error) ||
	    !note_roms(machine) || !machine_start_threads(machine, error) ||
	    !open_pmus(machine, error) || !config->engine->create(machine, error)) {
		machine_free(machine);
		return NULL;
	}
	machine->console = console_new(machine);
	if (!config->board->create(machine, error)) {
		machine_free(machine);
		return NULL;
	}
	machine->devices_running = true;
	machine_pause(machine);
	if (machine_take_error(machine, error))
		g_clear_pointer(&machine, machine_free);
	return machine;
}

void machine_free(struct machine *machine)
{
	machine_end_threads(machine);
	g_ptr_array_unref(machine->devices);
	g_clear_pointer(&machine->console, console_free);
	if (machine->engine_data)
		machine->config.engine->destroy(machine);
	for (uint32_t i = 0; i < machine->config.cpus; i++) {
		g_clear_pointer(&machine->vcpus[i].pmu, vpmu_destroy);
		g_clear_pointer(&machine->vcpus[i].source, vpmu_source_close);
	}
	guest_memory_clear(&machine->memory);
	g_hash_table_unref(machine->notices_given);
	g_clear_error(&machine->error);
	g_free(machine->board_data);
	g_free(machine->vcpus);
	g_free(machine);
}
