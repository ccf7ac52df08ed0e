/* SPDX-License-Identifier: MIT */
/* Delays PMIs on request, as hardware does, since skid exposes a guest's races. */
#include "vmm/soft/soft.h"

void soft_pass_pmi(struct soft *soft, bool raised)
{
	const uint32_t skid = soft->machine->config.skid;
	struct soft_cpu *cpu = soft->cpu;

	if (!skid || (!raised && !soft->isa->pmi_is_edge)) {
		cpu->pmi_due = 0;
		soft->isa->set_pmu_interrupt(cpu, raised);
	} else if (raised && !cpu->pmi_due) {
		cpu->pmi_due = soft_time_after(soft, skid - soft_random(soft) % (skid / 2 + 1));
		soft->deadline = MIN(soft->deadline, cpu->pmi_due);
	}
}

uint64_t soft_cycles_to_pmi(const struct soft *soft)
{
	return soft_cycles_until(soft, soft->cpu->pmi_due) ?: SOFT_NEVER;
}

uint64_t soft_run_skid_timer(struct soft_cpu *cpu, uint64_t now)
{
	const struct soft_isa *ops = cpu->soft->isa;

	if (!cpu->pmi_due || cpu->pmi_due > now)
		return cpu->pmi_due ?: SOFT_NEVER;
	ops->set_pmu_interrupt(cpu, true);
	/* A line that stays high has been delayed once, and is not delayed again. */
	cpu->pmi_due = ops->pmi_is_edge ? 0 : SOFT_NEVER;
	return SOFT_NEVER;
}
