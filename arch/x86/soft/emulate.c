/* SPDX-License-Identifier: MIT */
/* The table of emulated instructions, and those that belong with no others. */
#include "arch/x86/soft/emulate.h"

#include "arch/x86/cpuid.h"
#include "vmm/soft/measuring.h"

#define SYNCS	    EMULATION_SYNCS
#define FAR	    (EMULATION_IS_FAR_BRANCH | EMULATION_SYNCS)
#define RING_0	    EMULATION_NEEDS_RING_0
#define DESCRIPTORS EMULATION_NEEDS_DESCRIPTORS

#define OPCODE_MOV_FROM_SEGMENT 0x8c
#define OPCODE_MOV_TO_SEGMENT	0x8e
#define OPCODE_MOV_FROM_CR	0x20 /* after 0F, as are the next three */
#define OPCODE_MOV_FROM_DR	0x21
#define OPCODE_MOV_TO_CR	0x22
#define OPCODE_MOV_TO_DR	0x23

static void nothing(struct x86_cpu *cpu, const struct x86_op *op)
{
}

#define CPUID_FAULTING 1

static void cpuid(struct x86_cpu *cpu, const struct x86_op *op)
{
	uint32_t leaf[4];

	x86_require(cpu, !cpu->cpl || !(cpu->msrs[MISC_FEATURES_ENABLES] & CPUID_FAULTING));
	x86_soft_cpuid(cpu, (uint32_t)cpu->gprs[RAX], (uint32_t)cpu->gprs[RCX], leaf);
	cpu->gprs[RAX] = leaf[EAX];
	cpu->gprs[RBX] = leaf[EBX];
	cpu->gprs[RCX] = leaf[ECX];
	cpu->gprs[RDX] = leaf[EDX];
}

static void rdrand(struct x86_cpu *cpu, const struct x86_op *op)
{
	x86_write_operand(cpu, op, op->operand_size, soft_random(cpu->soft));
	x86_set_flags(cpu, X86_ARITHMETIC_FLAGS, X86_EFLAGS_CF);
}

static void rdmsr(struct x86_cpu *cpu, const struct x86_op *op)
{
	uint64_t value = 0;

	x86_require(cpu, x86_read_msr(cpu, (uint32_t)cpu->gprs[RCX], &value));
	x86_set_edx_eax(cpu, value);
}

static void wrmsr(struct x86_cpu *cpu, const struct x86_op *op)
{
	x86_require(cpu, x86_write_msr(cpu, (uint32_t)cpu->gprs[RCX], x86_edx_eax(cpu)));
}

static void rdpmc(struct x86_cpu *cpu, const struct x86_op *op)
{
	struct vpmu *pmu = cpu->soft->cpu->vcpu->pmu;
	uint64_t value = 0;

	x86_require(cpu,
		    pmu && (!cpu->cpl || cpu->cr4 & X86_CR4_PCE) &&
			    vpmu_rdpmc(pmu, (uint32_t)cpu->gprs[RCX], &value) == VPMU_ACCESS_OK);
	x86_set_edx_eax(cpu, value);
}

/* Firmware and boot loaders wait on the TSC. An operating system has set up its system calls. */
static bool runs_firmware(const struct x86_cpu *cpu)
{
	return cpu->soft->machine->config.firmware && !cpu->cpl && !cpu->msrs[LSTAR] &&
	       !cpu->msrs[SYSENTER_CS] && !cpu->svm.in_guest;
}

static void rdtsc(struct x86_cpu *cpu, const struct x86_op *op)
{
	x86_require(cpu, !cpu->cpl || !(cpu->cr4 & X86_CR4_TSD));
	x86_set_edx_eax(cpu, x86_tsc(cpu));
	if (runs_firmware(cpu))
		soft_clock_polled(cpu->soft);
	if (op->mnemonic == ZYDIS_MNEMONIC_RDTSCP)
		cpu->gprs[RCX] = (uint32_t)cpu->msrs[TSC_AUX];
}

static void halt(struct x86_cpu *cpu, const struct x86_op *op)
{
	cpu->soft->cpu->waiting =
		!(cpu->rflags & X86_EFLAGS_IF && svm_has_virtual_interrupt(&cpu->svm));
	cpu->halted_with_interrupts = svm_physical_interrupts_enabled(cpu);
}

static void yield(struct x86_cpu *cpu, const struct x86_op *op)
{
	soft_yield(cpu->soft);
}

/* It faults as a read does, and is no load. */
static void clflush(struct x86_cpu *cpu, const struct x86_op *op)
{
	x86_walk(cpu, x86_linear(cpu, op->address.segment, x86_offset(cpu, op), 1, SOFT_READ),
		 SOFT_READ, x86_privilege(cpu));
}

/* The buffer is reached first, so that a page fault comes before anything has been done. */
static void call_engine(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint32_t call = (uint32_t)cpu->gprs[RAX];
	const bool receives = call == SOFT_CALL_RECEIVE || call == SOFT_CALL_READ_INPUT;
	uint32_t size = (uint32_t)cpu->gprs[RSI];
	uint8_t data[SOFT_CALL_MAX_SIZE];
	struct x86_span span = { 0 };

	if (!cpu->soft->measuring || cpu->svm.in_guest)
		return;
	if (size && size <= sizeof(data)) {
		const enum soft_access access = receives ? SOFT_WRITE : SOFT_READ;
		const uint64_t offset = x86_low_bytes(cpu->gprs[RDI], op->address_size);

		span = x86_reach_linear(cpu, x86_linear(cpu, DS, offset, size, access), size,
					access, x86_privilege(cpu));
		x86_span_read(cpu, &span, data);
	}
	if (!measuring_call(cpu->soft, call, data, &size))
		return;
	if (receives && size)
		x86_span_write(cpu, &span, data);
	cpu->gprs[RAX] = size;
}

#define OP(name) [ZYDIS_MNEMONIC_##name]

static const struct x86_emulator by_mnemonic[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
	OP(CLFLUSH) = { clflush, 0 },
	OP(CPUID) = { cpuid, 0 },
	OP(HLT) = { halt, SYNCS | RING_0 },
	OP(INVD) = { nothing, RING_0 },
	OP(NOP) = { call_engine, SYNCS },
	OP(PAUSE) = { yield, SYNCS },
	OP(RDMSR) = { rdmsr, SYNCS | RING_0 },
	OP(RDPMC) = { rdpmc, SYNCS },
	OP(RDRAND) = { rdrand, 0 },
	OP(RDTSC) = { rdtsc, 0 },
	OP(RDTSCP) = { rdtsc, 0 },
	OP(WBINVD) = { nothing, RING_0 },
	OP(WRMSR) = { wrmsr, SYNCS | RING_0 },

	OP(CLTS) = { x86_clts, RING_0 },
	OP(INVLPG) = { x86_invlpg, RING_0 },
	OP(LMSW) = { x86_lmsw, RING_0 },
	OP(SMSW) = { x86_smsw, 0 },
	OP(XGETBV) = { x86_xgetbv, 0 },
	OP(XSETBV) = { x86_xsetbv, 0 },

	OP(CALL) = { x86_far_call, FAR },
	OP(INT) = { x86_software_interrupt, FAR },
	OP(INT1) = { x86_software_interrupt, FAR },
	OP(INT3) = { x86_software_interrupt, FAR },
	OP(INTO) = { x86_software_interrupt, FAR },
	OP(IRET) = { x86_iret, FAR },
	OP(IRETD) = { x86_iret, FAR },
	OP(IRETQ) = { x86_iret, FAR },
	OP(JMP) = { x86_far_jump, FAR },
	OP(RET) = { x86_far_return, FAR },

	OP(RDFSBASE) = { x86_move_segment_base, 0 },
	OP(RDGSBASE) = { x86_move_segment_base, 0 },
	OP(SWAPGS) = { x86_swapgs, RING_0 },
	OP(SYSCALL) = { x86_syscall, FAR },
	OP(SYSENTER) = { x86_sysenter, FAR },
	OP(SYSEXIT) = { x86_sysexit, FAR },
	OP(SYSRET) = { x86_sysret, FAR },
	OP(WRFSBASE) = { x86_move_segment_base, 0 },
	OP(WRGSBASE) = { x86_move_segment_base, 0 },

	OP(CLAC) = { x86_change_flag, 0 },
	OP(CLD) = { x86_change_flag, 0 },
	OP(CLI) = { x86_cli, 0 },
	OP(POPF) = { x86_popf, 0 },
	OP(POPFD) = { x86_popf, 0 },
	OP(POPFQ) = { x86_popf, 0 },
	OP(PUSHF) = { x86_pushf, 0 },
	OP(PUSHFD) = { x86_pushf, 0 },
	OP(PUSHFQ) = { x86_pushf, 0 },
	OP(STAC) = { x86_change_flag, 0 },
	OP(STD) = { x86_change_flag, 0 },
	OP(STI) = { x86_sti, 0 },

	OP(ARPL) = { x86_arpl, DESCRIPTORS },
	OP(LAR) = { x86_inspect_descriptor, DESCRIPTORS },
	OP(LDS) = { x86_load_far_pointer, 0 },
	OP(LES) = { x86_load_far_pointer, 0 },
	OP(LFS) = { x86_load_far_pointer, 0 },
	OP(LGDT) = { x86_load_table, RING_0 },
	OP(LGS) = { x86_load_far_pointer, 0 },
	OP(LIDT) = { x86_load_table, RING_0 },
	OP(LLDT) = { x86_lldt, RING_0 | DESCRIPTORS },
	OP(LSL) = { x86_inspect_descriptor, DESCRIPTORS },
	OP(LSS) = { x86_load_far_pointer, 0 },
	OP(LTR) = { x86_ltr, RING_0 | DESCRIPTORS },
	OP(POP) = { x86_pop_segment, 0 },
	OP(PUSH) = { x86_push_segment, 0 },
	OP(SGDT) = { x86_store_table, 0 },
	OP(SIDT) = { x86_store_table, 0 },
	OP(SLDT) = { x86_store_selector, DESCRIPTORS },
	OP(STR) = { x86_store_selector, DESCRIPTORS },
	OP(VERR) = { x86_inspect_descriptor, DESCRIPTORS },
	OP(VERW) = { x86_inspect_descriptor, DESCRIPTORS },

	OP(IN) = { x86_port, 0 },
	OP(OUT) = { x86_port, 0 },

	OP(AAA) = { x86_adjust_unpacked, 0 },
	OP(AAD) = { x86_aad, 0 },
	OP(AAM) = { x86_aam, 0 },
	OP(AAS) = { x86_adjust_unpacked, 0 },
	OP(BOUND) = { x86_bound, 0 },
	OP(DAA) = { x86_adjust_packed, 0 },
	OP(DAS) = { x86_adjust_packed, 0 },
	OP(ENTER) = { x86_enter, 0 },
	OP(JCXZ) = { x86_loop, EMULATION_IS_LOOP },
	OP(JECXZ) = { x86_loop, EMULATION_IS_LOOP },
	OP(JRCXZ) = { x86_loop, EMULATION_IS_LOOP },
	OP(LOOP) = { x86_loop, EMULATION_IS_LOOP },
	OP(LOOPE) = { x86_loop, EMULATION_IS_LOOP },
	OP(LOOPNE) = { x86_loop, EMULATION_IS_LOOP },
	OP(POPA) = { x86_popa, 0 },
	OP(POPAD) = { x86_popa, 0 },
	OP(PUSHA) = { x86_pusha, 0 },
	OP(PUSHAD) = { x86_pusha, 0 },
	OP(SALC) = { x86_salc, 0 },
	OP(XLAT) = { x86_xlat, 0 },

	OP(FLDENV) = { x86_load_x87, 0 },
	OP(FNSAVE) = { x86_store_x87, 0 },
	OP(FNSTENV) = { x86_store_x87, 0 },
	OP(FRSTOR) = { x86_load_x87, 0 },
	OP(FXRSTOR) = { x86_fxrstor, 0 },
	OP(FXRSTOR64) = { x86_fxrstor, 0 },
	OP(FXSAVE) = { x86_fxsave, 0 },
	OP(FXSAVE64) = { x86_fxsave, 0 },
	OP(XRSTOR) = { x86_xrstor, 0 },
	OP(XRSTOR64) = { x86_xrstor, 0 },
	OP(XSAVE) = { x86_xsave, 0 },
	OP(XSAVE64) = { x86_xsave, 0 },

	OP(VZEROALL) = { x86_zero_vectors, 0 },
	OP(VZEROUPPER) = { x86_zero_vectors, 0 },

	OP(MASKMOVDQU) = { x86_move_bytes_masked, 0 },
	OP(MASKMOVQ) = { x86_move_bytes_masked, 0 },
	OP(VMASKMOVDQU) = { x86_move_bytes_masked, 0 },

	OP(CLGI) = { svm_instruction, SYNCS },
	OP(INVLPGA) = { svm_instruction, SYNCS },
	OP(STGI) = { svm_instruction, SYNCS },
	OP(VMLOAD) = { svm_instruction, SYNCS },
	OP(VMRUN) = { svm_instruction, SYNCS },
	OP(VMSAVE) = { svm_instruction, SYNCS },
};

static struct x86_emulator emulator_of_move(const struct x86_op *op)
{
	switch (op->opcode) {
	case OPCODE_MOV_FROM_SEGMENT:
		return (struct x86_emulator){ x86_move_from_segment, 0 };
	case OPCODE_MOV_TO_SEGMENT:
		return (struct x86_emulator){ x86_move_to_segment, 0 };
	case OPCODE_MOV_FROM_CR:
		return (struct x86_emulator){ x86_move_from_cr, RING_0 };
	case OPCODE_MOV_TO_CR:
		return (struct x86_emulator){ x86_move_to_cr, RING_0 };
	case OPCODE_MOV_FROM_DR:
		return (struct x86_emulator){ x86_move_from_dr, 0 };
	default:
		return (struct x86_emulator){ op->opcode == OPCODE_MOV_TO_DR ? x86_move_to_dr :
									       NULL,
					      0 };
	}
}

struct x86_emulator x86_emulator_of(const struct x86_op *op)
{
	if (op->mnemonic == ZYDIS_MNEMONIC_MOV)
		return emulator_of_move(op);
	if (op->is_string)
		return (struct x86_emulator){ x86_string, 0 };
	return op->has_vector_index ? (struct x86_emulator){ x86_move_elements, 0 } :
				      by_mnemonic[op->mnemonic];
}
