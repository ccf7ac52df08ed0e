/* SPDX-License-Identifier: MIT */
/* Vector accesses that a mask limits to some elements: masked moves, gathers and scatters. */
#include "arch/x86/soft/emulate.h"

#define XMM_SIZE 16
#define MMX_SIZE 8

#define OPCODE_QWORD_INDEX 1

static bool is_evex(const struct x86_op *op)
{
	return op->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
}

static uint32_t vector_size(const struct x86_op *op)
{
	return XMM_SIZE << (is_evex(op) ? op->evex_last_byte >> 5 & 3 : op->vex_low_bits >> 2);
}

/* A bit for each element. Before AVX-512, a mask is a vector whose elements' signs count. */
static uint64_t mask_of(struct x86_cpu *cpu, const struct x86_op *op, uint32_t element,
			uint32_t count)
{
	uint8_t vector[ZMM_SIZE];
	uint64_t mask = 0;

	if (is_evex(op))
		return *x86_opmask(cpu, op->evex_last_byte & EVEX_MASK) &
		       UINT64_MAX >> (64 - count);
	x86_get_vector(cpu, op->fields[FIELD_VVVV], vector);
	for (uint32_t i = 0; i < count; i++)
		mask |= (uint64_t)(vector[i * element + element - 1] >> 7) << i;
	return mask;
}

void x86_active_bytes(struct x86_cpu *cpu, const struct x86_op *op, uint32_t *start, uint32_t *size)
{
	const uint32_t element = op->element_size ?: op->memory_size;
	const uint32_t count = op->memory_size / element;
	uint64_t mask = mask_of(cpu, op, element, op->is_broadcast ? op->broadcast_lanes : count);

	/* A broadcast needs an element if any lane that gets it is active. */
	while (op->is_broadcast && mask >> count)
		mask = mask >> count | (mask & ((UINT64_C(1) << count) - 1));
	if (mask && op->is_compacted)
		mask = UINT64_MAX >> (64 - __builtin_popcountll(mask));
	*start = mask ? (uint32_t)__builtin_ctzll(mask) * element : 0;
	*size = mask ? (uint32_t)(64 - __builtin_clzll(mask)) * element - *start : 0;
}

static void get_mmx(struct x86_cpu *cpu, uint32_t number, uint8_t value[ZMM_SIZE])
{
	x86_component(cpu, COMPONENT_X87);
	memcpy(value, x87_physical_register(&cpu->fpu.x87, number % 8), MMX_SIZE);
}

/* MASKMOVQ and MASKMOVDQU, which may fault whatever their mask is. */
void x86_move_bytes_masked(struct x86_cpu *cpu, const struct x86_op *op)
{
	const bool is_mmx = op->mnemonic == ZYDIS_MNEMONIC_MASKMOVQ;
	const uint32_t size = is_mmx ? MMX_SIZE : XMM_SIZE;

	if (is_mmx)
		x87_check_pending(cpu);

	const struct x86_span span =
		x86_reach(cpu, op->address.segment, x86_low_bytes(cpu->gprs[RDI], op->address_size),
			  size, false, true);
	uint8_t value[ZMM_SIZE];
	uint8_t mask[ZMM_SIZE];
	uint8_t memory[XMM_SIZE];

	(is_mmx ? get_mmx : x86_get_vector)(cpu, op->fields[FIELD_REG], value);
	(is_mmx ? get_mmx : x86_get_vector)(cpu, op->fields[FIELD_RM], mask);
	x86_span_read(cpu, &span, memory);
	for (uint32_t i = 0; i < size; i++)
		memory[i] = mask[i] >> 7 ? value[i] : memory[i];
	x86_span_write(cpu, &span, memory);
	if (is_mmx) {
		x87_move_top(&cpu->fpu.x87, 0);
		cpu->fpu.x87.valid = UINT8_MAX;
	}
}

static void clear_mask(struct x86_cpu *cpu, const struct x86_op *op, uint32_t element,
		       uint32_t first, uint32_t count)
{
	uint8_t vector[ZMM_SIZE];

	if (is_evex(op)) {
		*x86_opmask(cpu, op->evex_last_byte & EVEX_MASK) &=
			count == 1 ? ~(UINT64_C(1) << first) : 0;
		return;
	}
	x86_get_vector(cpu, op->fields[FIELD_VVVV], vector);
	memset(vector + (size_t)first * element, 0, (size_t)count * element);
	x86_set_vector(cpu, op->fields[FIELD_VVVV], vector);
}

/* Gathers and scatters. Each element clears its part of the mask, so that a fault loses none. */
void x86_move_elements(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint32_t element = op->is_wide ? 8 : 4;
	const uint32_t index_size = op->opcode & OPCODE_QWORD_INDEX ? 8 : 4;
	const uint32_t count = vector_size(op) / MAX(element, index_size);
	const uint64_t base = (uint64_t)op->address.displacement +
			      (op->address.base == NO_REGISTER ? 0 : cpu->gprs[op->address.base]);
	uint8_t indexes[ZMM_SIZE];
	uint8_t data[ZMM_SIZE];

	x86_get_vector(cpu, (uint32_t)op->address.index, indexes);
	x86_get_vector(cpu, op->fields[FIELD_REG], data);
	for (uint64_t mask = mask_of(cpu, op, element, count); mask; mask &= mask - 1) {
		const uint32_t i = (uint32_t)__builtin_ctzll(mask);
		uint64_t index = 0;

		memcpy(&index, indexes + (size_t)i * index_size, index_size);

		const uint64_t offset = base + ((uint64_t)x86_sign_extend(index, index_size)
						<< op->address.scale_shift);
		const struct x86_span span =
			x86_reach(cpu, op->address.segment, x86_low_bytes(offset, op->address_size),
				  element, !op->stores, op->stores);

		if (op->stores) {
			x86_span_write(cpu, &span, data + (size_t)i * element);
		} else {
			x86_span_read(cpu, &span, data + (size_t)i * element);
			x86_set_vector(cpu, op->fields[FIELD_REG], data);
		}
		clear_mask(cpu, op, element, i, 1);
	}
	clear_mask(cpu, op, element, 0, ZMM_SIZE / element);
	if (op->stores)
		return;
	memset(data + (size_t)count * element, 0, ZMM_SIZE - (size_t)count * element);
	x86_set_vector(cpu, op->fields[FIELD_REG], data);
}
