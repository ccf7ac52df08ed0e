/* SPDX-License-Identifier: MIT */
#include "arch/x86/kvm/debug.h"

#include "arch/x86/cpu.h"
#include "arch/x86/kvm/kvm.h"

#define DR7_G0		0x402
#define DR6_BREAKPOINTS 0xfU
#define STRAY_WAIT_US	(10 * G_TIME_SPAN_SECOND) /* the thread may have been killed instead */

bool x86_debug_blocks_interrupts(const struct kvm_cpu *cpu)
{
	return ((const struct x86_kvm_vm *)cpu->vm->arch)->debug_controls & KVM_GUESTDBG_BLOCKIRQ;
}

static void set_debug(struct kvm_cpu *cpu, uint32_t control, uint64_t breakpoint)
{
	struct kvm_guest_debug debug = { .control = control };

	if (breakpoint) {
		debug.control |= KVM_GUESTDBG_USE_HW_BP;
		debug.arch.debugreg[0] = breakpoint;
		debug.arch.debugreg[7] = DR7_G0;
	}
	if (debug.control)
		debug.control |= KVM_GUESTDBG_ENABLE;
	kvm_cpu_call(cpu, KVM_SET_GUEST_DEBUG, &debug);
}

void x86_debug_step(struct kvm_cpu *cpu, bool keep_breakpoint)
{
	const uint32_t block = x86_debug_blocks_interrupts(cpu) ? KVM_GUESTDBG_BLOCKIRQ : 0;

	set_debug(cpu, KVM_GUESTDBG_SINGLESTEP | block,
		  keep_breakpoint ? x86_kvm_cpu(cpu)->debug.breakpoint : 0);
}

static bool trap_flag_is_astray(struct x86_debug *debug)
{
	if (debug->stray_until < g_get_monotonic_time())
		debug->stray_until = 0;
	return debug->stray_until;
}

void x86_debug_resume(struct kvm_cpu *cpu)
{
	struct x86_debug *debug = &x86_kvm_cpu(cpu)->debug;

	/* Even with no breakpoint set, this control brings the guest's debug exceptions here. */
	set_debug(cpu, trap_flag_is_astray(debug) ? KVM_GUESTDBG_USE_HW_BP : 0, debug->breakpoint);
}

void x86_debug_expect_stray_trap(struct kvm_cpu *cpu, uint64_t cr3)
{
	struct x86_debug *debug = &x86_kvm_cpu(cpu)->debug;

	debug->stray_cr3 = cr3 & ~GUEST_PAGE_OFFSET;
	debug->stray_until = g_get_monotonic_time() + STRAY_WAIT_US;
}

static void reflect_debug_exception(struct kvm_cpu *cpu, uint64_t dr6)
{
	struct kvm_debugregs debug;
	struct kvm_vcpu_events events;

	if (!kvm_cpu_call(cpu, KVM_GET_DEBUGREGS, &debug) ||
	    !kvm_cpu_call(cpu, KVM_GET_VCPU_EVENTS, &events))
		return;
	debug.dr6 = (uint32_t)dr6 & ~DR6_BREAKPOINTS;
	events.exception.injected = 1;
	events.exception.nr = VECTOR_DB;
	events.exception.has_error_code = 0;
	events.flags = 0;
	if (kvm_cpu_call(cpu, KVM_SET_DEBUGREGS, &debug))
		kvm_cpu_call(cpu, KVM_SET_VCPU_EVENTS, &events);
}

void x86_debug_handle_trap(struct kvm_cpu *cpu)
{
	struct x86_debug *debug = &x86_kvm_cpu(cpu)->debug;
	const uint64_t dr6 = cpu->run->debug.arch.dr6;
	const bool is_stray = dr6 & DR6_BS && trap_flag_is_astray(debug) &&
			      (x86_kvm_sregs(cpu)->cr3 & ~GUEST_PAGE_OFFSET) == debug->stray_cr3;

	if (is_stray) {
		debug->stray_until = 0;
		x86_kvm_regs(cpu)->rflags &= ~X86_EFLAGS_TF;
		kvm_cpu_call(cpu, KVM_SET_REGS, x86_kvm_regs(cpu));
	}
	x86_debug_resume(cpu);
	if (!is_stray)
		reflect_debug_exception(cpu, dr6);
}
