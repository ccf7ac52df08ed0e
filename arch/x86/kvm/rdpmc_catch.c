/* SPDX-License-Identifier: MIT */
/* Catches the entry to the guest's #GP handler. */
#include <string.h>

#include "arch/x86/cpu.h"
#include "arch/x86/descriptor.h"
#include "arch/x86/kvm/kvm.h"
#include "arch/x86/layout.h"
#include "arch/x86/options.h"
#include "vmm/dirty_log.h"

#define OPCODE_OUT_IMM8 0xe6

static const uint8_t patch_code[RDPMC_PATCH_SIZE] = { OPCODE_OUT_IMM8, PORT_RDPMC_CATCH };
static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

static struct rdpmc_patches *patches_of(const struct kvm_cpu *cpu)
{
	return &((struct x86_kvm_vm *)cpu->vm->arch)->patches;
}

static bool uses_breakpoint(const struct kvm_cpu *cpu)
{
	return x86_options(&cpu->vm->machine->config)->rdpmc == RDPMC_BREAKPOINT;
}

static bool is_applied(const struct rdpmc_patch *patch)
{
	return *patch->code[0] == patch_code[0] && *patch->code[1] == patch_code[1];
}

static void apply(struct rdpmc_patch *patch)
{
	for (size_t i = 0; i < RDPMC_PATCH_SIZE; i++) {
		patch->original[i] = *patch->code[i];
		*patch->code[i] = patch_code[i];
	}
}

/* A guest that has since written its own bytes there keeps them. */
static void revert(const struct kvm_cpu *cpu, const struct rdpmc_patch *patch)
{
	if (!is_applied(patch))
		return;
	for (size_t i = 0; i < RDPMC_PATCH_SIZE; i++) {
		*patch->code[i] = patch->original[i];
		dirty_log_mark(&cpu->vm->machine->memory, patch->code[i], 1);
	}
}

static struct rdpmc_patch *find_patch(struct rdpmc_patches *patches, const uint8_t *code)
{
	for (size_t i = 0; code && i < RDPMC_MAX_PATCHES; i++)
		if (patches->slots[i].users && patches->slots[i].code[0] == code)
			return &patches->slots[i];
	return NULL;
}

static struct rdpmc_patch *take_patch(struct rdpmc_patches *patches, uint8_t *first,
				      uint8_t *second)
{
	struct rdpmc_patch *patch = find_patch(patches, first);

	if (!patch) {
		for (patch = patches->slots; patch->users;)
			patch++;
		*patch = (struct rdpmc_patch){ .code = { first, second } };
	}
	patch->users++;
	return patch;
}

/* Whether to leave one patch for the one at `code`, or for none, would change the guest's code. */
static bool move_rewrites_code(struct rdpmc_patches *patches, const struct rdpmc_patch *from,
			       const uint8_t *code)
{
	const struct rdpmc_patch *to = find_patch(patches, code);

	return (from && from->users == 1) || (code && (!to || !is_applied(to)));
}

static void move_patch(struct kvm_cpu *cpu)
{
	struct rdpmc_catch *catch = &x86_kvm_cpu(cpu)->catch;
	struct rdpmc_patches *patches = patches_of(cpu);
	const struct x86_paging paging = x86_kvm_paging(cpu);
	uint8_t *second = x86_virtual_at(&paging, catch->site + 1);
	uint8_t *first = catch->site && second ? x86_virtual_at(&paging, catch->site) : NULL;

	g_mutex_lock(&patches->lock);

	/* vCPUs share a handler. If each stopped all the others, the cost would be quadratic. */
	const bool exclusive = move_rewrites_code(patches, catch->patch, first);

	if (exclusive) {
		g_mutex_unlock(&patches->lock);
		kvm_begin_exclusive(cpu);
		g_mutex_lock(&patches->lock);
	}
	if (catch->patch && !--catch->patch->users)
		revert(cpu, catch->patch);
	catch->patch = first ? take_patch(patches, first, second) : NULL;
	if (exclusive && catch->patch && (catch->patch->users == 1 || !is_applied(catch->patch)))
		apply(catch->patch);
	g_mutex_unlock(&patches->lock);
	if (exclusive)
		kvm_end_exclusive(cpu);
}

static void move_breakpoint(struct kvm_cpu *cpu)
{
	x86_kvm_cpu(cpu)->debug.breakpoint = x86_kvm_cpu(cpu)->catch.site;
	x86_debug_resume(cpu);
}

static void move_catch(struct kvm_cpu *cpu)
{
	if (uses_breakpoint(cpu))
		move_breakpoint(cpu);
	else
		move_patch(cpu);
}

static bool is_current(const struct rdpmc_catch *catch, const struct kvm_sregs *sregs)
{
	return catch->gate && catch->idt_base == sregs->idt.base &&
	       memcmp(catch->gate, &catch->gate_copy, catch->gate_size) == 0 &&
	       (!catch->patch || is_applied(catch->patch));
}

/* With indirect branch tracking, a handler that does not begin with its ENDBR64 faults. */
static void choose_site(struct rdpmc_catch *catch, const struct x86_paging *paging,
			uint64_t handler)
{
	uint8_t code[sizeof(endbr64)];

	catch->after_endbr =
		handler && x86_read_virtual(paging, handler, code, sizeof(code)) == sizeof(code) &&
		memcmp(code, endbr64, sizeof(code)) == 0;
	catch->site = handler + (catch->after_endbr ? sizeof(endbr64) : 0);
}

void rdpmc_follow_idt(struct kvm_cpu *cpu)
{
	struct rdpmc_catch *catch = &x86_kvm_cpu(cpu)->catch;
	const struct kvm_sregs *sregs = x86_kvm_sregs(cpu);

	if (is_current(catch, sregs))
		return;

	const struct x86_paging paging = x86_kvm_paging(cpu);
	const uint64_t offset = VECTOR_GP * sizeof(struct gate);
	const uint64_t address = sregs->idt.base + offset;
	struct gate gate = { 0 };
	const bool found =
		sregs->efer & EFER_LMA && sregs->idt.limit >= offset + sizeof(gate) - 1 &&
		x86_read_virtual(&paging, address, &gate, sizeof(gate)) == sizeof(gate) &&
		gate.low & DESCRIPTOR_PRESENT;

	catch->gate = found ? x86_virtual_at(&paging, address) : NULL;
	if (!found && !catch->site)
		return;
	choose_site(catch, &paging, found ? gate_handler(gate) : 0);
	catch->idt_base = sregs->idt.base;
	catch->gate_copy = gate;
	catch->gate_size = MIN(sizeof(gate), GUEST_PAGE_SIZE - (address & GUEST_PAGE_OFFSET));
	move_catch(cpu);
}

void rdpmc_set_running(struct kvm_cpu *cpu, bool running)
{
	struct rdpmc_catch *catch = &x86_kvm_cpu(cpu)->catch;

	/* The registers in kvm_run are from before the pause. */
	x86_kvm_cpu(cpu)->fresh = 0;
	if (running && catch->suspended)
		rdpmc_follow_idt(cpu);
	catch->suspended = !running && catch->site;
	if (!catch->suspended)
		return;
	catch->site = 0;
	catch->gate = NULL;
	move_catch(cpu);
}

/* A pause must wait while RIP is inside the patch, which would be back when the guest resumes. */
static bool may_step(struct kvm_cpu *cpu, uint64_t site)
{
	struct machine *machine = cpu->vm->machine;

	return machine_should_run(machine) ||
	       (machine->state != RUN_STATE_STOPPED && x86_kvm_regs(cpu)->rip != site);
}

/* Runs the handler's first instructions, with the catch out of the way, until they are behind. */
static void step_past(struct kvm_cpu *cpu, uint64_t site, uint32_t size)
{
	bool kicked = false;

	for (uint32_t steps = 0; steps < size && may_step(cpu, site);) {
		x86_debug_step(cpu, false);
		kicked |= kvm_cpu_take_kick(cpu);
		kvm_cpu_enter(cpu);
		x86_kvm_new_exit(cpu);
		if (cpu->run->exit_reason == KVM_EXIT_DEBUG)
			steps++;
		else if (cpu->run->exit_reason != KVM_EXIT_INTR)
			break;
		if (x86_kvm_regs(cpu)->rip - site >= size)
			break;
	}
	if (kicked)
		cpu->run->immediate_exit = 1;
	x86_debug_resume(cpu);
}

static void finish_step(struct kvm_cpu *cpu)
{
	if (cpu->run->exit_reason != KVM_EXIT_DEBUG)
		cpu->exit_pending = true;
}

/* Another vCPU's RDPMC would go uncaught while the patch is lifted, so none may run. */
static void step_over_patch(struct kvm_cpu *cpu, const uint8_t *code, uint64_t site)
{
	struct rdpmc_patches *patches = patches_of(cpu);

	/* KVM would otherwise skip the OUT at the next entry, whatever stands there by then. */
	kvm_cpu_complete(cpu);
	x86_kvm_new_exit(cpu);
	x86_kvm_regs(cpu)->rip = site;
	kvm_cpu_call(cpu, KVM_SET_REGS, x86_kvm_regs(cpu));

	kvm_begin_exclusive(cpu);
	g_mutex_lock(&patches->lock);

	struct rdpmc_patch *patch = find_patch(patches, code);

	if (patch) {
		revert(cpu, patch);
		step_past(cpu, site, RDPMC_PATCH_SIZE);
		apply(patch);
		finish_step(cpu);
	}
	g_mutex_unlock(&patches->lock);
	kvm_end_exclusive(cpu);
}

/* Whether RIP has passed the OUT depends on how KVM ran it. */
static bool handle_port(struct kvm_cpu *cpu)
{
	struct rdpmc_patches *patches = patches_of(cpu);
	const struct rdpmc_catch *catch = &x86_kvm_cpu(cpu)->catch;
	const uint64_t rip = x86_kvm_regs(cpu)->rip;
	const bool is_own = catch->patch && rip - catch->site <= RDPMC_PATCH_SIZE;

	if (is_own && rdpmc_emulate(cpu, catch->after_endbr))
		return true;

	const struct x86_paging paging = x86_kvm_paging(cpu);

	for (uint64_t passed = 0; passed <= RDPMC_PATCH_SIZE; passed += RDPMC_PATCH_SIZE) {
		const uint64_t site = rip - passed;
		const uint8_t *code = x86_virtual_at(&paging, site);
		uint8_t original[RDPMC_PATCH_SIZE];

		g_mutex_lock(&patches->lock);

		const struct rdpmc_patch *patch = find_patch(patches, code);

		if (patch)
			memcpy(original, patch->original, sizeof(original));
		g_mutex_unlock(&patches->lock);
		if (!patch)
			continue;
		if ((is_own || !rdpmc_emulate(cpu, false)) &&
		    !rdpmc_run_displaced(cpu, site, original, sizeof(original)))
			step_over_patch(cpu, code, site);
		return true;
	}
	return false;
}

static void handle_breakpoint(struct kvm_cpu *cpu)
{
	const struct kvm_debug_exit_arch *exit = &cpu->run->debug.arch;
	const uint64_t site = x86_kvm_cpu(cpu)->debug.breakpoint;

	if (!site || !(exit->dr6 & DR6_B0) || exit->pc != site) {
		x86_debug_handle_trap(cpu);
	} else if (!rdpmc_emulate(cpu, x86_kvm_cpu(cpu)->catch.after_endbr) &&
		   !rdpmc_run_displaced(cpu, site, NULL, 1)) {
		step_past(cpu, site, 1);
		finish_step(cpu);
	}
}

bool rdpmc_handle_exit(struct kvm_cpu *cpu)
{
	const struct kvm_run *run = cpu->run;

	if (run->exit_reason == KVM_EXIT_DEBUG) {
		handle_breakpoint(cpu);
		return true;
	}
	return run->exit_reason == KVM_EXIT_IO && run->io.port == PORT_RDPMC_CATCH &&
	       run->io.direction == KVM_EXIT_IO_OUT && handle_port(cpu);
}
