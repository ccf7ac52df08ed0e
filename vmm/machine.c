/* SPDX-License-Identifier: MIT */
#include "vmm/machine.h"

#include <errno.h>

#include "vmm/console.h"

void machine_stop(struct machine *machine, enum stop_reason reason, int status)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->state_lock);

	if (machine->state == RUN_STATE_STOPPED)
		return;

	const bool was_running = machine_should_run(machine);

	machine->stop = (struct machine_stop){ reason, status };
	machine->state = RUN_STATE_STOPPED;
	for (uint32_t i = 0; was_running && i < machine->threads; i++)
		machine->config.engine->kick(&machine->vcpus[i]);
	g_cond_broadcast(&machine->state_changed);
	g_main_context_wakeup(NULL);
}

void machine_fail(struct machine *machine, GError *error)
{
	g_mutex_lock(&machine->state_lock);
	if (machine->error)
		g_error_free(error);
	else
		machine->error = error;
	g_mutex_unlock(&machine->state_lock);
	machine_stop(machine, STOP_ERROR, 0);
}

void machine_triple_fault(struct machine *machine)
{
	machine_notice(machine, "the guest reset itself with a triple fault");
	machine_stop(machine, STOP_RESET, 0);
}

void machine_notice(struct machine *machine, const char *text)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->state_lock);

	if (g_hash_table_add(machine->notices_given, g_strdup(text)))
		g_message("%s", text);
}

bool vcpu_pmu_interrupt(struct vcpu *vcpu)
{
	const char *notice = vpmu_source_notice(vcpu->source);

	if (notice)
		machine_notice(vcpu->machine, notice);
	return vpmu_interrupt(vcpu->pmu);
}

static bool open_pmu(struct vcpu *vcpu, GError **error)
{
	const struct machine_config *config = &vcpu->machine->config;
	struct vpmu_source_config source = config->source;
	struct vpmu_error cause;

	if (!config->pmu)
		return true;
	source.size = sizeof(source);
	source.signal = config->engine->signal;
	vcpu->source = vpmu_source_open(&source, &cause);
	if (!vcpu->source)
		return fail(error, "%s", cause.message);
	vcpu->pmu = vpmu_create(config->pmu, vcpu->source, &cause);
	return vcpu->pmu || fail_usage(error, "%s", cause.message);
}

/* Waits out a pause. False once the machine has stopped. */
static bool park(struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->state_lock);

	machine->parked_threads++;
	g_cond_broadcast(&machine->state_changed);
	while (machine->state == RUN_STATE_PAUSED)
		g_cond_wait(&machine->state_changed, &machine->state_lock);
	if (machine->state == RUN_STATE_STOPPED)
		return false;
	machine->parked_threads--;
	return true;
}

static void wait_until_parked(struct machine *machine)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->state_lock);

	while (machine->parked_threads < machine->threads)
		g_cond_wait(&machine->state_changed, &machine->state_lock);
}

static void *vcpu_thread(void *opaque)
{
	struct vcpu *vcpu = opaque;
	struct machine *machine = vcpu->machine;
	const struct engine *engine = machine->config.engine;
	const uint32_t own_vcpus = engine->one_thread ? machine->config.cpus : 1;
	g_autofree char *name = g_strdup_printf("vcpu%u", vcpu->index);
	GError *error = NULL;

	pthread_setname_np(pthread_self(), name);
	/* A host source measures the thread that opens it. */
	for (uint32_t i = 0; i < own_vcpus && !error; i++)
		open_pmu(vcpu + i, &error);
	if (error)
		machine_fail(machine, error);
	while (park(machine))
		engine->run(vcpu);
	return NULL;
}

static bool take_error(struct machine *machine, GError **error)
{
	if (!machine->error)
		return false;
	g_propagate_error(error, g_steal_pointer(&machine->error));
	return true;
}

static bool start_threads(struct machine *machine, GError **error)
{
	const uint32_t wanted = machine->config.engine->one_thread ? 1 : machine->config.cpus;

	while (machine->threads < wanted) {
		struct vcpu *vcpu = &machine->vcpus[machine->threads];
		const int code = pthread_create(&vcpu->thread, NULL, vcpu_thread, vcpu);

		if (code)
			return fail(error, "cannot start a vCPU thread (%s); lower --cpus",
				    g_strerror(code));
		machine->threads++;
	}
	wait_until_parked(machine);
	return !take_error(machine, error);
}

static void free_device(gpointer opaque)
{
	struct device *device = opaque;

	if (device->ops->destroy)
		device->ops->destroy(device);
	g_free(device);
}

struct machine *machine_new(const struct machine_config *config, GError **error)
{
	struct machine *machine = g_new0(struct machine, 1);

	machine->config = *config;
	machine->devices = g_ptr_array_new_with_free_func(free_device);
	machine->notices_given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_mutex_init(&machine->device_lock);
	g_mutex_init(&machine->state_lock);
	g_cond_init(&machine->state_changed);
	machine->vcpus = g_new0(struct vcpu, config->cpus);
	for (uint32_t i = 0; i < config->cpus; i++)
		machine->vcpus[i] = (struct vcpu){ .machine = machine, .index = i };

	if (!guest_memory_init(&machine->memory, &config->board->memory, config->memory_size,
			       error) ||
	    !start_threads(machine, error) || !config->engine->create(machine, error)) {
		machine_free(machine);
		return NULL;
	}
	machine->console = console_new(machine);
	config->board->create(machine);
	return machine;
}

bool machine_boot(struct machine *machine, const struct boot_files *files, GError **error)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);

	for (guint i = 0; i < machine->devices->len; i++) {
		struct device *device = machine->devices->pdata[i];

		if (device->ops->reset)
			device->ops->reset(device);
	}
	return machine->config.board->load(machine, files, error) &&
	       machine->config.engine->reset(machine, error);
}

static gboolean time_is_up(gpointer machine)
{
	machine_stop(machine, STOP_TIMEOUT, 0);
	return G_SOURCE_CONTINUE;
}

bool machine_run(struct machine *machine, uint32_t timeout_ms, struct machine_stop *stop,
		 GError **error)
{
	const guint timer = timeout_ms ? g_timeout_add(timeout_ms, time_is_up, machine) : 0;

	console_start(machine->console);
	g_mutex_lock(&machine->state_lock);
	if (machine->state == RUN_STATE_PAUSED)
		machine->state = RUN_STATE_RUNNING;
	g_cond_broadcast(&machine->state_changed);
	g_mutex_unlock(&machine->state_lock);

	while (machine->state != RUN_STATE_STOPPED)
		g_main_context_iteration(NULL, TRUE);
	if (timer)
		g_source_remove(timer);
	wait_until_parked(machine);
	*stop = machine->stop;
	console_finish(machine->console,
		       stop->reason == STOP_POWER_OFF || stop->reason == STOP_RESET);
	return !take_error(machine, error);
}

void machine_free(struct machine *machine)
{
	machine_stop(machine, STOP_QUIT, 0);
	for (uint32_t i = 0; i < machine->threads; i++)
		pthread_join(machine->vcpus[i].thread, NULL);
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
