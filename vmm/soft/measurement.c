/* SPDX-License-Identifier: MIT */
/* Decides whose work each flush of counts was, and adds up the command's. */
#include "vmm/soft/engine.h"
#include "vmm/soft/measuring.h"

/* Linux's kernel stacks have this size, and are aligned to it. */
#define KERNEL_STACK_SIZE (16 * KIB)

bool measurement_is_possible(const struct board *board)
{
	return board->soft && board->soft->address_space;
}

uint64_t measurement_modelled_events(void)
{
	return SOFT_MODELLED_EVENTS;
}

uint64_t measurement_events(const struct machine_config *config)
{
	const uint64_t events = soft_engine_events(config);

	return config->models_timing ? events : events & ~SOFT_MODELLED_EVENTS;
}

void measurement_attach(struct machine *machine, struct measurement *measurement)
{
	struct soft *soft = machine->engine_data;

	measurement_clear(measurement);
	measurement->regions = g_array_new(FALSE, TRUE, sizeof(struct measured_region));
	soft->measuring = g_malloc0(sizeof(*soft->measuring) +
				    machine->config.cpus * sizeof(struct measured_cpu));
	soft->measuring->measurement = measurement;
	soft->measuring->region_places =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void measurement_clear(struct measurement *measurement)
{
	g_clear_pointer(&measurement->regions, g_array_unref);
	g_clear_pointer(&measurement->misuse, g_free);
}

void measuring_free(struct measuring *measuring)
{
	g_hash_table_unref(measuring->region_places);
	g_free(measuring);
}

static void add_events(uint64_t *sums, const uint64_t *counts, uint64_t events)
{
	for (; events; events &= events - 1)
		sums[__builtin_ctzll(events)] += counts[__builtin_ctzll(events)];
}

void measuring_add(struct soft *soft, const uint64_t *counts)
{
	const struct measuring *measuring = soft->measuring;
	struct measurement *measurement = measuring->measurement;

	if (!measuring->runs_command)
		return;
	atomic_fetch_add_explicit(&measurement->progress, counts[VPMU_EVENT_INSTRUCTIONS],
				  memory_order_relaxed);
	if (measuring->is_counting)
		add_events(measurement->totals.of[soft->mode], counts, measurement->events);
	for (uint32_t i = 0; i < measuring->open_count; i++) {
		struct measured_region *region = &g_array_index(
			measurement->regions, struct measured_region, measuring->open_regions[i]);

		add_events(region->counts.of[soft->mode], counts, measurement->events);
	}
}

static bool runs_command(struct soft *soft)
{
	struct measuring *measuring = soft->measuring;
	struct measured_cpu *cpu = &measuring->cpus[soft->cpu->vcpu->index];
	const uint64_t space = soft->isa->address_space(soft);

	if (!measuring->has_started || measuring->measurement->is_complete ||
	    space == measuring->init)
		return false;
	if (soft->mode != VPMU_MODE_USER)
		return !cpu->runs_kernel_thread;
	if (space == measuring->launcher)
		return false;
	/* The command has replaced the launcher, whose page tables another process may get. */
	measuring->launcher = 0;
	measuring->has_run_in_user_mode[cpu->task] = true;
	cpu->runs_kernel_thread = false;
	return true;
}

void measuring_choose(struct soft *soft)
{
	struct measuring *measuring = soft->measuring;
	const struct measurement *measurement = measuring->measurement;

	if (measuring->regions_have_changed)
		measuring_list_open_regions(measuring);
	measuring->runs_command = runs_command(soft);
	measuring->is_counting =
		measuring->runs_command && (!measurement->region || measuring->is_in_chosen_region);
	if (measuring->runs_command)
		soft->selected |= measurement->events;
	soft->traces_calls =
		soft->call_tracer && measuring->is_counting && soft->mode == VPMU_MODE_USER;
}

void measuring_switch_task(struct soft *soft, uint64_t stack, bool has_thread_pointer)
{
	struct measuring *measuring = soft->measuring;
	struct measured_cpu *cpu = &measuring->cpus[soft->cpu->vcpu->index];

	cpu->task = stack / KERNEL_STACK_SIZE % TASK_SLOTS;
	cpu->runs_kernel_thread =
		!has_thread_pointer && !measuring->has_run_in_user_mode[cpu->task];
	/* The flush that follows this instruction acts on it. */
	soft_request_leave(soft);
}
