/* SPDX-License-Identifier: MIT */
#include "arch/x86/kvm/foresee.h"

#include <Zydis/Zydis.h>

#include "arch/x86/cpu.h"

#define SSE_BYTES 16

enum access {
	ACCESS_READ,
	ACCESS_WRITE,
	ACCESS_FETCH,
};

struct view {
	const struct kvm_regs *regs;
	const struct kvm_sregs *sregs;
	struct x86_paging paging;
	bool user;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool is_canonical(const struct view *view, uint64_t address)
{
	const uint32_t bits = view->sregs->cr4 & X86_CR4_LA57 ? 57 : 48;

	return (address + (UINT64_C(1) << (bits - 1))) >> bits == 0;
}

static bool page_allows(const struct view *view, uint64_t address, enum access access)
{
	const uint64_t cr4 = view->sregs->cr4;
	struct x86_mapping mapping;

	if (!is_canonical(view, address) || !x86_translate(&view->paging, address, &mapping) ||
	    !x86_virtual_at(&view->paging, address) ||
	    (access == ACCESS_WRITE && !mapping.writable) ||
	    (access == ACCESS_FETCH && !mapping.executable))
		return false;
	if (view->user || !mapping.user)
		return view->user == mapping.user;
	if (access == ACCESS_FETCH)
		return !(cr4 & X86_CR4_SMEP);
	return !(cr4 & X86_CR4_SMAP) || view->regs->rflags & X86_EFLAGS_AC;
}

static bool memory_allows(const struct view *view, uint64_t address, uint32_t size,
			  enum access access)
{
	return page_allows(view, address, access) && page_allows(view, address + size - 1, access);
}

/* Zero for anything but a general register. */
static uint64_t register_value(const struct view *view, ZydisRegister name)
{
	const struct kvm_regs *r = view->regs;
	const uint64_t values[] = {
		r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
		r->r8,	r->r9,	r->r10, r->r11, r->r12, r->r13, r->r14, r->r15
	};
	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	const uint32_t shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return 0;
	return values[whole - ZYDIS_REGISTER_RAX] >> shift &
	       UINT64_MAX >> (64 - ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
}

static bool is_push(const ZydisDecodedOperand *operand)
{
	return operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	       operand->mem.base == ZYDIS_REGISTER_RSP &&
	       operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

/* BT and its kin reach past their operand by a signed number of bits. */
static int64_t bit_string_offset(const struct view *view)
{
	const ZydisDecodedOperand *bit = &view->operands[1];
	const uint32_t unused = 64 - view->decoded.operand_width;

	if (view->decoded.meta.category != ZYDIS_CATEGORY_BITBYTE ||
	    bit->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    bit->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
		return 0;
	return (int64_t)(register_value(view, bit->reg.value) << unused) >> (unused + 3) &
	       -(int64_t)(view->decoded.operand_width / 8);
}

static uint64_t operand_address(const struct view *view, const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *mem = &operand->mem;
	const bool relative = mem->base == ZYDIS_REGISTER_RIP || mem->base == ZYDIS_REGISTER_EIP;
	uint64_t address =
		relative ? view->regs->rip + view->decoded.length : register_value(view, mem->base);

	if (is_push(operand))
		return address - operand->size / 8;
	address += register_value(view, mem->index) * mem->scale + (uint64_t)mem->disp.value +
		   (uint64_t)bit_string_offset(view);
	if (view->decoded.address_width == 32 && mem->base != ZYDIS_REGISTER_RSP)
		address = (uint32_t)address;
	if (mem->segment == ZYDIS_REGISTER_FS)
		return address + view->sregs->fs.base;
	return mem->segment == ZYDIS_REGISTER_GS ? address + view->sregs->gs.base : address;
}

/* Of an operand of up to 64 bits that is known to be readable. */
static uint64_t operand_value(const struct view *view, const ZydisDecodedOperand *operand)
{
	uint64_t value = 0;

	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_value(view, operand->reg.value);
	x86_read_virtual(&view->paging, operand_address(view, operand), &value,
			 MIN(operand->size / 8U, sizeof(value)));
	return value;
}

static uint64_t top_of_stack(const struct view *view)
{
	uint64_t value = 0;

	x86_read_virtual(&view->paging, view->regs->rsp, &value, sizeof(value));
	return value;
}

static bool needs_alignment(const ZydisDecodedInstruction *decoded, uint32_t size)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_MOVUPS:
	case ZYDIS_MNEMONIC_MOVUPD:
	case ZYDIS_MNEMONIC_MOVDQU:
	case ZYDIS_MNEMONIC_LDDQU:
	case ZYDIS_MNEMONIC_PCMPESTRI:
	case ZYDIS_MNEMONIC_PCMPESTRM:
	case ZYDIS_MNEMONIC_PCMPISTRI:
	case ZYDIS_MNEMONIC_PCMPISTRM:
		return false;
	default:
		break;
	}
	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return size >= SSE_BYTES;
	return decoded->meta.exception_class == ZYDIS_EXCEPTION_CLASS_AVX1 ||
	       decoded->meta.exception_class == ZYDIS_EXCEPTION_CLASS_E1 ||
	       decoded->meta.exception_class == ZYDIS_EXCEPTION_CLASS_E1NF;
}

static bool operand_is_safe(const struct view *view, const ZydisDecodedOperand *operand)
{
	const bool written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	const uint32_t size = MAX(operand->size / 8, 1);

	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return !written ||
		       ZydisRegisterGetClass(operand->reg.value) != ZYDIS_REGCLASS_SEGMENT;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
		return true;

	const uint64_t address = operand_address(view, operand);

	return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
	       memory_allows(view, address, size, written ? ACCESS_WRITE : ACCESS_READ) &&
	       !(address % size && needs_alignment(&view->decoded, size));
}

static bool operands_are_safe(const struct view *view)
{
	const ZydisInstructionCategory category = view->decoded.meta.category;

	if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
	    category == ZYDIS_CATEGORY_PREFETCH)
		return true;
	for (uint8_t i = 0; i < view->decoded.operand_count; i++)
		if (!operand_is_safe(view, &view->operands[i]))
			return false;
	return true;
}

static bool is_ordinary(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_SYSTEM:
	case ZYDIS_CATEGORY_UINTR:
	case ZYDIS_CATEGORY_VTX:
	case ZYDIS_CATEGORY_WAITPKG:
	case ZYDIS_CATEGORY_XSAVE:
	case ZYDIS_CATEGORY_XSAVEOPT:
		return false;
	default:
		return !(decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
		       decoded->meta.isa_ext != ZYDIS_ISA_EXT_RTM;
	}
}

static bool operation_is_safe(const struct view *view)
{
	switch (view->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_CLAC:
	case ZYDIS_MNEMONIC_STAC:
		return !view->user;
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
		return !view->user || !(view->sregs->cr4 & X86_CR4_TSD);
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
		return operand_value(view, &view->operands[0]) != 0;
	case ZYDIS_MNEMONIC_POPF:
	case ZYDIS_MNEMONIC_POPFQ:
		return !(top_of_stack(view) & X86_EFLAGS_TF);
	case ZYDIS_MNEMONIC_STI:   /* the trap could end its interrupt shadow ahead of a HLT */
	case ZYDIS_MNEMONIC_PAUSE: /* the guest waits for another CPU; QEMU also skips the trap */
	case ZYDIS_MNEMONIC_CPUID: /* a guest can have it fault */
	case ZYDIS_MNEMONIC_ENTER: /* these two reach memory that their operands do not show */
	case ZYDIS_MNEMONIC_XLAT:
	case ZYDIS_MNEMONIC_MONITOR:
	case ZYDIS_MNEMONIC_MWAIT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return false;
	default:
		return is_ordinary(&view->decoded);
	}
}

static uint64_t branch_target(const struct view *view, const struct foreseen_step *step)
{
	const ZydisDecodedOperand *operand = &view->operands[0];

	if (step->instruction.branch == VPMU_BRANCH_RET)
		return top_of_stack(view);
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return step->next + operand->imm.value.u;
	return operand_value(view, operand);
}

static bool decode(struct view *view, struct x86_instruction *instruction)
{
	uint8_t code[X86_MAX_INSTRUCTION_SIZE];
	const size_t size = x86_read_virtual(&view->paging, view->regs->rip, code, sizeof(code));
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return x86_decode(code, size, X86_CODE_64, false, instruction) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &view->decoded,
						   view->operands)) &&
	       memory_allows(view, view->regs->rip, instruction->size, ACCESS_FETCH);
}

bool x86_foresee_step(struct kvm_cpu *cpu, struct foreseen_step *step)
{
	struct view view = { .regs = x86_kvm_regs(cpu),
			     .sregs = x86_kvm_sregs(cpu),
			     .paging = x86_kvm_paging(cpu) };
	const struct x86_instruction *instruction = &step->instruction;

	view.user = view.sregs->ss.dpl == 3;
	/* With CR0.TS, any floating-point or vector instruction faults. */
	if (!(view.sregs->efer & EFER_LMA) || !view.sregs->cs.l || view.sregs->cr0 & X86_CR0_TS ||
	    !decode(&view, &step->instruction) ||
	    (instruction->is_branch && instruction->branch == VPMU_BRANCH_OTHER) ||
	    !operands_are_safe(&view) || !operation_is_safe(&view))
		return false;
	step->next = view.regs->rip + instruction->size;
	step->target = instruction->is_branch ? branch_target(&view, step) : step->next;
	step->rounds = !x86_is_repeat(instruction->operation) ?
			       1 :
			       view.regs->rcx & UINT64_MAX >> (64 - instruction->width);
	return is_canonical(&view, step->target);
}
