/* SPDX-License-Identifier: MIT */
/* REP strings. Unicorn runs a block for each element, so plain copies and fills are done here. */
#include <string.h>

#include "arch/x86/cpu.h"
#include "arch/x86/soft/soft.h"

bool x86_soft_repeat_is_done(const struct soft *soft, uint32_t operation)
{
	return !x86_low_bits(x86_regs(soft)->gprs[RCX], (union x86_note){ operation }.width);
}

/* The host's view of RAM at a virtual address; `size` shrinks to what is left of the page. */
static const uint8_t *reach(struct soft *soft, uint64_t address, enum soft_access access,
			    uint64_t *physical, uint64_t *size)
{
	struct soft_mapping mapping;

	if (!x86_soft_translate(soft, address, access, &mapping))
		return NULL;
	*physical = mapping.physical;
	*size = MIN(*size, GUEST_PAGE_SIZE - (address & GUEST_PAGE_OFFSET));
	return guest_memory_at(&soft->machine->memory, mapping.physical, 1);
}

/* Does what it can within one page, and returns the bytes done. Faults are left to Unicorn. */
static uint64_t run_in_page(struct soft *soft, bool copies, uint64_t element, uint64_t size)
{
	const uint64_t *gprs = x86_regs(soft)->gprs;
	uint8_t pattern[GUEST_PAGE_SIZE];
	uint64_t physical;
	const uint8_t *source =
		copies ? reach(soft, gprs[RSI], SOFT_READ, &physical, &size) : pattern;
	const uint8_t *target =
		source ? reach(soft, gprs[RDI], SOFT_WRITE, &physical, &size) : NULL;

	size = align_down(size, element);
	if (!target || !size || (copies && target < source + size && source < target + size))
		return 0;
	if (!copies) {
		memcpy(pattern, &gprs[RAX], element);
		for (uint64_t filled = element; filled < size; filled *= 2)
			memcpy(pattern + filled, pattern, MIN(filled, size - filled));
	}
	soft_write_physical(soft, physical, source, size);
	return size;
}

uint32_t x86_soft_run_repeats(struct soft *soft, uint32_t operation, uint32_t limit)
{
	const struct x86_unicorn *unicorn = &x86_soft(soft)->unicorn;
	const union x86_note note = { operation };
	const bool copies = note.operation == X86_OP_REP_MOVS;
	uint64_t *gprs = unicorn->regs->gprs;
	uint32_t done = 0;

	if (note.operation == X86_OP_REP_STRING || !gprs[RCX] ||
	    unicorn->exception->dr[7] & DR7_ENABLES ||
	    x86_get_rflags(unicorn) & (X86_EFLAGS_DF | X86_EFLAGS_TF))
		return 0;
	while (true) {
		const uint64_t wanted = MIN(gprs[RCX], limit - done) * note.operand;
		const uint64_t size = wanted ? run_in_page(soft, copies, note.operand, wanted) : 0;

		if (!size)
			return done;
		gprs[RSI] += copies ? size : 0;
		gprs[RDI] += size;
		gprs[RCX] -= size / note.operand;
		done += (uint32_t)(size / note.operand);
	}
}
