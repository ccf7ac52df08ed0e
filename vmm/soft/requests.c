/* SPDX-License-Identifier: MIT */
/*
 * What one vCPU thread needs of another's core. The asker waits until it is done, and meanwhile
 * serves the requests to itself. A thread holds its core's lock unless it sleeps, and then the
 * asker does the work for it.
 */
#include "vmm/soft/threads.h"

#define KIND_BITS 3

/* An answer takes less, unless the other thread is waiting for a disk or for the host's CPU. */
#define SPIN_US	 100
#define SLEEP_US 20

static enum soft_request_kind kind_of(uint64_t request)
{
	return request & ((1U << KIND_BITS) - 1);
}

/* `since` starts at 0. */
static void relax(int64_t *since)
{
	const int64_t now = g_get_monotonic_time();

	*since = *since ?: now;
	if (now - *since > SPIN_US)
		g_usleep(SLEEP_US);
}

/* With that core's lock held. */
static void perform(struct soft *soft, _Atomic uint64_t *slot)
{
	const uint64_t request = *slot;
	const uint64_t number = request >> KIND_BITS;

	if (kind_of(request) == REQUEST_PROTECT_PAGE)
		soft_protect_page(soft, number);
	else if (kind_of(request) == REQUEST_DROP_CODE)
		soft_drop_code(soft, number);
	else if (kind_of(request) == REQUEST_REMAP_ROM)
		soft->isa->core->rom_remapped(soft, (enum guest_rom)number);
	else
		return;
	*slot = REQUEST_NONE;
}

static void serve(struct soft *soft)
{
	if (!atomic_exchange(&soft->has_requests, false))
		return;
	for (uint32_t i = 0; i < soft->threads->count; i++) {
		_Atomic uint64_t *slot = &soft->requests[i];
		int64_t since = 0;

		perform(soft, slot);
		if (*slot == REQUEST_HOLD)
			*slot = REQUEST_IS_HELD;
		while (*slot == REQUEST_IS_HELD)
			relax(&since);
	}
}

static _Atomic uint64_t *post(const struct soft *soft, struct soft *other, uint64_t request)
{
	other->requests[soft->thread] = request;
	other->has_requests = true;
	return &other->requests[soft->thread];
}

static void await(struct soft *soft, struct soft *other)
{
	_Atomic uint64_t *slot = &other->requests[soft->thread];

	for (int64_t since = 0; *slot;) {
		if (g_mutex_trylock(&other->core_lock)) {
			perform(other, slot);
			g_mutex_unlock(&other->core_lock);
			return;
		}
		serve(soft);
		relax(&since);
	}
}

static void ask(struct soft *soft, uint64_t request)
{
	struct soft *const *all = soft->threads->all;
	const uint32_t others = soft_threads_to_ask(soft, kind_of(request), request >> KIND_BITS);

	for (uint32_t left = others; left; left &= left - 1)
		post(soft, all[__builtin_ctz(left)], request);
	for (uint32_t left = others; left; left &= left - 1)
		await(soft, all[__builtin_ctz(left)]);
}

void soft_defer_request(struct soft *soft, enum soft_request_kind kind, uint64_t number)
{
	const uint64_t request = number << KIND_BITS | kind;

	g_array_append_val(soft->deferred, request);
}

/* The exchange in serve() is also the barrier that a serializing instruction is. */
void soft_synchronize(struct soft *soft)
{
	serve(soft);
	if (!soft->deferred->len)
		return;
	for (guint i = 0; i < soft->deferred->len; i++)
		ask(soft, g_array_index(soft->deferred, uint64_t, i));
	g_array_set_size(soft->deferred, 0);
}

void soft_lock_serving(struct soft *soft, GMutex *lock)
{
	for (int64_t since = 0; !g_mutex_trylock(lock); relax(&since))
		serve(soft);
}

/* A thread that sleeps is held by its core's lock, and then its slot is empty. */
void soft_begin_exclusive(struct soft *soft)
{
	if (!soft->is_parallel)
		return;
	soft_lock_serving(soft, &soft->threads->exclusive_lock);
	for (uint32_t i = 0; i < soft->threads->count; i++) {
		struct soft *other = soft->threads->all[i];

		if (other == soft)
			continue;

		_Atomic uint64_t *slot = post(soft, other, REQUEST_HOLD);

		for (int64_t since = 0; *slot == REQUEST_HOLD; relax(&since)) {
			if (g_mutex_trylock(&other->core_lock))
				*slot = REQUEST_NONE;
			serve(soft);
		}
	}
}

void soft_end_exclusive(struct soft *soft)
{
	if (!soft->is_parallel)
		return;
	for (uint32_t i = 0; i < soft->threads->count; i++) {
		struct soft *other = soft->threads->all[i];

		if (other != soft && !atomic_exchange(&other->requests[soft->thread], REQUEST_NONE))
			g_mutex_unlock(&other->core_lock);
	}
	g_mutex_unlock(&soft->threads->exclusive_lock);
}
