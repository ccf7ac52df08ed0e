/* SPDX-License-Identifier: MIT */
/* Makes and unmakes the soft engine. */
#include "vmm/soft/engine.h"

#include "vmm/soft/measuring.h"
#include "vmm/soft/threads.h"

uint64_t soft_engine_events(const struct machine_config *config)
{
	return config->board->soft->events | (config->models_timing ? SOFT_TIMING_EVENTS : 0);
}

bool soft_engine_can_model_timing(const struct board *board)
{
	return board->soft->physical_address;
}

static uint64_t physical_address(void *opaque, uint64_t address)
{
	const struct soft *soft = opaque;

	return soft->isa->physical_address(soft, address);
}

static struct soft *new_thread(struct machine *machine, struct soft_cpu *cpus)
{
	struct soft *soft = g_malloc0(machine->config.board->soft->core->size);

	soft->machine = machine;
	soft->isa = machine->config.board->soft;
	soft->cpus = soft->cpu = cpus;
	soft->rate.sharers = 1;
	soft->deferred = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_mutex_init(&soft->idle_lock);
	g_mutex_init(&soft->core_lock);
	g_cond_init(&soft->idle_ended);
	return soft;
}

static uint32_t threads_for(const struct machine_config *config)
{
	const uint32_t wanted = config->threads ?: MIN(soft_usable_host_cpus(), SOFT_MAX_THREADS);

	if (config->repeatable || config->skid || !config->board->soft->core->drop_code)
		return 1;
	return MIN(wanted, config->cpus);
}

/* Their cores are made now, since the sandbox forbids that later. */
static bool add_threads(struct soft *first, uint32_t count, GError **error)
{
	struct soft_threads *threads = g_new0(struct soft_threads, 1);
	const uint64_t pages = guest_memory_places(&first->machine->memory) >> GUEST_PAGE_SHIFT;

	threads->page_users = g_malloc0_n(pages, sizeof(*threads->page_users));
	g_mutex_init(&threads->exclusive_lock);
	g_mutex_init(&threads->dma_lock);
	first->threads = threads;
	threads->all[threads->count++] = first;
	while (threads->count < count) {
		struct soft *soft = new_thread(first->machine, first->cpus);

		soft->threads = threads;
		soft->thread = threads->count;
		threads->all[threads->count++] = soft;
		if (!soft->isa->core->create(soft, error))
			return false;
	}
	return true;
}

static bool create(struct machine *machine, GError **error)
{
	struct soft *soft = new_thread(machine, g_new0(struct soft_cpu, machine->config.cpus));
	const uint32_t threads = threads_for(&machine->config);

	machine->engine_data = soft;
	soft->timing = (struct timing){ machine->config.cpus, .physical_address = physical_address,
					.opaque = soft };
	soft->dma_writes = g_array_new(FALSE, FALSE, sizeof(struct dma_write));
	for (uint32_t i = 0; i < machine->config.cpus; i++) {
		soft->cpus[i].soft = soft;
		soft->cpus[i].vcpu = &machine->vcpus[i];
		machine->vcpus[i].engine_data = &soft->cpus[i];
	}
	return soft->isa->core->create(soft, error) &&
	       (threads == 1 || add_threads(soft, threads, error));
}

bool soft_reset(struct machine *machine, GError **error)
{
	struct soft *soft = machine->engine_data;

	for (uint32_t i = 0; i < machine->config.cpus; i++) {
		struct soft_cpu *cpu = &soft->cpus[i];

		cpu->waiting = i != 0;
		cpu->is_spinning = cpu->is_working = cpu->is_modelled = false;
		cpu->pmi_due = cpu->own_time = cpu->last_branch_at = 0;
	}
	timing_reset(&soft->timing);
	soft->model = NULL;
	soft->clock_is_modelled = false;
	soft->cpu = soft->cpus;
	soft->rate = (struct clock_rate){ .sharers = 1 };
	soft->turn_ends = 0;
	soft->polling = (struct polling){ 0 };
	soft_restart_clock(soft);
	soft->isa->core->reset(soft);
	for (uint32_t i = 1; soft->threads && i < soft->threads->count; i++)
		soft->isa->core->reset(soft->threads->all[i]);
	if (soft->threads)
		soft->threads->modelled_at = 0;
	soft->isa->reset(soft);
	return true;
}

static bool rom_remapped(struct machine *machine, enum guest_rom rom, GError **error)
{
	struct soft *soft = soft_of_this_thread(machine);

	soft->isa->core->rom_remapped(soft, rom);
	if (soft->threads)
		soft_defer_request(soft, REQUEST_REMAP_ROM, rom);
	return true;
}

/* A core marks each page as it lets its TLB write there. Other threads start with an empty one. */
static bool collect_writes(struct machine *machine, GError **error)
{
	struct soft *soft = machine->engine_data;

	soft->isa->core->protect_ram(soft);
	return true;
}

static bool track_writes(struct machine *machine, bool on, GError **error)
{
	return collect_writes(machine, error);
}

static uint32_t running_vcpu(const struct machine *machine)
{
	return soft_of_this_thread(machine)->cpu->vcpu->index;
}

static uint64_t now(const struct machine *machine)
{
	return soft_now(soft_of_this_thread(machine));
}

static void clock_polled(struct machine *machine)
{
	soft_clock_polled(soft_of_this_thread(machine));
}

static const struct view_ops *view_ops(const struct board *board)
{
	return board->soft->view_ops;
}

static void free_threads(struct soft_threads *threads)
{
	for (uint32_t i = 1; i < threads->count; i++) {
		struct soft *soft = threads->all[i];

		soft->isa->core->destroy(soft);
		g_array_unref(soft->deferred);
		g_free(soft);
	}
	g_free((void *)threads->page_users);
	g_free(threads);
}

static void destroy(struct machine *machine)
{
	struct soft *soft = machine->engine_data;

	soft->isa->core->destroy(soft);
	g_clear_pointer(&soft->threads, free_threads);
	g_array_unref(soft->deferred);
	for (uint32_t i = 0; i < machine->config.cpus; i++)
		g_free(soft->cpus[i].arch);
	timing_reset(&soft->timing);
	soft_engine_stop_tracing(machine);
	g_clear_pointer(&soft->measuring, measuring_free);
	g_array_unref(soft->dma_writes);
	g_free(soft->arch);
	g_free(soft->cpus);
	g_free(soft);
}

const struct engine soft_engine = {
	.name = "soft",
	.emulates = true,
	.one_thread = true,
	.create = create,
	.reset = soft_reset,
	.transfer = soft_transfer,
	.dma_written = soft_dma_written,
	.rom_remapped = rom_remapped,
	.track_writes = track_writes,
	.collect_writes = collect_writes,
	.run = soft_run,
	.kick = soft_kick,
	.set_irq = soft_set_irq,
	.date = soft_date,
	.running_vcpu = running_vcpu,
	.now = now,
	.clock_polled = clock_polled,
	.view_ops = view_ops,
	.destroy = destroy,
};
