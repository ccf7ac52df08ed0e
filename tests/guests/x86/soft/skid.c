// SPDX-License-Identifier: MIT
/* An overflow interrupts right after the instruction that caused it, wherever in a block that is.
 */
#include "tests/guests/x86/runtime/apic.h"
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

#define PATH_LINES	  8
#define EXIT_INSTRUCTIONS 2 /* the path's last jump, and INT3 */

enum {
	SAMPLER,
	WITNESS /* counts the instructions of ring 3 */
};

struct step {
	uint64_t next;
	bool branch, load, store, miss;
};

extern const struct step steps[], steps_end[];
window_t path_in_kernel;
void path_in_user(uint32_t global_control, uint32_t counters, void *data, struct tss *tss);

static volatile struct {
	unsigned int interrupts;
	uint64_t rip, sampler, witness;
} seen;

static void on_overflow(const struct trap_frame *frame)
{
	seen.interrupts++;
	seen.rip = frame->rip;
	seen.sampler = counter_read(SAMPLER);
	seen.witness = counter_read(WITNESS);
	pmu_acknowledge();
	if (frame->vector != VECTOR_NMI)
		apic_write(APIC_EOI, 0);
}

static bool causes(const struct step *step, enum event event)
{
	switch (event) {
	case BRANCHES:
		return step->branch;
	case LOADS:
		return step->load;
	case STORES:
		return step->store;
	case CACHE_MISSES:
		return step->miss;
	default:
		return true;
	}
}

static void run_path(enum event event, uint64_t period, unsigned int ring, uint32_t lvtpc)
{
	const uint32_t both = BIT(SAMPLER) | BIT(WITNESS);

	seen.interrupts = 0;
	apic_write(APIC_LVTPC, lvtpc);
	counter_select(WITNESS, INSTRUCTIONS, EVTSEL_USR);
	counter_select(SAMPLER, event, EVTSEL_INT | (ring ? EVTSEL_USR : EVTSEL_OS));
	counter_set_period(SAMPLER, period);
	if (ring)
		path_in_user(pmu.global_control, both, cold_lines(PATH_LINES), &this_cpu()->tss);
	else
		path_in_kernel(pmu.global_control, both, cold_lines(PATH_LINES));
}

/* In ring 0 the handler's own events count too, so only ring 3 shows the counters as they were. */
static bool stopped_after(const struct step *step, unsigned int ring)
{
	if (seen.interrupts != 1 || seen.rip != step->next)
		return false;
	return !ring ||
	       (seen.sampler == 0 && seen.witness == (uint64_t)(step - steps) + 1 &&
		counter_read(WITNESS) == (uint64_t)(steps_end - steps) + EXIT_INSTRUCTIONS);
}

static void test_every_position(enum event event, unsigned int ring, uint32_t lvtpc)
{
	/* In ring 0, the WRMSR that opens the window comes first. */
	uint64_t period = !ring && event == INSTRUCTIONS;
	unsigned int positions = 0, wrong = 0;

	for (const struct step *step = steps; step < steps_end; step++) {
		if (!causes(step, event))
			continue;
		positions++;
		run_path(event, ++period, ring, lvtpc);
		if (stopped_after(step, ring))
			continue;
		wrong++;
		print("# step %lu: %u interrupts, at 0x%lx for 0x%lx; counters %lu and %lu, then %lu\n",
		      step - steps + 1, seen.interrupts, seen.rip, step->next, seen.sampler,
		      seen.witness, counter_read(WITNESS));
	}
	check(positions && !wrong, "%s, ring %u, by %s: no skid at %u positions", event_name(event),
	      ring, lvtpc == APIC_DM_NMI ? "NMI" : "vector", positions);
}

void guest_main(void)
{
	static const enum event events[] = { INSTRUCTIONS, BRANCHES, LOADS, STORES, CACHE_MISSES };

	pmu_require();
	paging_init();
	trap_set_handler(VECTOR_NMI, on_overflow);
	trap_set_handler(VECTOR_PMI, on_overflow);
	interrupts_on();
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		for (unsigned int ring = 0; ring <= 3; ring += 3) {
			test_every_position(events[i], ring, APIC_DM_NMI);
			test_every_position(events[i], ring, VECTOR_PMI);
		}
	}
}
