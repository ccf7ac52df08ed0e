/* SPDX-License-Identifier: MIT */
/* An x86 vCPU on KVM, as a sample finds it. */
#include "arch/x86/cpu.h"
#include "arch/x86/kvm/kvm.h"

static bool translate(const struct cpu_view *view, uint64_t address, uint64_t *physical)
{
	const struct x86_paging paging = x86_kvm_paging(view->cpu);

	return x86_physical_address(&paging, address, physical);
}

static void view(struct vcpu *vcpu, struct cpu_view *view)
{
	struct kvm_cpu *cpu = vcpu->engine_data;
	const struct kvm_regs *regs = x86_kvm_regs(cpu);
	const struct kvm_sregs *sregs = x86_kvm_sregs(cpu);

	view->has_frames = sregs->efer & EFER_LMA && sregs->cs.l;
	view->frame = (struct stopped_frame){ regs->rip + (view->has_frames ? 0 : sregs->cs.base),
					      regs->rsp, regs->rbp, .mode = x86_kvm_mode(cpu) };
	view->translate = translate;
	view->cpu = cpu;
	view->trap_entry = x86_trap_entry(view, sregs->idt.base);
}

static bool read_register(struct vcpu *vcpu, const struct cpu_register *reg, uint64_t *words)
{
	struct kvm_cpu *cpu = vcpu->engine_data;
	const struct x86_kvm_vm *vm = cpu->vm->arch;
	const struct kvm_regs *r = x86_kvm_regs(cpu);
	const struct x86_general_state general = {
		{ r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi, r->r8, r->r9,
		  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 },
		r->rip,
		r->rflags,
		x86_kvm_sregs(cpu)->cs.selector,
		x86_kvm_sregs(cpu)->ss.selector,
	};

	return x86_read_general(&general, reg, words) ||
	       xsave_read_register(&vm->xsave, x86_kvm_xsave(cpu), sizeof(struct kvm_xsave), reg,
				   words);
}

const struct view_ops x86_kvm_view_ops = { view, read_register };
