/* SPDX-License-Identifier: MIT */
/* The fast ways into and out of a kernel, and the segment bases that it swaps there. */
#include "arch/x86/soft/emulate.h"
#include "arch/x86/soft/segments.h"
#include "vmm/soft/measuring.h"

#define FLAGS_OF_SYSRET (X86_EFLAGS_DEFINED & ~(X86_EFLAGS_RF | X86_EFLAGS_VM))

/* Flat segments, whose descriptors are not read. */
static void enter_ring(struct x86_cpu *cpu, uint32_t cpl, uint64_t code, uint64_t stack,
		       bool is_64_bit, uint64_t rip)
{
	const uint64_t dpl = (uint64_t)cpl << DESCRIPTOR_DPL_SHIFT;

	x86_enter_code(cpu,
		       x86_segment_of((uint16_t)((code & ~SELECTOR_RPL) | cpl),
				      (is_64_bit ? DESCRIPTOR_CODE64 : DESCRIPTOR_CODE32) | dpl),
		       rip);
	cpu->segments[SS] =
		x86_segment_of((uint16_t)((stack & ~SELECTOR_RPL) | cpl), DESCRIPTOR_DATA | dpl);
	cpu->cpl = (uint8_t)cpl;
}

static void check_syscall(struct x86_cpu *cpu)
{
	if (!(cpu->efer & EFER_SCE) ||
	    !(cpu->is_amd ? cpu->cr0 & X86_CR0_PE : x86_in_64_bit_mode(cpu)))
		x86_raise(cpu, VECTOR_UD, 0);
}

void x86_syscall(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t code = cpu->msrs[STAR] >> 32;
	const uint64_t after = cpu->next_rip;
	const bool is_long = cpu->efer & EFER_LMA;

	check_syscall(cpu);
	enter_ring(cpu, 0, code, code + 8, is_long,
		   cpu->msrs[!is_long		     ? STAR :
			     x86_in_64_bit_mode(cpu) ? LSTAR :
						       CSTAR]);
	cpu->gprs[RCX] = after;
	if (is_long)
		cpu->gprs[R11] = cpu->rflags;
	x86_set_flags(cpu,
		      is_long ? cpu->msrs[SFMASK] & X86_EFLAGS_DEFINED :
				X86_EFLAGS_IF | X86_EFLAGS_VM,
		      0);
	cpu->traps_afterwards = cpu->rflags & X86_EFLAGS_TF;
}

void x86_sysret(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t code = cpu->msrs[STAR] >> 48;

	check_syscall(cpu);
	x86_require(cpu, !cpu->cpl);
	enter_ring(cpu, 3, code + (op->is_wide ? 16 : 0), code + 8, op->is_wide, cpu->gprs[RCX]);
	if (cpu->efer & EFER_LMA)
		x86_set_flags(cpu, FLAGS_OF_SYSRET, cpu->gprs[R11]);
	else
		cpu->rflags |= X86_EFLAGS_IF;
	cpu->traps_afterwards = cpu->rflags & X86_EFLAGS_TF;
}

static uint64_t checked_sysenter_cs(struct x86_cpu *cpu)
{
	if (cpu->is_amd && cpu->efer & EFER_LMA)
		x86_raise(cpu, VECTOR_UD, 0);
	x86_require(cpu,
		    cpu->cr0 & X86_CR0_PE && !is_null_selector((uint16_t)cpu->msrs[SYSENTER_CS]));
	return cpu->msrs[SYSENTER_CS];
}

void x86_sysenter(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t code = checked_sysenter_cs(cpu);

	enter_ring(cpu, 0, code, code + 8, cpu->efer & EFER_LMA, cpu->msrs[SYSENTER_EIP]);
	cpu->gprs[RSP] = x86_wrap_address(cpu, cpu->msrs[SYSENTER_ESP]);
	x86_set_flags(cpu, X86_EFLAGS_IF | X86_EFLAGS_VM, 0);
}

void x86_sysexit(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t code = checked_sysenter_cs(cpu) + (op->is_wide ? 32 : 16);

	x86_require(cpu, !cpu->cpl && (!op->is_wide || x86_is_canonical(cpu->gprs[RCX])));
	enter_ring(cpu, 3, code, code + 8, op->is_wide, cpu->gprs[RDX]);
	cpu->gprs[RSP] = x86_wrap_address(cpu, cpu->gprs[RCX]);
}

void x86_swapgs(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint64_t base = cpu->segments[GS].base;

	cpu->segments[GS].base = cpu->msrs[KERNEL_GS_BASE];
	cpu->msrs[KERNEL_GS_BASE] = base;
}

/* ModRM's reg field has GS in its lowest bit, and a write in the next. */
void x86_move_segment_base(struct x86_cpu *cpu, const struct x86_op *op)
{
	uint64_t *base = &cpu->segments[FS + (op->fields[FIELD_REG] & 1)].base;
	const uint32_t size = op->is_wide ? 8 : 4;
	const uint64_t value = x86_read_operand(cpu, op, 0, size);

	if (!(cpu->cr4 & X86_CR4_FSGSBASE))
		x86_raise(cpu, VECTOR_UD, 0);
	if (!(op->fields[FIELD_REG] & 2))
		return x86_write_operand(cpu, op, size, *base);
	x86_require(cpu, x86_is_canonical(value));
	*base = value;
	/* Linux does this whenever it switches tasks, once it is on the next one's stack. */
	if (cpu->soft->measuring && !cpu->cpl && base == &cpu->segments[FS].base)
		measuring_switch_task(cpu->soft, cpu->gprs[RSP], value);
}
