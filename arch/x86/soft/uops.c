/* SPDX-License-Identifier: MIT */
/* What each instruction costs, and what it waits for. The figures are typical of recent cores. */
#include "arch/x86/soft/uops.h"

#include <glib.h>

#include "arch/x86/soft/cpu.h"
#include "vmm/soft/timing/parameters.h"

#define BIT_OF(reg)  (UINT64_C(1) << (reg))
#define VECTOR_BITS  ((uint64_t)UINT16_MAX << TIMING_VECTORS)
#define VECTOR_STORE 6 /* more cycles until a load has its data */

enum trait {
	SERIALIZES = 1,
	IS_MOVE = 2, /* between whole registers, renaming does it */
	CLEARS_ITSELF =
		4 /* with one register for both operands, it gives 0 and waits for nothing */
};

struct cost {
	const char *patterns; /* of mnemonics, without AVX's v */
	uint8_t uops, latency;
	uint8_t unit, occupancy; /* in slots: 6 is one a cycle, and 3 is two */
	uint8_t traits;
};

/* The first row that matches counts. */
static const struct cost scalar_costs[] = {
	{ "mov", .uops = 1, 1, .traits = IS_MOVE },
	{ "xor sub", .uops = 1, 1, .traits = CLEARS_ITSELF },
	{ "imul", .uops = 1, 3, UNIT_MULTIPLIER, 6 },
	{ "mul mulx", .uops = 2, 3, UNIT_MULTIPLIER, 6 },
	{ "div idiv", .uops = 3, 13, UNIT_DIVIDER, 48 },
	{ "popcnt lzcnt tzcnt", .uops = 1, 2 },
	{ "bsf bsr pdep pext crc32", .uops = 1, 3, UNIT_MULTIPLIER, 6 },
	{ "shld shrd rcl rcr", .uops = 3, 3 },
	{ "xchg xadd cmpxchg*", .uops = 3, 2 },
	{ "cli sti cld std clac stac swapgs rd?sbase pushf* loop* j*cxz", .uops = 3, 1 },
	{ "lfence", .uops = 2, 5, .traits = SERIALIZES },
	{ "mfence pause", .uops = 4, 35, .traits = SERIALIZES },
	{ "rdtsc* rdpmc xgetbv popf* wr?sbase clflush*", .uops = 20, 30 },
	{ "syscall sysret* sysenter sysexit", .uops = 25, 45, .traits = SERIALIZES },
	{ "iret* int* cpuid rdmsr wrmsr invlpg* xsetbv vm* in out rdrand", .uops = 60, 150,
	  .traits = SERIALIZES },
	{ "*", .uops = 1, 1 },
};

static const struct cost vector_costs[] = {
	{ "*save* *rstor*", .uops = 80, 60, .traits = SERIALIZES },
	{ "*gather* *scatter*", .uops = 16, 20, UNIT_SHUFFLE, 36 },
	{ "zero* emms fxch fld* fst fstp", .uops = 1, 0 },
	{ "mova* movu* movdq? movdq??? movnt* lddqu", .uops = 1, 0, .traits = IS_MOVE },
	{ "movss movsd", .uops = 1, 0 },
	{ "movd movq *movmsk* *extr? extractps *comis? ptest test*", .uops = 1, 3, UNIT_VECTOR_ALU,
	  6 },
	{ "pxor* xorp? psub? pcmpgt?", .uops = 1, 1, UNIT_VECTOR_ALU, 2, CLEARS_ITSELF },
	{ "fsin* fcos fp?tan f2xm1 fyl2x* fprem* fscale", .uops = 60, 90, UNIT_FLOAT_DIVIDE, 250 },
	{ "div?s", .uops = 1, 11, UNIT_FLOAT_DIVIDE, 18 },
	{ "div?d f*div*", .uops = 1, 13, UNIT_FLOAT_DIVIDE, 27 },
	{ "*sqrt?s", .uops = 1, 13, UNIT_FLOAT_DIVIDE, 24 },
	{ "*sqrt*", .uops = 1, 19, UNIT_FLOAT_DIVIDE, 45 },
	{ "fm?dd* fms* fnm* aes* pclmul* rcp* pmulld", .uops = 1, 4, UNIT_FLOAT_MULTIPLY, 3 },
	{ "*mul* pmadd* psad*", .uops = 1, 3, UNIT_FLOAT_MULTIPLY, 3 },
	{ "dpp? h* ph*", .uops = 4, 7, UNIT_SHUFFLE, 12 },
	{ "cvt* round*", .uops = 1, 4, UNIT_FLOAT_ADD, 6 },
	{ "add* sub* f*", .uops = 1, 3, UNIT_FLOAT_ADD, 3 },
	{ "min* max* cmp*", .uops = 1, 2, UNIT_FLOAT_ADD, 3 },
	{ "pcmp?str*", .uops = 4, 9, UNIT_SHUFFLE, 18 },
	{ "perm* insert?* extract* pinsr*", .uops = 1, 3, UNIT_SHUFFLE, 6 },
	{ "*shuf* *unpck* pack* palignr pmov* mov* *broadcast* ps?l* psra*", .uops = 1, 1,
	  UNIT_SHUFFLE, 3 },
	{ "*", .uops = 1, 1, UNIT_VECTOR_ALU, 2 },
};

static const struct cost *search(const struct cost *cost, const char *name)
{
	for (;; cost++) {
		g_auto(GStrv) patterns = g_strsplit(cost->patterns, " ", 0);

		for (char **pattern = patterns; *pattern; pattern++)
			if (g_pattern_match_simple(*pattern, name))
				return cost;
	}
}

static const struct cost *cost_of(const struct x86_op *op)
{
	static _Thread_local uint8_t rows[ZYDIS_MNEMONIC_MAX_VALUE + 1]; /* from 1 */
	const struct cost *table = op->unit == UNIT_NONE ? scalar_costs : vector_costs;
	const char *name = rows[op->mnemonic] ? NULL : ZydisMnemonicGetString(op->mnemonic);

	if (name)
		rows[op->mnemonic] =
			(uint8_t)(search(table, name + (op->unit >= UNIT_AVX && *name == 'v')) -
				  table + 1);
	/* A few mnemonics have forms of both kinds. */
	return &table[MIN(rows[op->mnemonic], op->unit == UNIT_NONE ? G_N_ELEMENTS(scalar_costs) :
								      G_N_ELEMENTS(vector_costs)) -
		      1];
}

static void list(uint8_t *registers, size_t room, uint64_t bits)
{
	for (size_t i = 0; i < room; i++, bits &= bits - 1)
		registers[i] = bits ? (uint8_t)__builtin_ctzll(bits) : TIMING_NOTHING;
}

static uint64_t address_bits(const struct x86_op *op)
{
	const struct x86_address *address = &op->address;

	if (!op->has_memory)
		return 0;
	return (address->base == NO_REGISTER ? 0 : BIT_OF(address->base)) |
	       (address->index == NO_REGISTER ?
			0 :
			BIT_OF(address->index % 16 + (op->has_vector_index ? TIMING_VECTORS : 0)));
}

static bool moves_stack(const struct x86_op *op)
{
	return op->kind == KIND_PUSH || op->kind == KIND_POP || op->kind == KIND_LEAVE ||
	       op->kind == KIND_CALL || op->kind == KIND_RET ||
	       op->mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
}

/* A spilled value or a local variable is always at hand. */
static uint64_t stack_word_bit(const struct x86_op *op)
{
	const struct x86_address *address = &op->address;

	if (!op->has_memory || op->kind != KIND_COPY || op->memory_size > sizeof(uint64_t) ||
	    address->base != RSP || address->index != NO_REGISTER || x86_is_atomic(op))
		return 0;
	return BIT_OF(TIMING_STACK + (uint64_t)address->displacement / sizeof(uint64_t) %
					     (TIMING_VECTORS - TIMING_STACK));
}

static uint8_t access_of(const struct x86_op *op)
{
	if (op->is_prefetch)
		return TIMING_PREFETCHES;
	if (!op->has_memory || op->kind == KIND_LEA || op->kind == KIND_NOP ||
	    op->has_vector_index || op->mnemonic == ZYDIS_MNEMONIC_CLFLUSH)
		return 0;
	return (op->loads ? TIMING_LOADS : 0) | (op->stores ? TIMING_STORES : 0);
}

static bool only_moves(const struct x86_op *op, const struct cost *cost)
{
	if (op->has_memory)
		return cost->traits & IS_MOVE || op->mnemonic == ZYDIS_MNEMONIC_MOVZX ||
		       op->mnemonic == ZYDIS_MNEMONIC_MOVD || op->mnemonic == ZYDIS_MNEMONIC_MOVQ ||
		       op->mnemonic == ZYDIS_MNEMONIC_MOVSX ||
		       op->mnemonic == ZYDIS_MNEMONIC_MOVSXD;
	return cost->traits & IS_MOVE && (op->unit != UNIT_NONE || op->operand_size >= 4);
}

struct timing_op x86_timing_op(const struct x86_op *op)
{
	static const struct cost renamed = { .uops = 1 }, popped = { .uops = 1, L1_LATENCY };
	static const struct cost string = { .uops = 4, 2 }, repeated = { .uops = 50, 12 };
	static const struct cost system = { .uops = 30, 60, .traits = SERIALIZES };
	const struct cost *cost = op->is_string ? (op->repeat ? &repeated : &string) : cost_of(op);
	uint64_t reads = op->registers_read | (op->flags_read ? BIT_OF(TIMING_FLAGS) : 0);
	uint64_t writes = op->registers_written;
	const uint64_t stack_word = stack_word_bit(op);

	if (op->touches_flags && (op->flags_written || !op->flags_read))
		writes |= BIT_OF(TIMING_FLAGS);
	if (cost->traits & CLEARS_ITSELF && !op->has_memory && !op->immediate_size &&
	    __builtin_popcountll(reads) == 1) {
		reads = 0;
		cost = &renamed;
	}
	if (only_moves(op, cost))
		cost = &renamed;
	if (op->kind == KIND_EMULATED && (cost == &renamed || cost->uops == 1))
		cost = &system;
	if (op->kind == KIND_NOP)
		reads = writes = 0;
	if (moves_stack(op)) {
		reads &= op->kind == KIND_CALL ? ~BIT_OF(RSP) : 0;
		writes &= ~BIT_OF(RSP);
	}
	if (moves_stack(op) || op->kind == KIND_NOP)
		cost = op->kind == KIND_POP || op->kind == KIND_LEAVE || op->kind == KIND_RET ?
			       &popped :
			       &renamed;

	struct timing_op timing = { .uops = cost->uops,
				    .latency = cost->latency,
				    .unit = cost->unit ?: TIMING_NOTHING,
				    .occupancy = cost->occupancy,
				    .size = op->size,
				    .access = access_of(op) & 7U,
				    .serializes = cost->traits & SERIALIZES };

	/* A store has one for its address and one for its data. */
	if (op->stores || op->kind == KIND_PUSH || op->kind == KIND_CALL)
		timing.uops++;
	if (timing.access & TIMING_STORES && reads & VECTOR_BITS)
		timing.latency += VECTOR_STORE;
	if (x86_is_atomic(op)) {
		reads |= BIT_OF(TIMING_LOCK);
		writes |= BIT_OF(TIMING_LOCK);
		timing.latency = LOCK_LATENCY;
	}
	if (stack_word) {
		timing.access = 0;
		reads |= op->loads ? stack_word : 0;
		writes |= op->stores ? stack_word : 0;
		timing.latency = MAX(timing.latency, op->loads * STACK_LATENCY);
	}
	list(timing.address_sources, G_N_ELEMENTS(timing.address_sources),
	     stack_word || (op->kind == KIND_NOP && !op->is_prefetch) ? 0 : address_bits(op));
	list(timing.sources, G_N_ELEMENTS(timing.sources), reads);
	list(timing.targets, G_N_ELEMENTS(timing.targets), writes);
	return timing;
}
