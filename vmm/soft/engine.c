/* SPDX-License-Identifier: MIT */
/* Makes and unmakes the soft engine. */
#include "vmm/soft/engine.h"

#include "vmm/soft/soft.h"

/* Unicorn starts over when this is full, so it bounds what a guest can make the host hold. */
#define TRANSLATION_BUFFER_SIZE (512U << 20)

uint64_t soft_engine_events(const struct board *board)
{
	return board->soft->events;
}

static uint64_t devices_base(const struct soft *soft)
{
	return soft->machine->config.board->memory.devices_base;
}

static uint64_t read_device(uc_engine *uc, uint64_t offset, unsigned size, void *opaque)
{
	struct soft *soft = opaque;

	return soft_bus_read(soft, &soft->machine->mmio, devices_base(soft) + offset, size);
}

static void write_device(uc_engine *uc, uint64_t offset, unsigned size, uint64_t value,
			 void *opaque)
{
	struct soft *soft = opaque;

	soft_bus_write(soft, &soft->machine->mmio, devices_base(soft) + offset, size, value);
}

static uc_err open_unicorn(struct soft *soft)
{
	const struct soft_arch *ops = soft->ops;
	uc_err result = uc_open(ops->unicorn_arch, ops->unicorn_mode, &soft->uc);

	result = result ?: uc_ctl_set_cpu_model(soft->uc, ops->unicorn_cpu);
	/* Only Arm's can be set, and would be 1K; the others' is this already. */
	if (!result)
		uc_ctl_set_page_size(soft->uc, (uint32_t)GUEST_PAGE_SIZE);
	result = result ?: uc_ctl_set_tcg_buffer_size(soft->uc, TRANSLATION_BUFFER_SIZE);
	result = result ?: uc_ctl_exits_enable(soft->uc);
	for (uint32_t i = 0; i < GUEST_MEMORY_MAX_REGIONS; i++) {
		const struct memory_region *region = &soft->machine->memory.regions[i];

		if (region->size)
			result = result ?:
					  uc_mem_map_ptr(soft->uc, region->base, region->size,
							 UC_PROT_ALL, region->host);
	}
	result = result ?:
			  uc_mmio_map(soft->uc, devices_base(soft),
				      soft->machine->config.board->memory.devices_size, read_device,
				      soft, write_device, soft);
	result = result ?: uc_context_alloc(soft->uc, &soft->reset_context);
	result = result ?: uc_context_save(soft->uc, soft->reset_context);
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		result = result ?: uc_context_alloc(soft->uc, &soft->cpus[i].context);
	return result;
}

static bool create(struct machine *machine, GError **error)
{
	struct soft *soft = g_aligned_alloc0(1, sizeof(struct soft), _Alignof(struct soft));

	machine->engine_data = soft;
	soft->machine = machine;
	soft->ops = machine->config.board->soft;
	soft->cpus = g_new0(struct soft_cpu, machine->config.cpus);
	soft->cpu = soft->cpus;
	soft->dma_writes = g_array_new(FALSE, FALSE, sizeof(struct dma_write));
	g_mutex_init(&soft->idle_lock);
	g_cond_init(&soft->idle_ended);
	for (uint32_t i = 0; i < machine->config.cpus; i++) {
		soft->cpus[i].soft = soft;
		soft->cpus[i].vcpu = &machine->vcpus[i];
		machine->vcpus[i].engine_data = &soft->cpus[i];
	}
	soft_blocks_init(soft);

	const uc_err result = open_unicorn(soft);

	if (result)
		return fail(error,
			    "cannot start Unicorn: %s; lower --memory or raise the limit on it",
			    uc_strerror(result));
	if (!soft->ops->create(soft, error))
		return false;
	if (!soft_find_missed_address(soft))
		return soft_fail_internals(error, "the address of a TLB miss");
	return soft_add_hooks(soft) || soft_fail_internals(error, "a hook");
}

bool soft_reset(struct machine *machine, GError **error)
{
	struct soft *soft = machine->engine_data;

	uc_context_restore(soft->uc, soft->reset_context);
	for (uint32_t i = 0; i < machine->config.cpus; i++) {
		uc_context_save(soft->uc, soft->cpus[i].context);
		soft->cpus[i].waiting = i != 0;
	}
	soft->cpu = soft->cpus;
	soft->clock = soft->turn_ends = 0;
	soft->ops->reset(soft);
	if (soft->code.last_code)
		soft_blocks_flush(soft);
	soft_tlb_flush(soft);
	return true;
}

static const struct view_ops *view_ops(const struct board *board)
{
	return board->soft->view_ops;
}

static void destroy(struct machine *machine)
{
	struct soft *soft = machine->engine_data;

	for (uint32_t i = 0; i < machine->config.cpus; i++) {
		g_clear_pointer(&soft->cpus[i].context, uc_context_free);
		g_free(soft->cpus[i].arch);
	}
	g_clear_pointer(&soft->reset_context, uc_context_free);
	g_clear_pointer(&soft->uc, uc_close);
	soft_blocks_clear(soft);
	g_array_unref(soft->dma_writes);
	g_free(soft->arch);
	g_free(soft->cpus);
	g_aligned_free(soft);
}

const struct engine soft_engine = {
	.name = "soft",
	.one_thread = true,
	.create = create,
	.reset = soft_reset,
	.transfer = soft_transfer,
	.dma_written = soft_dma_written,
	.run = soft_run,
	.kick = soft_kick,
	.set_irq = soft_set_irq,
	.view_ops = view_ops,
	.destroy = destroy,
};
