/* SPDX-License-Identifier: MIT */
/* The buffer of translated code. It is emptied when it is full. */
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

#include "arch/x86/jit/jit.h"

/* For the code and all its records together. With the rest of pmuvm, that stays under 128 MiB. */
#define MEMORY_BUDGET (80 * MIB)
/* What a further thread's TLB and tables take of it. */
#define BYTES_PER_THREAD (14 * MIB)
/* In the hash table, at its emptiest. */
#define BYTES_PER_ENTRY 32
/* A page counts as resident once for each mapping that has touched it. */
#define WRITABLE_WINDOW (2 * MIB)

/* What seldom runs lies apart, so that the rest is dense in the host's caches. */
#define HOT_SIZE    (64 * MIB)
#define BUFFER_SIZE (HOT_SIZE + 64 * MIB)
#define BLOCK_ROOM  (32 * KIB)
#define SITE_ROOM   (8 * MAX_BLOCK_OPS)

static void emit_common_exit(struct jit *jit)
{
	struct jit_frame *frame = &jit->low->frame;
	struct emitter *out = &jit->cold;

	jit->exit = out->at;
	emit_op(out, HOST_STORE, 8, REG_ADDRESS, host_absolute(&frame->address));
	emit_op(out, HOST_STORE, 8, REG_SCRATCH, host_absolute(&frame->scratch));
	emit_constant(out, REG_ADDRESS, (uintptr_t)frame);
	emit_constant(out, REG_SCRATCH, (uintptr_t)jit_exit);
	emit_op(out, HOST_GROUP_JMP, 4, GROUP_JMP, host_register(REG_SCRATCH));
}

static size_t footprint(const struct jit *jit)
{
	return (size_t)(jit->hot.at - jit->buffer) +
	       (size_t)(jit->cold.at - jit->buffer - HOT_SIZE) +
	       jit->site_count * sizeof(struct site) +
	       jit->page_count * (sizeof(struct code_page) + sizeof(struct ram_code)) +
	       jit->timing.block_count * sizeof(struct timed_block) +
	       jit->timing.op_count * sizeof(struct timed_op) +
	       jit->table_count * sizeof(jit->low->jumps[0]) +
	       (size_t)g_hash_table_size(jit->entries) * BYTES_PER_ENTRY;
}

/* The next code may divide the budget in another way. */
static void give_memory_back(struct jit *jit)
{
	madvise(jit->buffer, BUFFER_SIZE, MADV_REMOVE);
	madvise(jit->sites, MAX_SITES * sizeof(struct site), MADV_DONTNEED);
	madvise((void *)jit->low->jumps, sizeof(jit->low->jumps), MADV_DONTNEED);
	madvise(jit->timing.ops, MAX_TIMED_OPS * sizeof(struct timed_op), MADV_DONTNEED);
	malloc_trim(0);
}

static void set_memory_budget(struct jit *jit, size_t used)
{
	jit->window_end = used + WRITABLE_WINDOW;
	jit->memory_budget = soft_code_budget(
		&jit->soft, used + (jit->soft.thread && used ? BYTES_PER_THREAD : 0),
		MEMORY_BUDGET);
}

void jit_cache_flush(struct jit *jit)
{
	const bool was_large = jit->hot.at && footprint(jit) > WRITABLE_WINDOW;

	jit_drop_pages(jit);
	g_hash_table_remove_all(jit->entries);
	if (was_large)
		give_memory_back(jit);
	set_memory_budget(jit, 0);
	memset(jit->modes, 0, sizeof(jit->modes));
	g_free(jit->stepped);
	jit->stepped = g_new0(struct stepped_op, STEPPED_OPS);
	jit->hot.at = jit->buffer;
	jit->cold.at = jit->buffer + HOT_SIZE;
	jit->site_count = 1; /* 0 is none */
	jit->table_count = 0;
	emit_common_exit(jit);
	jit_timing_flush(jit);
}

static void *map(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* No page is writable and executable at one address. */
static bool map_buffer(struct jit *jit)
{
	jit->buffer = map(BUFFER_SIZE, MAP_SHARED);

	void *alias =
		jit->buffer ? mremap(jit->buffer, 0, BUFFER_SIZE, MREMAP_MAYMOVE) : MAP_FAILED;

	if (alias == MAP_FAILED)
		return false;
	jit->executable = alias;
	return mprotect(alias, BUFFER_SIZE, PROT_READ | PROT_EXEC) == 0;
}

bool jit_cache_create(struct jit *jit, GError **error)
{
	jit->entries = g_hash_table_new(NULL, NULL);
	jit->low = map(sizeof(*jit->low), MAP_PRIVATE | MAP_32BIT);
	jit->sites = jit->low ? map(MAX_SITES * sizeof(struct site), MAP_PRIVATE) : NULL;
	jit->timing.ops = map(MAX_TIMED_OPS * sizeof(struct timed_op), MAP_PRIVATE);
	jit->timing.log = map(TIMING_LOG_SIZE, MAP_PRIVATE);
	if (!jit->sites || !jit->timing.ops || !jit->timing.log || !map_buffer(jit))
		return fail(
			error,
			"cannot map the soft engine's code (%s); raise `ulimit -v`, or lower --memory",
			g_strerror(errno));
	madvise(jit->low, sizeof(*jit->low), MADV_HUGEPAGE);
	madvise(jit->timing.log, TIMING_LOG_SIZE, MADV_HUGEPAGE);
	jit_cache_flush(jit);
	return true;
}

static void unmap(const void *memory, size_t size)
{
	if (memory)
		munmap((void *)memory, size);
}

void jit_cache_destroy(struct jit *jit)
{
	g_hash_table_unref(jit->entries);
	g_free(jit->stepped);
	unmap(jit->low, sizeof(*jit->low));
	unmap(jit->sites, MAX_SITES * sizeof(struct site));
	unmap(jit->timing.ops, MAX_TIMED_OPS * sizeof(struct timed_op));
	unmap(jit->timing.log, TIMING_LOG_SIZE);
	unmap(jit->buffer, BUFFER_SIZE);
	unmap(jit->executable, BUFFER_SIZE);
}

bool jit_cache_has_room(const struct jit *jit)
{
	return jit->hot.at < jit->buffer + HOT_SIZE - BLOCK_ROOM &&
	       jit->cold.at < jit->buffer + BUFFER_SIZE - BLOCK_ROOM &&
	       jit->site_count < MAX_SITES - SITE_ROOM && jit->page_count < MAX_CODE_PAGES &&
	       jit->timing.block_count < MAX_TIMED_BLOCKS &&
	       jit->timing.op_count < MAX_TIMED_OPS - MAX_BLOCK_OPS &&
	       jit->table_count < MAX_JUMP_TABLES && footprint(jit) < jit->memory_budget;
}

bool jit_cache_make_room(struct jit *jit)
{
	if (jit_cache_has_room(jit))
		return false;
	jit_cache_flush(jit);
	return true;
}

bool jit_cache_holds(const struct jit *jit, uintptr_t host_pc)
{
	return host_pc - (uintptr_t)jit->executable < BUFFER_SIZE;
}

void jit_cache_grow(struct jit *jit)
{
	/* The buffer is shared memory, so it keeps its contents. */
	if (footprint(jit) > jit->window_end) {
		madvise(jit->buffer, BUFFER_SIZE, MADV_DONTNEED);
		set_memory_budget(jit, footprint(jit));
	}
}

const struct site *jit_site_before(const struct jit *jit, uint32_t code)
{
	uint32_t low = 0;
	uint32_t high = jit->site_count;

	while (high - low > 1) {
		const uint32_t middle = low + (high - low) / 2;

		*(jit->sites[middle].code <= code ? &low : &high) = middle;
	}
	return &jit->sites[low];
}
