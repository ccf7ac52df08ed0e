/* SPDX-License-Identifier: MIT */
/*
 * Passes a real #GP on, by emulating the instructions that the catch displaces. It knows those with
 * which exception handlers begin, and declines any that would fault.
 */
#include <cpuid.h>
#include <string.h>

#include "arch/x86/cpu.h"
#include "arch/x86/decode.h"
#include "arch/x86/kvm/kvm.h"
#include "arch/x86/kvm/operands.h"
#include "vmm/dirty_log.h"

#define CR4_CET		 (UINT64_C(1) << 23)
#define CPUID_7_EBX_SMAP (1U << 20)

/* CLAC follows the host's CPU, whatever the guest's CPUID says. */
static bool host_has_smap(void)
{
	static _Atomic uint32_t features; /* CPUID is slow on a host that is itself a guest */
	uint32_t eax, ebx, ecx, edx;

	if (!features && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
		features = ebx;
	return features & CPUID_7_EBX_SMAP;
}

static uint64_t width_mask(uint32_t bits)
{
	return UINT64_MAX >> (64 - bits);
}

static bool load(const struct x86_operands *view, const ZydisDecodedOperand *operand,
		 uint64_t *value)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    !x86_general_register(view->regs, operand->reg.value))
		return false;
	/* The stack is RAM that the CPU has just used. Any other address may be a device's. */
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    (operand->mem.base != ZYDIS_REGISTER_RSP ||
	     !x86_memory_allows(view, x86_operand_address(view, operand), operand->size / 8,
				X86_USE_READ)))
		return false;
	*value = x86_operand_value(view, operand) & width_mask(view->decoded.operand_width);
	return true;
}

/* The first store to a page is left to the CPU, which marks the page dirty. */
static bool store_to_memory(const struct x86_operands *view, uint64_t address, uint64_t value)
{
	const uint32_t size = view->decoded.operand_width / 8;
	struct x86_mapping mapping;

	if (address % size || !x86_memory_allows(view, address, size, X86_USE_WRITE) ||
	    !x86_translate(&view->paging, address, &mapping) || !mapping.levels ||
	    !(*mapping.entries[mapping.levels - 1] & PTE_DIRTY))
		return false;

	uint8_t *target = guest_memory_at(view->paging.memory, mapping.physical, size);

	if (target)
		memcpy(target, &value, size);
	dirty_log_mark(view->paging.memory, target, size);
	return target;
}

static bool store(const struct x86_operands *view, const ZydisDecodedOperand *operand,
		  uint64_t value)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.base == ZYDIS_REGISTER_RSP &&
		       store_to_memory(view, x86_operand_address(view, operand), value);

	__u64 *target = x86_general_register(view->regs, operand->reg.value);

	/* Only these widths replace the whole register. */
	if (!target || operand->size < 32)
		return false;
	*target = value & width_mask(operand->size);
	return true;
}

static bool push(const struct x86_operands *view, uint64_t value)
{
	if (view->decoded.operand_width != 64 ||
	    !store_to_memory(view, view->regs->rsp - sizeof(value), value))
		return false;
	view->regs->rsp -= sizeof(value);
	return true;
}

static bool set_flags(const struct x86_operands *view, uint64_t flags, bool set)
{
	view->regs->rflags = set ? view->regs->rflags | flags : view->regs->rflags & ~flags;
	return true;
}

/* `carries` has a bit for each position that gives a carry, or takes a borrow. */
static void set_arithmetic_flags(const struct x86_operands *view, uint64_t result, uint64_t carries)
{
	const uint32_t top = view->decoded.operand_width - 1;

	set_flags(view, X86_EFLAGS_CF, carries >> top & 1);
	set_flags(view, X86_EFLAGS_OF, (carries ^ carries << 1) >> top & 1);
	set_flags(view, X86_EFLAGS_AF, carries >> 3 & 1);
	set_flags(view, X86_EFLAGS_SF, result >> top & 1);
	set_flags(view, X86_EFLAGS_ZF, !(result & width_mask(top + 1)));
	set_flags(view, X86_EFLAGS_PF, !__builtin_parity((uint8_t)result));
}

static bool calculate(const struct x86_operands *view)
{
	const ZydisDecodedOperand *target = &view->operands[0];
	uint64_t a, b, result, carries = 0;

	if (view->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK || !load(view, target, &a) ||
	    !load(view, &view->operands[1], &b))
		return false;
	switch (view->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
		result = a + b;
		carries = (a & b) | ((a | b) & ~result);
		break;
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_CMP:
		result = a - b;
		carries = (~a & b) | ((~a | b) & result);
		break;
	case ZYDIS_MNEMONIC_XOR:
		result = a ^ b;
		break;
	default:
		result = a & b;
		break;
	}
	set_arithmetic_flags(view, result, carries);
	return !(target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) || store(view, target, result);
}

/* `next` comes as the address of the following instruction. */
static bool branch(const struct x86_operands *view, uint64_t *next)
{
	const ZydisDecodedOperand *operand = &view->operands[0];
	const uint64_t link = *next;

	/* Vendors differ on a branch with an operand-size prefix. */
	if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
	    view->decoded.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)
		return false;
	*next += operand->imm.value.u;
	if (!x86_address_is_canonical(view, *next))
		return false;
	/* With CET, a call may have to write a shadow stack too. */
	return view->decoded.mnemonic == ZYDIS_MNEMONIC_JMP ||
	       (!(view->sregs->cr4 & CR4_CET) && push(view, link));
}

static bool execute(const struct x86_operands *view, uint64_t *next)
{
	const ZydisDecodedOperand *operands = view->operands;
	uint64_t value;

	switch (view->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return true;
	case ZYDIS_MNEMONIC_CLAC:
		return host_has_smap() && set_flags(view, X86_EFLAGS_AC, false);
	case ZYDIS_MNEMONIC_CLD:
		return set_flags(view, X86_EFLAGS_DF, false);
	case ZYDIS_MNEMONIC_CLI:
		return set_flags(view, X86_EFLAGS_IF, false);
	case ZYDIS_MNEMONIC_PUSH:
		return load(view, &operands[0], &value) && push(view, value);
	case ZYDIS_MNEMONIC_MOV:
		return load(view, &operands[1], &value) && store(view, &operands[0], value);
	case ZYDIS_MNEMONIC_LEA:
		return operands[1].mem.base == ZYDIS_REGISTER_RSP &&
		       !(view->decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT) &&
		       store(view, &operands[0], x86_operand_address(view, &operands[1]));
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_XOR:
		return calculate(view);
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_CALL:
		return branch(view, next);
	default:
		return false;
	}
}

/*
 * The registers change only if all goes well. Of the instructions that are short enough to have
 * another follow, only a PUSH writes memory, and to do that again is harmless.
 */
bool rdpmc_run_displaced(struct kvm_cpu *cpu, uint64_t site, const uint8_t *original, size_t size)
{
	struct kvm_regs regs = *x86_kvm_regs(cpu);
	struct x86_operands view = { &regs, x86_kvm_sregs(cpu), .paging = x86_kvm_paging(cpu) };
	uint8_t code[RDPMC_PATCH_SIZE + X86_MAX_INSTRUCTION_SIZE];
	const size_t readable = x86_read_virtual(&view.paging, site, code, sizeof(code));
	uint64_t instructions = 0;
	bool branched = false;

	if (!(view.sregs->efer & EFER_LMA) || !view.sregs->cs.l || view.sregs->ss.dpl ||
	    regs.rflags & X86_EFLAGS_TF || readable < size)
		return false;
	if (original)
		memcpy(code, original, size);
	for (regs.rip = site; regs.rip - site < size; instructions++) {
		const size_t offset = regs.rip - site;

		if (branched || !x86_decode_operands(&view, code + offset, readable - offset))
			return false;

		uint64_t next = regs.rip + view.decoded.length;

		if (view.decoded.attributes & ZYDIS_ATTRIB_HAS_ADDRESSSIZE ||
		    !execute(&view, &next))
			return false;
		branched = view.decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
		regs.rip = next;
	}
	*x86_kvm_regs(cpu) = regs;
	x86_kvm_changed(cpu, KVM_SYNC_X86_REGS);

	vpmu_source_set_mode(cpu->vcpu->source, VPMU_MODE_KERNEL);
	vpmu_source_emulated(cpu->vcpu->source, VPMU_EVENT_INSTRUCTIONS, instructions);
	if (branched)
		vpmu_source_emulated(cpu->vcpu->source, VPMU_EVENT_BRANCHES, 1);
	kvm_cpu_pmu_accessed(cpu);
	return true;
}
