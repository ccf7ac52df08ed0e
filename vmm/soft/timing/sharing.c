/* SPDX-License-Identifier: MIT */
/*
 * Lines that bounce between vCPUs. The vCPUs take long turns, so a line really changes hands only
 * once in each. The model takes turns of one round to have run side by side: a vCPU loses a line as
 * often as another wrote to it in its turn, as far as there is time.
 */
#include "vmm/soft/timing/timing.h"

static struct directory_entry *entry_of(const struct timing *timing, uint64_t physical)
{
	return &timing->directory[(physical * UINT64_C(0x9e3779b97f4a7c15) >> 32) %
				  DIRECTORY_ENTRIES];
}

static uint64_t bit_of(const struct timing_core *core)
{
	return UINT64_C(1) << core->cpu % 64;
}

bool timing_was_taken_away(struct timing_core *core, struct l1_line *line, uint64_t address,
			   uint64_t time)
{
	const struct timing *timing = core->timing;

	if (line->transfers) {
		if (time < line->ready_at + SLOTS(TRANSFER_HOLD))
			return false;
		if (!--line->transfers)
			line->tag &= ~LINE_MAY_BE_STALE;
		return true;
	}
	line->physical = timing->physical_address(timing->opaque, address) >> LINE_SHIFT;

	struct directory_entry *entry = entry_of(timing, line->physical);
	const bool is_modified = line->physical && entry->physical == line->physical &&
				 !(entry->told & bit_of(core));

	if (is_modified) {
		entry->told |= bit_of(core);
		line->transfers = timing->turn - entry->turn < timing->cpus ? entry->writes - 1 : 0;
	}
	line->tag = (line->tag & ~LINE_MAY_BE_STALE) | (line->transfers ? LINE_MAY_BE_STALE : 0);
	return is_modified;
}

void timing_publish_writes(struct timing_core *core, struct l1_line *line)
{
	if (line->writes && line->physical)
		*entry_of(core->timing, line->physical) =
			(struct directory_entry){ line->physical, core->timing->turn, bit_of(core),
						  line->writes };
	line->writes = 0;
}

void timing_end_turn(struct timing_core *core)
{
	for (size_t i = 0; i < G_N_ELEMENTS(core->data.lines); i++) {
		struct l1_line *line = &core->data.lines[i];

		timing_publish_writes(core, line);
		line->transfers = 0;
		line->tag |= LINE_MAY_BE_STALE;
	}
}
