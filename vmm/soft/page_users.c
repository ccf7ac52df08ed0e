/* SPDX-License-Identifier: MIT */
/*
 * Keeps each thread's translated code true while others write to RAM. No thread may write to a
 * page unseen while another has code there, and a write that is seen makes the others drop it.
 */
#include "vmm/soft/threads.h"

/* A page's word has a bit for each thread that has code there, and above those, for each writer. */
#define WRITER_SHIFT SOFT_MAX_THREADS

static uint64_t page_of(const struct soft *soft, const uint8_t *host)
{
	return guest_memory_place(&soft->machine->memory, host) >> GUEST_PAGE_SHIFT;
}

static const uint8_t *host_of(const struct soft *soft, uint64_t page)
{
	return guest_memory_at_place(&soft->machine->memory, page << GUEST_PAGE_SHIFT);
}

static uint16_t code_bit(const struct soft *soft)
{
	return (uint16_t)(1U << soft->thread);
}

static uint16_t writer_bit(const struct soft *soft)
{
	return (uint16_t)(code_bit(soft) << WRITER_SHIFT);
}

static uint32_t other_threads(const struct soft *soft)
{
	return (1U << soft->threads->count) - 1 - code_bit(soft);
}

bool soft_claim_write(struct soft *soft, const uint8_t *host)
{
	if (!soft->threads)
		return true;

	_Atomic uint16_t *word = &soft->threads->page_users[page_of(soft, host)];
	uint16_t users = *word;

	while (!(users & other_threads(soft)))
		if (users & writer_bit(soft) ||
		    atomic_compare_exchange_weak(word, &users, users | writer_bit(soft)))
			return true;
	return false;
}

bool soft_claim_code(struct soft *soft, const uint8_t *host)
{
	if (!soft->threads)
		return true;

	const uint64_t page = page_of(soft, host);
	const uint16_t users = atomic_fetch_or(&soft->threads->page_users[page], code_bit(soft));

	if (!(users >> WRITER_SHIFT & other_threads(soft)))
		return true;
	soft_defer_request(soft, REQUEST_PROTECT_PAGE, page);
	return false;
}

void soft_release_code(struct soft *soft, const uint8_t *host)
{
	if (soft->threads)
		soft->threads->page_users[page_of(soft, host)] &= (uint16_t)~code_bit(soft);
}

void soft_ram_written(struct soft *soft, uint64_t address, uint64_t size)
{
	soft->isa->core->ram_written(soft, address, size);
	if (!soft->threads)
		return;
	for (uint64_t page = align_down(address, GUEST_PAGE_SIZE); page < address + size;
	     page += GUEST_PAGE_SIZE) {
		const uint8_t *host = guest_memory_at(&soft->machine->memory, page, 1);

		if (host && !soft_claim_write(soft, host))
			soft_defer_request(soft, REQUEST_DROP_CODE, page_of(soft, host));
	}
}

uint32_t soft_threads_to_ask(const struct soft *soft, enum soft_request_kind kind, uint64_t page)
{
	if (kind == REQUEST_REMAP_ROM)
		return other_threads(soft);

	const uint32_t users = soft->threads->page_users[page];

	return users >> (kind == REQUEST_PROTECT_PAGE ? WRITER_SHIFT : 0) & other_threads(soft);
}

void soft_protect_page(struct soft *soft, uint64_t page)
{
	soft->isa->core->protect_page(soft, host_of(soft, page));
	soft->threads->page_users[page] &= (uint16_t)~writer_bit(soft);
}

void soft_drop_code(struct soft *soft, uint64_t page)
{
	soft->isa->core->drop_code(soft, host_of(soft, page));
	soft_release_code(soft, host_of(soft, page));
}

/* A thread may use what the others leave, and never has less than its share. */
size_t soft_code_budget(struct soft *soft, size_t used, size_t total)
{
	if (!soft->threads)
		return total;

	size_t left = total;

	soft->threads->code_sizes[soft->thread] = used;
	for (uint32_t others = other_threads(soft); others; others &= others - 1) {
		const size_t size = soft->threads->code_sizes[__builtin_ctz(others)];

		left -= MIN(left, size);
	}
	return MAX(left, total / MIN(soft->threads->count, 3));
}
