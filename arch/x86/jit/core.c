/* SPDX-License-Identifier: MIT */
/* Makes and unmakes the x86-64 core. */
#include "arch/x86/jit/jit.h"

static bool create(struct soft *soft, GError **error)
{
	struct jit *jit = jit_of(soft);

	jit->ram = g_new0(struct ram_page,
			  guest_memory_places(&soft->machine->memory) >> GUEST_PAGE_SHIFT);
	jit->branch_log = g_new(struct branch_log, 1);
	jit->access_log =
		g_new(struct access_entry, (size_t)MAX_LOGGED_BUDGET * X86_MAX_BLOCK_ACCESSES);
	jit->timing.checkpoint = g_new(struct checkpoint, 1);
	jit->timing.compiles = !g_getenv("PMUVM_INTERPRET_TIMING");
	for (enum lifetime lifetime = 0; lifetime < LIFETIMES; lifetime++) {
		jit->filled[lifetime] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
		jit->mapped[lifetime] = g_ptr_array_new();
	}
	if (!jit_cache_create(jit, error))
		return false;
	jit_tlb_init(jit);
	jit_pages_init(jit);
	jit->low->frame.branch_cursor = (uintptr_t)jit->branch_log;
	jit->low->frame.timing_cursor = (uintptr_t)jit->timing.log;
	jit->low->frame.access_cursor = (uintptr_t)jit->access_log;
	return soft->thread || soft->isa->create(soft, error);
}

/* A VM that awaits a snapshot takes its level, and is then reset. */
static void reset(struct soft *soft)
{
	struct jit *jit = jit_of(soft);

	jit->level = x86_level(soft);
	jit->low->frame.xsave_mask =
		jit->level == X86_LEVEL_V2 ? 0 : (uint32_t)x86_level_components(jit->level);
	jit_flush_tlb(soft, true);
	jit_cache_flush(jit);
}

static void protect_page(struct soft *soft, const uint8_t *host)
{
	jit_tlb_protect(jit_of(soft), host);
}

static void drop_code(struct soft *soft, const uint8_t *host)
{
	struct ram_code *code = ram_page_of(jit_of(soft), host)->code;

	if (code)
		jit_drop_code(jit_of(soft), code);
}

static void flush_tlb(struct soft *soft)
{
	jit_flush_tlb(soft, true);
}

/* Flash changes only while it is unmapped. */
static void rom_remapped(struct soft *soft, enum guest_rom rom)
{
	const struct memory_region *region = &soft->machine->memory.roms[rom];

	flush_tlb(soft);
	for (uint64_t offset = 0; offset < region->size; offset += GUEST_PAGE_SIZE)
		drop_code(soft, region->host + offset);
}

static void destroy(struct soft *soft)
{
	struct jit *jit = jit_of(soft);

	jit_drop_pages(jit);
	jit_cache_destroy(jit);
	for (enum lifetime lifetime = 0; lifetime < LIFETIMES; lifetime++) {
		g_array_unref(jit->filled[lifetime]);
		g_ptr_array_unref(jit->mapped[lifetime]);
	}
	g_free(jit->ram);
	g_free(jit->branch_log);
	g_free(jit->access_log);
	g_free(jit->timing.checkpoint);
	g_free(jit->signal_stack);
}

const struct soft_core x86_jit_core = {
	.size = sizeof(struct jit),
	.create = create,
	.reset = reset,
	.select = jit_tlb_hand_over,
	.run = jit_run,
	.ram_written = jit_ram_written,
	.code_version = jit_code_version,
	.rom_remapped = rom_remapped,
	.protect_ram = jit_tlb_protect_all,
	.protect_page = protect_page,
	.drop_code = drop_code,
	.flush_tlb = flush_tlb,
	.destroy = destroy,
};
