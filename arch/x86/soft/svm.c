/* SPDX-License-Identifier: MIT */
/* VMRUN and #VMEXIT (APM volume 2, chapter 15). */
#include "arch/x86/soft/cpu.h"
#include "vmm/dirty_log.h"

/* NULL unless the address is that of a page of RAM. */
static const struct vmcb *vmcb_at(const struct x86_cpu *cpu, uint64_t address)
{
	return address & GUEST_PAGE_OFFSET ?
		       NULL :
		       guest_memory_at(&cpu->soft->machine->memory, address, GUEST_PAGE_SIZE);
}

/* For an address that vmcb_at() has accepted. */
static struct vmcb *writable_vmcb(struct x86_cpu *cpu, uint64_t address)
{
	const struct guest_memory *memory = &cpu->soft->machine->memory;
	struct vmcb *vmcb = guest_memory_at(memory, address, sizeof(*vmcb));

	soft_ram_written(cpu->soft, address, sizeof(*vmcb));
	dirty_log_mark(memory, vmcb, sizeof(*vmcb));
	return vmcb;
}

static uint64_t operand_address(const struct x86_cpu *cpu)
{
	return x86_wrap_address(cpu, cpu->gprs[RAX]);
}

void svm_tell_pmu(const struct x86_cpu *cpu)
{
	if (cpu->soft->cpu->vcpu->pmu)
		vpmu_set_svm(cpu->soft->cpu->vcpu->pmu, cpu->svm.in_guest     ? VPMU_SVM_GUEST :
							cpu->efer & EFER_SVME ? VPMU_SVM_HOST :
										VPMU_SVM_OFF);
}

/* Nested tables have the format of the host's own. */
static void set_nested_paging(const struct x86_cpu *cpu, struct svm *svm)
{
	svm->nested_paging = (struct x86_paging){ .memory = &cpu->soft->machine->memory,
						  .cr0 = svm->host.cr0,
						  .cr3 = svm->control.n_cr3,
						  .cr4 = svm->host.cr4 & ~X86_CR4_LA57,
						  .efer = svm->host.efer,
						  .physical_bits = SOFT_PHYSICAL_BITS,
						  .lacks_1g_pages = true,
						  .lacks_pse36 = true,
						  .is_amd = true };
}

bool svm_restored(struct x86_cpu *cpu)
{
	struct svm *svm = &cpu->svm;

	set_nested_paging(cpu, svm);
	if (!svm->in_guest || vmcb_at(cpu, svm->vmcb_address))
		return true;
	svm->in_guest = false;
	return false;
}

static void report_exit(struct vmcb_control *control, const struct svm_exit *exit)
{
	control->exit_code = (uint64_t)(int64_t)exit->code;
	control->exit_info1 = exit->info1;
	control->exit_info2 = exit->info2;
	control->exit_int_info = exit->int_info;
	control->next_rip = exit->next_rip;
	control->event_inj = 0;
}

/* To a host that single-steps, VMRUN ends here. */
static void return_to_host(struct x86_cpu *cpu)
{
	cpu->svm.gif_clear = true;
	cpu->debug_hits = cpu->rflags & X86_EFLAGS_TF ? DR6_BS : 0;
}

static void leave_guest(struct x86_cpu *cpu, struct svm_exit exit)
{
	struct svm *svm = &cpu->svm;
	struct vmcb *vmcb = writable_vmcb(cpu, svm->vmcb_address);

	report_exit(&vmcb->control, &exit);
	x86_save_world(cpu, &vmcb->state);
	vmcb->control.interrupt_state = cpu->shadow ? INTERRUPT_SHADOW : 0;
	vmcb->control.virtual_interrupt = svm->control.virtual_interrupt;

	svm->host.cr2 = vmcb->state.cr2;
	svm->host.dr6 = vmcb->state.dr6;
	svm->host.dr7 &= ~(uint64_t)DR7_ENABLES;
	svm->in_guest = false;
	x86_load_world(cpu, &svm->host);
	return_to_host(cpu);
	cpu->shadow = SHADOW_NONE;
	svm_tell_pmu(cpu);
}

static uint64_t pack_event(const struct x86_event *event)
{
	/* INT3 and INTO are exceptions, though they are delivered as INT is. */
	const bool is_int3 = event->software_size == 1;
	const uint64_t type = event->is_exception || is_int3 ? EVENT_EXCEPTION :
			      event->software_size	     ? EVENT_SOFTWARE_INTERRUPT :
			      event->is_nmi		     ? EVENT_NMI :
							       EVENT_INTR;

	return EVENT_VALID | type << EVENT_TYPE_SHIFT | event->vector |
	       (event->has_error_code ? EVENT_HAS_ERROR_CODE : 0) |
	       (uint64_t)event->error_code << EVENT_ERROR_CODE_SHIFT;
}

static struct x86_event injected_event(const struct vmcb *vmcb)
{
	const uint64_t event = vmcb->control.event_inj;
	const enum svm_event_type type = svm_event_type(event);
	const uint8_t vector = type == EVENT_NMI ? VECTOR_NMI : (uint8_t)event;
	const uint64_t size = vmcb->control.next_rip - vmcb->state.rip;
	const bool pushes_next_rip =
		type == EVENT_SOFTWARE_INTERRUPT ||
		(type == EVENT_EXCEPTION && (vector == VECTOR_BP || vector == VECTOR_OF));

	return (struct x86_event){
		.vector = vector,
		.has_error_code = event & EVENT_HAS_ERROR_CODE,
		.is_exception = type == EVENT_EXCEPTION && !pushes_next_rip,
		.is_nmi = type == EVENT_NMI,
		.is_injected = true,
		.software_size =
			pushes_next_rip && size <= X86_MAX_INSTRUCTION_SIZE ? (uint8_t)size : 0,
		.error_code = (uint32_t)(event >> EVENT_ERROR_CODE_SHIFT),
	};
}

static void enter_guest(struct x86_cpu *cpu)
{
	struct svm *svm = &cpu->svm;
	const uint64_t address = operand_address(cpu);
	/* A copy, since a device may write there between the checks and the use. */
	const struct vmcb vmcb = *vmcb_at(cpu, address);

	if (!vmcb_is_legal(&vmcb, SOFT_PHYSICAL_BITS)) {
		report_exit(&writable_vmcb(cpu, address)->control,
			    &(struct svm_exit){ .code = VMEXIT_INVALID });
		return return_to_host(cpu);
	}
	x86_save_world(cpu, &svm->host);
	svm->vmcb_address = address;
	svm->control = vmcb.control;
	svm->in_guest = true;
	svm->gif_clear = false;
	set_nested_paging(cpu, svm);
	x86_load_world(cpu, &vmcb.state);
	cpu->shadow = vmcb.control.interrupt_state & INTERRUPT_SHADOW ? SHADOW_STI : SHADOW_NONE;
	svm_tell_pmu(cpu);
	if (vmcb.control.event_inj & EVENT_VALID)
		x86_deliver(cpu, injected_event(&vmcb));
}

/* VMRUN counts as the host's. */
static void vmrun(struct x86_cpu *cpu)
{
	cpu->rip = cpu->next_rip;
	cpu->soft->left--;
	soft_flush_counts(cpu->soft);
	cpu->is_unfinished = true;
	cpu->traps_afterwards = false;
	cpu->shadow = SHADOW_NONE;
	enter_guest(cpu);
	cpu->next_shadow = cpu->shadow;
}

void svm_instruction(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t address = operand_address(cpu);

	if (!(cpu->efer & EFER_SVME) || !x86_uses_descriptors(cpu))
		x86_raise(cpu, VECTOR_UD, 0);
	x86_require(cpu, !cpu->cpl);
	if (op->mnemonic == ZYDIS_MNEMONIC_STGI || op->mnemonic == ZYDIS_MNEMONIC_CLGI) {
		cpu->svm.gif_clear = op->mnemonic == ZYDIS_MNEMONIC_CLGI;
		return;
	}
	if (op->mnemonic == ZYDIS_MNEMONIC_INVLPGA)
		return;
	x86_require(cpu, vmcb_at(cpu, address));
	if (op->mnemonic == ZYDIS_MNEMONIC_VMLOAD)
		x86_load_system_state(cpu, &vmcb_at(cpu, address)->state);
	else if (op->mnemonic == ZYDIS_MNEMONIC_VMSAVE)
		x86_save_system_state(cpu, &writable_vmcb(cpu, address)->state);
	else
		vmrun(cpu);
}

bool svm_exit_on_instruction(struct x86_cpu *cpu, const struct x86_op *op)
{
	struct svm_exit exit;

	if (!cpu->svm.in_guest || !svm_find_intercept(cpu, op, &exit))
		return false;
	soft_flush_counts(cpu->soft);
	cpu->soft->must_leave = true;
	leave_guest(cpu, exit);
	return true;
}

bool svm_exit_on(struct x86_cpu *cpu, enum svm_exit_code code)
{
	if (!cpu->svm.in_guest || !vmcb_intercepts(&cpu->svm.control, code))
		return false;
	leave_guest(cpu, (struct svm_exit){ .code = code });
	return true;
}

bool svm_exit_on_exception(struct x86_cpu *cpu, const struct x86_event *exception,
			   const struct x86_event *during)
{
	struct svm_exit exit = { VMEXIT_EXCP0 + exception->vector, exception->error_code,
				 exception->address, .int_info = during ? pack_event(during) : 0 };

	if (exception->nested_error_code) {
		exit.code = VMEXIT_NPF;
		exit.info1 = exception->nested_error_code;
	} else if (!cpu->svm.in_guest || !exception->is_exception || exception->is_injected ||
		   !vmcb_intercepts(&cpu->svm.control, exit.code)) {
		return false;
	}
	if (during && during->software_size)
		exit.next_rip = cpu->rip + during->software_size;
	leave_guest(cpu, exit);
	return true;
}

bool svm_physical_interrupts_enabled(const struct x86_cpu *cpu)
{
	const struct svm *svm = &cpu->svm;
	const bool is_hosts = svm->in_guest && svm->control.virtual_interrupt & V_INTR_MASKING;

	return (is_hosts ? svm->host.rflags : cpu->rflags) & X86_EFLAGS_IF;
}

bool svm_has_virtual_interrupt(const struct svm *svm)
{
	const uint64_t request = svm->control.virtual_interrupt;

	return svm->in_guest && request & V_IRQ &&
	       (request & V_IGN_TPR || (request >> V_INTR_PRIO_SHIFT & V_TPR) > (request & V_TPR));
}

void svm_take_virtual_interrupt(struct x86_cpu *cpu)
{
	uint64_t *request = &cpu->svm.control.virtual_interrupt;

	if (svm_exit_on(cpu, VMEXIT_VINTR))
		return;
	*request &= ~V_IRQ;
	x86_deliver(cpu,
		    (struct x86_event){ .vector = (uint8_t)(*request >> V_INTR_VECTOR_SHIFT) });
}
