/* SPDX-License-Identifier: MIT */
/* Makes and unmakes Unicorn, and switches it between vCPUs. */
#include "vmm/soft/unicorn/core.h"

#include <errno.h>
#include <sys/mman.h>

/* Unicorn is given RAM here, where the guest is unlikely to have code at the same virtual address.
 */
#define RAM_OFFSET (UINT64_C(1) << 46)
/* The checks of Unicorn come first, and have this much at the guest's own address. */
#define PROBE_RAM_SIZE	    (2 * MIB)
#define UNICORN_TABLES_SIZE (32 * MIB)

#define LARGEST_REGISTER 16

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

static bool never_called(uc_engine *uc, uc_mem_type type, uint64_t address, int size, int64_t value,
			 void *unused)
{
	return false;
}

/*
 * After each translation Unicorn scans all its TLBs for writable code, of which tlb.c leaves none.
 * It does not if a memory hook covers the block's virtual address. But a hook that covered RAM's
 * physical addresses would slow every store, so RAM moves out of the way.
 */
static uc_err avoid_tlb_scans(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);
	uc_hook hook;

	if (unicorn_isa_of(soft)->unicorn_arch == UC_ARCH_ARM)
		return UC_ERR_OK; /* its addresses have 32 bits */
	core->code.ram_offset = RAM_OFFSET;
	return uc_hook_add(core->uc, &hook, UC_HOOK_MEM_FETCH_PROT, never_called, NULL, 0, RAM_OFFSET - 1) ?:
		       uc_hook_add(core->uc, &hook, UC_HOOK_MEM_FETCH_PROT, never_called, NULL,
				   RAM_OFFSET + (UINT64_C(1) << SOFT_PHYSICAL_BITS), UINT64_MAX);
}

static uc_err map_ram(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);
	const struct memory_region *regions = soft->machine->memory.regions;
	uc_err result =
		uc_mem_unmap(core->uc, regions[0].base, PROBE_RAM_SIZE) ?: avoid_tlb_scans(soft);

	for (uint32_t i = 0; i < GUEST_MEMORY_MAX_REGIONS && regions[i].size; i++)
		result = result ?:
				  uc_mem_map_ptr(core->uc, core->code.ram_offset + regions[i].base,
						 regions[i].size, UC_PROT_ALL, regions[i].host);
	return result;
}

/* tlb.c uses only the code, which is mapped once, and keeps the guest from writing to it. */
static void rom_remapped(struct soft *soft, enum guest_rom rom)
{
	const struct memory_region *code = &soft->machine->memory.roms[ROM_CODE];
	struct unicorn *core = unicorn_of(soft);
	GError *error = NULL;

	if (rom != ROM_CODE || uc_mem_map_ptr(core->uc, core->code.ram_offset + code->base,
					      code->size, UC_PROT_ALL, code->host) == UC_ERR_OK)
		return;
	soft_fail_internals(&error, "the firmware's ROM");
	machine_fail(soft->machine, error);
}

static uc_err open_unicorn(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);
	const struct unicorn_isa *ops = unicorn_isa_of(soft);
	const struct memory_region *ram = soft->machine->memory.regions;
	uc_err result = uc_open(ops->unicorn_arch, ops->unicorn_mode, &core->uc);

	result = result ?: uc_ctl_set_cpu_model(core->uc, ops->unicorn_cpu);
	/* Only Arm's can be set, and would be 1K; the others' is this already. */
	if (!result)
		uc_ctl_set_page_size(core->uc, (uint32_t)GUEST_PAGE_SIZE);
	result = result ?: uc_ctl_set_tcg_buffer_size(core->uc, TRANSLATION_BUFFER_SIZE);
	result = result ?: uc_ctl_exits_enable(core->uc);
	result =
		result ?:
			 uc_mem_map_ptr(core->uc, ram->base, PROBE_RAM_SIZE, UC_PROT_ALL, ram->host);
	result = result ?:
			  uc_mmio_map(core->uc, devices_base(soft),
				      soft->machine->config.board->memory.devices_size, read_device,
				      soft, write_device, soft);
	result = result ?: uc_context_alloc(core->uc, &core->reset_context);
	result = result ?: uc_context_save(core->uc, core->reset_context);
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		result = result ?: uc_context_alloc(core->uc, &core->contexts[i]);
	return result;
}

/* Unicorn ends the process if it cannot have its buffer, or the tables that come with it. */
static bool check_address_space(GError **error)
{
	const size_t size = TRANSLATION_BUFFER_SIZE + UNICORN_TABLES_SIZE;
	void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return fail(
			error,
			"cannot map %zuM for the soft engine (%s); raise `ulimit -v`, or lower --memory",
			size / MIB, g_strerror(errno));
	munmap(room, size);
	return true;
}

static bool create(struct soft *soft, GError **error)
{
	unicorn_of(soft)->contexts = g_new0(uc_context *, soft->machine->config.cpus);
	soft_blocks_init(soft);
	if (!check_address_space(error))
		return false;

	const uc_err result = open_unicorn(soft);

	if (result)
		return fail(error,
			    "cannot start Unicorn: %s; lower --memory or raise the limit on it",
			    uc_strerror(result));
	if (!soft->isa->create(soft, error))
		return false;
	if (!soft_find_missed_address(soft))
		return soft_fail_internals(error, "the address of a TLB miss");
	soft_skip_exit_checks(soft);
	return (!map_ram(soft) && soft_add_hooks(soft)) ||
	       soft_fail_internals(error, "its RAM or a hook");
}

static void reset(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);

	uc_context_restore(core->uc, core->reset_context);
	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		uc_context_save(core->uc, core->contexts[i]);
	if (core->code.arena_used)
		soft_blocks_flush(soft);
	soft_tlb_flush(soft);
}

static void select_cpu(struct soft *soft, struct soft_cpu *next)
{
	struct unicorn *core = unicorn_of(soft);

	if (unicorn_isa_of(soft)->before_switch)
		unicorn_isa_of(soft)->before_switch(soft, next);
	uc_context_save(core->uc, core->contexts[soft->cpu->vcpu->index]);
	uc_context_restore(core->uc, core->contexts[next->vcpu->index]);
	soft_tlb_flush(soft);
}

static void hurry(struct soft *soft)
{
	unicorn_of(soft)->watch = NEEDS_ATTENTION;
}

/* Registers go by their architectural names, since Unicorn's contexts differ between versions. */
void soft_transfer_registers(struct soft *soft, struct state_stream *stream, int first, int count,
			     size_t size)
{
	for (int id = first; id < first + count; id++) {
		_Alignas(uint64_t) uint8_t value[LARGEST_REGISTER] = { 0 };

		uc_reg_read(unicorn_of(soft)->uc, id, value);
		state_bytes(stream, value, size);
		if (stream->loading)
			uc_reg_write(unicorn_of(soft)->uc, id, value);
	}
}

static void destroy(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		g_clear_pointer(&core->contexts[i], uc_context_free);
	g_free((void *)core->contexts);
	g_clear_pointer(&core->reset_context, uc_context_free);
	g_clear_pointer(&core->uc, uc_close);
	soft_blocks_clear(soft);
}

const struct soft_core unicorn_core = {
	.size = sizeof(struct unicorn),
	.create = create,
	.reset = reset,
	.select = select_cpu,
	.run = soft_execute,
	.collect = soft_collect_tally,
	.hurry = hurry,
	.ram_written = soft_forget_range,
	.rom_remapped = rom_remapped,
	.protect_ram = soft_tlb_flush,
	.destroy = destroy,
};
