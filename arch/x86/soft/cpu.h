/* SPDX-License-Identifier: MIT */
/*
 * The soft engine's x86 CPU: its registers, and the stepper, which runs one instruction by all of
 * the architecture's rules. A fault leaves by x86_raise(), so an instruction makes its checks
 * before it changes anything but RSP, SS, the CPL and RFLAGS, which are put back.
 */
#ifndef ARCH_X86_SOFT_CPU_H
#define ARCH_X86_SOFT_CPU_H

#include <setjmp.h>

#include "arch/x86/board.h"
#include "arch/x86/cpu.h"
#include "arch/x86/options.h"
#include "arch/x86/soft/fpu.h"
#include "arch/x86/soft/instruction.h"
#include "arch/x86/soft/svm.h"
#include "vmm/soft/soft.h"

enum x86_gpr {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R11 = 11,
	X86_GPRS = 16
};
enum x86_segment_register {
	ES,
	CS,
	SS,
	DS,
	FS,
	GS,
	X86_SEGMENTS
};

/* Whose rights an access has. The last is a kernel's that SMAP lets reach user pages. */
enum x86_privilege {
	X86_AS_USER,
	X86_AS_KERNEL,
	X86_AS_KERNEL_WITH_AC,
	X86_PRIVILEGES
};

/* What the last instruction holds back until the next one has run. */
enum x86_shadow {
	SHADOW_NONE,
	SHADOW_STI,
	SHADOW_SS
};

/* The MSRs that only hold a value. */
enum x86_stored_msr {
	STAR,
	LSTAR,
	CSTAR,
	SFMASK,
	KERNEL_GS_BASE,
	SYSENTER_CS,
	SYSENTER_ESP,
	SYSENTER_EIP,
	PAT,
	TSC_AUX,
	KVMCLOCK,
	PLATFORM_ID,
	FEATURE_CONTROL,
	BIOS_SIGN_ID,
	PLATFORM_INFO,
	MISC_FEATURES_ENABLES,
	DEBUGCTL,
	SPEC_CTRL,
	AMD_SYSCFG,
	AMD_HWCR,
	AMD_NB_CFG,
	AMD_DE_CFG,
	MISC_ENABLE,
	X86_STORED_MSRS
};

/* The most operands in memory of an instruction that a block can hold. */
#define X86_MAX_BLOCK_ACCESSES 2

struct x86_event {
	uint8_t vector;
	bool has_error_code;
	bool is_exception;
	bool is_nmi;
	bool is_injected;      /* by VMRUN */
	bool is_fault;	       /* its frame has RF set */
	uint8_t software_size; /* of the INT instruction at RIP that asks for it, or 0 */
	uint32_t error_code;
	uint64_t address;	    /* of a page fault */
	uint64_t nested_error_code; /* not 0 if that fault is the nested tables' */
};

struct x86_rollback {
	uint64_t rsp, rflags;
	struct x86_segment ss;
	uint8_t cpl;
	uint64_t loads, stores;
};

struct x86_cpu {
	struct x86_fpu fpu;
	uint64_t gprs[X86_GPRS];
	uint64_t rip, rflags;
	struct x86_segment segments[X86_SEGMENTS], ldt, tr, gdt, idt;
	uint64_t cr0, cr2, cr3, cr4, efer, xcr0;
	uint64_t dr[4], dr6, dr7;
	uint64_t msrs[X86_STORED_MSRS];
	uint64_t tsc_offset;
	uint8_t cpl;
	uint8_t shadow;
	uint32_t debug_hits; /* DR6's bits for traps that are yet to be taken */
	bool nmi_blocked;
	bool halted_with_interrupts;
	bool is_amd;
	struct svm svm;

	/* The instruction in progress. */
	struct soft *soft;
	uint64_t next_rip;
	uint8_t next_shadow;
	bool traps_afterwards; /* TF, which most instructions take from before they ran */
	bool is_unfinished;    /* it does not retire now, and has set RIP itself */
	struct x86_rollback rollback;
	struct x86_event fault;
	jmp_buf *fault_exit;
};

static inline struct x86_cpu *x86_cpu(const struct soft_cpu *cpu)
{
	return cpu->arch;
}

static inline struct lapic *x86_lapic(const struct soft_cpu *cpu)
{
	return &x86_apics_of(cpu->soft->machine)->lapics[cpu->vcpu->index];
}

static inline enum x86_level x86_level(const struct soft *soft)
{
	return x86_options(&soft->machine->config)->level;
}

static inline bool x86_in_64_bit_mode(const struct x86_cpu *cpu)
{
	return cpu->efer & EFER_LMA && cpu->segments[CS].attributes & SEGMENT_LONG;
}

/* Neither real nor virtual-8086 mode. */
static inline bool x86_uses_descriptors(const struct x86_cpu *cpu)
{
	return cpu->cr0 & X86_CR0_PE && !(cpu->rflags & X86_EFLAGS_VM);
}

static inline enum x86_code_width x86_code_width(const struct x86_cpu *cpu)
{
	return x86_in_64_bit_mode(cpu)			  ? X86_CODE_64 :
	       cpu->segments[CS].attributes & SEGMENT_BIG ? X86_CODE_32 :
							    X86_CODE_16;
}

static inline uint64_t x86_low_bytes(uint64_t value, uint32_t size)
{
	return value & UINT64_MAX >> (64 - 8 * size);
}

static inline int64_t x86_sign_extend(uint64_t value, uint32_t size)
{
	return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline bool x86_is_canonical(uint64_t address)
{
	return (uint64_t)x86_sign_extend(address, 6) == address;
}

static inline uint64_t x86_wrap_address(const struct x86_cpu *cpu, uint64_t address)
{
	return x86_in_64_bit_mode(cpu) ? address : (uint32_t)address;
}

static inline uint64_t x86_segment_base(const struct x86_cpu *cpu,
					enum x86_segment_register segment)
{
	return segment >= FS || !x86_in_64_bit_mode(cpu) ? cpu->segments[segment].base : 0;
}

static inline uint64_t x86_pc(const struct x86_cpu *cpu)
{
	return x86_in_64_bit_mode(cpu) ? cpu->rip : (uint32_t)(cpu->segments[CS].base + cpu->rip);
}

static inline uint32_t x86_iopl(const struct x86_cpu *cpu)
{
	return cpu->rflags >> X86_EFLAGS_IOPL_BIT & 3;
}

static inline enum x86_privilege x86_privilege(const struct x86_cpu *cpu)
{
	if (cpu->cpl == 3)
		return X86_AS_USER;
	return cpu->rflags & X86_EFLAGS_AC && cpu->cr4 & X86_CR4_SMAP ? X86_AS_KERNEL_WITH_AC :
									X86_AS_KERNEL;
}

static inline bool x86_checks_alignment(const struct x86_cpu *cpu)
{
	return cpu->rflags & X86_EFLAGS_AC && cpu->cpl == 3 && cpu->cr0 & X86_CR0_AM;
}

static inline uint64_t x86_tsc(const struct x86_cpu *cpu)
{
	return soft_now(cpu->soft) + cpu->tsc_offset + svm_tsc_offset(&cpu->svm);
}

/* A write of 4 bytes clears the upper half, and a smaller one keeps the rest. */
static inline void x86_set_gpr(struct x86_cpu *cpu, uint32_t reg, uint32_t size, uint64_t value)
{
	const uint64_t kept = size < 4 ? cpu->gprs[reg] - x86_low_bytes(cpu->gprs[reg], size) : 0;

	cpu->gprs[reg] = kept | x86_low_bytes(value, size);
}

static inline void x86_set_flags(struct x86_cpu *cpu, uint64_t which, uint64_t values)
{
	cpu->rflags = (cpu->rflags & ~which) | (values & which);
}

static inline uint64_t x86_edx_eax(const struct x86_cpu *cpu)
{
	return cpu->gprs[RDX] << 32 | (uint32_t)cpu->gprs[RAX];
}

static inline void x86_set_edx_eax(struct x86_cpu *cpu, uint64_t value)
{
	cpu->gprs[RAX] = (uint32_t)value;
	cpu->gprs[RDX] = value >> 32;
}

extern const struct view_ops x86_soft_view_ops;

/* deliver.c */
struct x86_event x86_exception(uint8_t vector, uint32_t error_code);
G_NORETURN void x86_raise_event(struct x86_cpu *cpu, struct x86_event fault);
G_NORETURN void x86_raise(struct x86_cpu *cpu, uint8_t vector, uint32_t error_code);
/* What a fault from here on puts back. */
void x86_mark_rollback(struct x86_cpu *cpu);
void x86_roll_back(struct x86_cpu *cpu);
/* After soft_flush_counts(). False if another event was delivered instead. */
bool x86_deliver(struct x86_cpu *cpu, struct x86_event event);

/* #GP(0) unless it holds. */
static inline void x86_require(struct x86_cpu *cpu, bool holds)
{
	if (!holds)
		x86_raise(cpu, VECTOR_GP, 0);
}

/* step.c */
/* Returns the instruction, which holds until the next call. It may set soft->must_leave. */
const struct x86_op *x86_step(struct x86_cpu *cpu);
/* Delivers what x86_raise() has left. */
void x86_take_fault(struct x86_cpu *cpu);
/* Goes on at this offset in CS, or raises #GP. */
void x86_jump(struct x86_cpu *cpu, uint64_t target);
/* Of a branch whose kind is not KIND_EMULATED. */
enum vpmu_branch_kind x86_branch_kind(const struct x86_op *op);

static inline void x86_count_branch_kind(uint64_t *pending, enum vpmu_branch_kind kind)
{
	pending[VPMU_EVENT_COND_BRANCHES] += kind == VPMU_BRANCH_JCC;
	pending[VPMU_EVENT_CALLS] += kind == VPMU_BRANCH_CALL || kind == VPMU_BRANCH_IND_CALL;
	pending[VPMU_EVENT_RETURNS] += kind == VPMU_BRANCH_RET;
}

/* debug.c */
/* Whether a debug register must see such accesses to this page. */
bool x86_debugs_page(const struct x86_cpu *cpu, uint64_t page, enum soft_access access);
/* DR6's bits for the debug registers that such an access hits. */
uint32_t x86_debug_hits(const struct x86_cpu *cpu, uint64_t address, uint32_t size,
			enum soft_access access);
uint32_t x86_debug_port_hits(const struct x86_cpu *cpu, uint16_t port, uint32_t size);
/* The #DB that reports these bits, which it puts into DR6. */
struct x86_event x86_debug_exception(struct x86_cpu *cpu, uint32_t bits);
void x86_set_dr7(struct x86_cpu *cpu, uint64_t value);

/* features.c */
void x86_soft_cpuid(const struct x86_cpu *cpu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);
/* Whether the PMU presents a real Intel CPU, whose software expects more of it than the PMU. */
bool x86_is_real_intel(const struct x86_cpu *cpu);

/* msr.c. False for #GP. */
bool x86_read_msr(struct x86_cpu *cpu, uint32_t index, uint64_t *value);
bool x86_write_msr(struct x86_cpu *cpu, uint32_t index, uint64_t value);
/* The index of each x86_stored_msr. */
extern const uint32_t x86_stored_msr_indexes[X86_STORED_MSRS];
void x86_soft_tell_paused(struct soft *soft);

/* precise.c */
void x86_store_precise(struct soft *soft);

/* state.c */
void x86_soft_transfer_cpu(struct soft *soft, struct state_stream *stream);

/* mmu.c */
struct x86_page {
	uint64_t physical;
	uint8_t *host; /* NULL unless it is RAM, or a ROM that is only being read */
	bool writable; /* with nothing, such as a dirty bit, left to record first */
	bool global, is_large;
};

uint64_t x86_soft_physical_address(const struct soft *soft, uint64_t address);
struct x86_paging x86_soft_paging(const struct x86_cpu *cpu);
/* Both find the page that holds an address, and set its accessed and dirty bits. The second raises.
 */
bool x86_try_walk(const struct x86_cpu *cpu, uint64_t address, enum soft_access access,
		  enum x86_privilege privilege, struct x86_page *page);
struct x86_page x86_walk(struct x86_cpu *cpu, uint64_t address, enum soft_access access,
			 enum x86_privilege privilege);

/* memory.c: counts an operand in memory, which is NULL unless it is RAM. */
void x86_count_access(struct soft *soft, const uint8_t *host, bool loads, bool stores);

#endif
