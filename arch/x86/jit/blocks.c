/* SPDX-License-Identifier: MIT */
/* Runs blocks, deals with each way in which they are left, and counts what they have done. */
#include "arch/x86/jit/jit.h"

#define LAHF_FLAGS (X86_ARITHMETIC_FLAGS & 0xff)

struct run {
	struct x86_cpu *cpu;
	struct jit *jit;
	struct jit_frame *frame;
	uint32_t mode;
	int32_t held_back; /* of the engine's budget */
	bool must_step, faults;
	uint32_t to_run_again; /* of the instructions that have been undone */
};

static void take_flags(struct x86_cpu *cpu, uint32_t packed)
{
	cpu->rflags = (cpu->rflags & ~X86_ARITHMETIC_FLAGS) | (packed >> 8 & LAHF_FLAGS) |
		      (packed & 1) << X86_EFLAGS_OF_BIT;
}

static uint32_t packed_flags(const struct x86_cpu *cpu)
{
	return (uint32_t)((cpu->rflags & LAHF_FLAGS) << 8 | (cpu->rflags >> X86_EFLAGS_OF_BIT & 1));
}

void jit_run_code(struct x86_cpu *cpu, const uint8_t *code, bool with_fpu)
{
	struct jit *jit = jit_of(cpu->soft);
	struct jit_frame *frame = &jit->low->frame;

	frame->gprs = cpu->gprs;
	frame->fpu = with_fpu ? &cpu->fpu : NULL;
	frame->flags = packed_flags(cpu);
	jit->trap = -1;
	jit_enter(frame, executable_of(jit, code));
	take_flags(cpu, frame->flags);
}

static uint64_t address_in(const struct run *run, const struct site *site, int32_t offset)
{
	const uint64_t address =
		run->jit->low->pages[site->page].address + (uint64_t)(int64_t)offset;

	return run->mode & MODE_32_BIT ? (uint32_t)address : address;
}

static void read_access_log(const struct run *run)
{
	struct jit *jit = run->jit;
	const struct access_entry *end =
		(const struct access_entry *)(uintptr_t)run->frame->access_cursor;

	for (const struct access_entry *entry = jit->access_log; entry < end; entry++)
		x86_count_access(&jit->soft, entry->host, entry->loads, entry->stores);
	run->frame->access_cursor = (uintptr_t)jit->access_log;
}

static bool uses_fpu(const struct run *run)
{
	return unit_of_mode(run->mode) != UNIT_NONE;
}

static bool is_modelling(const struct run *run)
{
	return run->mode & MODE_TIMED && !run->jit->soft.is_behind_model;
}

/*
 * Between instructions, and before any page of code moves. False if the timing model has reached a
 * limit, and so all since the last call has been undone.
 */
static bool read_logs(struct run *run)
{
	if (is_modelling(run))
		run->to_run_again = jit_timing_read_log(run->cpu, uses_fpu(run));
	if (run->to_run_again) {
		run->frame->branch_cursor = (uintptr_t)run->jit->branch_log;
		run->frame->access_cursor = (uintptr_t)run->jit->access_log;
		return false;
	}
	if (run->mode & MODE_HAS_BRANCH_LOG)
		jit_read_branch_log(run->jit, run->mode, run->held_back);
	if (run->mode & MODE_LOGS_ACCESSES)
		read_access_log(run);
	run->frame->timing_cursor = (uintptr_t)run->jit->timing.log;
	return true;
}

/* The same, for blocks that go on from RIP. Another thread must not wait while those are made. */
static bool begin_logs_anew(struct run *run)
{
	if (!read_logs(run) || soft_is_wanted(&run->jit->soft))
		return false;
	if (is_modelling(run))
		jit_timing_checkpoint(run->cpu, uses_fpu(run));
	return true;
}

/* Puts the vCPU before the site's instruction. Dead flags are cleared: they may show a host
 * address. */
static const uint8_t *stop_at(struct run *run, const struct site *site, bool must_step)
{
	struct x86_cpu *cpu = run->cpu;

	if (site->has_saved_flags)
		take_flags(cpu, run->frame->saved_flags);
	cpu->rflags &= ~(uint64_t)site->dead_flags;
	cpu->rip = address_in(run, site, site->offset);
	run->jit->junk_flags = site->dead_flags;
	run->frame->budget -= (uint64_t)site->uncounted << BUDGET_SHIFT;
	run->frame->access_cursor -= site->logged_accesses * sizeof(struct access_entry);
	if (site->record_words)
		jit_timing_cut(run->jit, site);
	run->must_step = must_step;
	return NULL;
}

static const uint8_t *dispatch(struct run *run)
{
	run->frame->site = 0;
	run->frame->saved_flags = packed_flags(run->cpu);
	run->frame->address = run->cpu->rip;
	return jit_mode_code(run->jit, run->mode)->dispatch;
}

/* It is the branch that faults. It cannot run again, since a call may have pushed over its target.
 */
static const uint8_t *take_back_branch(struct run *run, const struct site *site)
{
	run->cpu->gprs[RSP] -= (uint64_t)(int64_t)site->operand;
	run->frame->budget += (UINT64_C(1) << BUDGET_SHIFT) - 1;
	if (run->mode & MODE_HAS_BRANCH_LOG)
		run->frame->branch_cursor -= sizeof(struct branch_entry);
	run->faults = true;
	return stop_at(run, site, false);
}

/* From RIP on. `link` is the site of a direct jump, or NULL. */
static const uint8_t *enter_page(struct run *run, struct site *link)
{
	struct jit *jit = run->jit;

	if (!begin_logs_anew(run))
		return NULL;

	const bool may_link = !jit_cache_make_room(jit) && link;
	const uint8_t *code = dispatch(run);
	struct code_page *page = jit_map_code(run->cpu, run->mode);

	run->must_step = !page;
	if (!page)
		return NULL;
	if (may_link)
		return jit_link_far(jit, link, page);
	jit_publish_block(jit, page, run->cpu->rip & GUEST_PAGE_OFFSET);
	return code;
}

static const uint8_t *after_table_miss(struct run *run, const struct site *site)
{
	if (site->kind == SITE_BRANCH && !x86_is_canonical(run->frame->address))
		return take_back_branch(run, site);
	take_flags(run->cpu, run->frame->saved_flags);
	run->cpu->rip = run->frame->address;
	return enter_page(run, NULL);
}

static const uint8_t *after_far_link(struct run *run, struct site *site)
{
	if (site->has_saved_flags)
		take_flags(run->cpu, run->frame->saved_flags);
	run->cpu->rip = address_in(run, site, site->operand);
	return enter_page(run, site);
}

static const uint8_t *after_link(struct run *run, const struct site *site)
{
	struct jit *jit = run->jit;

	if (site->has_saved_flags)
		take_flags(run->cpu, run->frame->saved_flags);
	run->cpu->rip = address_in(run, site, site->offset);
	if (!begin_logs_anew(run))
		return NULL;
	if (jit_cache_make_room(jit))
		return dispatch(run);

	const uint8_t *block =
		jit_block_at(jit, &jit->low->pages[site->page], site->offset,
			     flags_place_of(site->has_saved_flags, site->has_changed_flags));

	link_jump(jit->buffer + site->jump, block);
	return block;
}

/* The check has left the entry's offset in REG_SCRATCH, and has taken its tag from the address. */
static const uint8_t *after_tlb_miss(struct run *run, const struct site *site)
{
	struct jit *jit = run->jit;
	const enum x86_privilege privilege = run->mode & MODE_PRIVILEGE;
	const struct tlb_entry *entry =
		&jit->low->tlbs[privilege][run->frame->scratch / sizeof(*entry)];
	const uint64_t address =
		run->frame->address + (site->writes ? entry->write_tag : entry->read_tag);
	const bool crosses =
		(address & GUEST_PAGE_OFFSET) + (uint32_t)site->operand > GUEST_PAGE_SIZE;
	uint64_t physical;

	/* One turn can write to more pages than a migration sends while it holds the guest. */
	if (jit->soft.machine->memory.dirty_pages && !machine_should_run(jit->soft.machine)) {
		soft_request_leave(&jit->soft);
		return stop_at(run, site, true);
	}
	if (!crosses &&
	    jit_tlb_fill(run->cpu, address, site->writes_first ? SOFT_WRITE : SOFT_READ,
			 privilege) &&
	    jit_tlb_lookup(&jit->soft, address, site->writes ? SOFT_WRITE : SOFT_READ, privilege,
			   &physical))
		return jit->buffer + site->code;
	if (site->kind == SITE_SHARED_ACCESS && (crosses || site->writes != site->writes_first) &&
	    jit_cache_has_room(jit))
		return jit_unshare(jit, site);
	return stop_at(run, site, true);
}

/* The stepper runs it this once. If the next page has lost its code, the block is of no more use.
 */
static const uint8_t *after_straddle(struct run *run, const struct site *site)
{
	struct jit *jit = run->jit;
	const struct code_page *page = &jit->low->pages[site->page];

	stop_at(run, site, true);
	if (!read_logs(run))
		return NULL;
	if (jit->low->pages[site->operand].ram)
		jit_map_next_code(jit, page);
	else
		jit_drop_code(jit, page->ram);
	return NULL;
}

/* Returns where to go on, or NULL. */
static const uint8_t *after_exit(struct run *run)
{
	const uint32_t number = run->frame->site;
	struct site *site = &run->jit->sites[number % SITE_MARK];

	if (run->jit->trap >= 0)
		return stop_at(run, jit_site_before(run->jit, run->jit->trap_code), true);
	if (number & SITE_MARK)
		return after_table_miss(run, site);
	if (site->kind == SITE_FAR_LINK || site->kind == SITE_FAR_JCC)
		return after_far_link(run, site);
	if (site->kind == SITE_STRADDLE)
		return after_straddle(run, site);
	if (site->kind == SITE_LINK)
		return after_link(run, site);
	if (site->kind == SITE_ACCESS || site->kind == SITE_SHARED_ACCESS)
		return after_tlb_miss(run, site);
	return stop_at(run, site, site->kind == SITE_STEP);
}

static int32_t largest_budget(uint32_t mode)
{
	if (mode & (MODE_HAS_BRANCH_LOG | MODE_LOGS_ACCESSES))
		return MAX_LOGGED_BUDGET;
	return mode & MODE_TIMED ? MAX_TIMED_BUDGET : MAX_BUDGET;
}

bool jit_run_blocks(struct x86_cpu *cpu, uint32_t mode)
{
	struct soft *soft = cpu->soft;
	struct jit *jit = jit_of(soft);
	struct jit_frame *frame = &jit->low->frame;
	const int32_t budget = MIN(soft->left, largest_budget(mode));
	struct run run = { cpu, jit, frame, mode, .held_back = soft->left - budget };

	frame->budget = (uint64_t)budget << BUDGET_SHIFT;
	frame->system_flags = cpu->rflags & ~X86_ARITHMETIC_FLAGS;
	frame->fs_base = cpu->segments[FS].base;
	frame->gs_base = cpu->segments[GS].base;
	frame->sti_exits = soft->interrupt_masked;
	if (!jit->modes[mode].dispatch)
		jit_cache_make_room(jit);
	if (is_modelling(&run))
		jit_timing_checkpoint(cpu, uses_fpu(&run));
	for (const uint8_t *code = dispatch(&run); code; code = after_exit(&run))
		jit_run_code(cpu, code, uses_fpu(&run));
	if (!run.to_run_again)
		read_logs(&run);
	cpu->rflags = frame->system_flags | (cpu->rflags & X86_ARITHMETIC_FLAGS);
	soft->left = run.held_back + (int32_t)(frame->budget >> BUDGET_SHIFT);
	soft->pending[VPMU_EVENT_BRANCHES] += frame->budget & MAX_BUDGET;
	if (!run.to_run_again) {
		if (run.faults) {
			x86_mark_rollback(cpu);
			x86_raise(cpu, VECTOR_GP, 0);
		}
		return run.must_step;
	}
	soft_cut_budget(soft, (int32_t)run.to_run_again);
	soft->is_behind_model = jit->is_exact = true;
	jit->junk_flags = 0;
	return false;
}
