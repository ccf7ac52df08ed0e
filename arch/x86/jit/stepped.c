/* SPDX-License-Identifier: MIT */
/*
 * Single instructions for the stepper. They are kept by address and checked by their bytes, so
 * nothing needs to be told when code changes.
 */
#include "arch/x86/jit/jit.h"
#include "arch/x86/soft/uops.h"

static const uint8_t *code_at(struct x86_cpu *cpu, uint64_t address)
{
	static const uint8_t nothing[X86_MAX_INSTRUCTION_SIZE] = { [0 ... X86_MAX_INSTRUCTION_SIZE -
								    1] = UINT8_MAX };
	struct jit *jit = jit_of(cpu->soft);
	const enum x86_privilege privilege = cpu->cpl == 3 ? X86_AS_USER : X86_AS_KERNEL;
	const uint64_t tag = align_down(address, GUEST_PAGE_SIZE) | privilege;

	if (tag != jit->fetch_tag) {
		jit->fetch_host = x86_walk(cpu, address, SOFT_FETCH, privilege).host;
		jit->fetch_tag = tag;
	}
	return jit->fetch_host ? jit->fetch_host + (address & GUEST_PAGE_OFFSET) : nothing;
}

static void decode_into(struct x86_cpu *cpu, struct stepped_op *entry, uint64_t address,
			uint32_t in_segment)
{
	const enum x86_level level = jit_of(cpu->soft)->level;
	const uint32_t in_page =
		(uint32_t)MIN(in_segment, GUEST_PAGE_SIZE - (address & GUEST_PAGE_OFFSET));

	entry->op.size = 0;
	entry->code = NULL;
	entry->timing.uops = 0;
	entry->width = (uint8_t)x86_code_width(cpu);
	memcpy(entry->bytes, code_at(cpu, address), in_page);
	if (x86_decode_op(entry->bytes, in_page, entry->width, level, &entry->op))
		return;
	if (in_page < in_segment)
		memcpy(entry->bytes + in_page,
		       code_at(cpu, x86_wrap_address(cpu, address + in_page)),
		       in_segment - in_page);
	if (!x86_decode_op(entry->bytes, in_segment, entry->width, level, &entry->op))
		x86_raise(cpu, VECTOR_GP, 0);
}

static bool is_current(struct x86_cpu *cpu, const struct stepped_op *entry, uint64_t address,
		       uint32_t in_segment)
{
	const uint32_t size = entry->op.size;
	const uint32_t in_page =
		(uint32_t)MIN(size, GUEST_PAGE_SIZE - (address & GUEST_PAGE_OFFSET));

	return size && size <= in_segment && entry->width == x86_code_width(cpu) &&
	       memcmp(entry->bytes, code_at(cpu, address), in_page) == 0 &&
	       (in_page == size || memcmp(entry->bytes + in_page,
					  code_at(cpu, x86_wrap_address(cpu, address + in_page)),
					  size - in_page) == 0);
}

const struct x86_op *jit_fetch(struct x86_cpu *cpu)
{
	struct jit *jit = jit_of(cpu->soft);
	const uint64_t address = x86_pc(cpu);
	const uint64_t limit = cpu->segments[CS].limit;

	if (!x86_in_64_bit_mode(cpu) && cpu->rip > limit)
		x86_raise(cpu, VECTOR_GP, 0);
	jit_cache_make_room(jit);

	const uint32_t in_segment =
		x86_in_64_bit_mode(cpu) ?
			X86_MAX_INSTRUCTION_SIZE :
			(uint32_t)MIN(X86_MAX_INSTRUCTION_SIZE, limit - cpu->rip + 1);
	struct stepped_op *entry = &jit->stepped[(address ^ address >> 13) % STEPPED_OPS];

	if (!is_current(cpu, entry, address, in_segment))
		decode_into(cpu, entry, address, in_segment);
	return &entry->op;
}

struct timing_op jit_timing_op(const struct x86_op *op)
{
	struct stepped_op *entry = container_of(op, struct stepped_op, op);

	if (!entry->timing.uops)
		entry->timing = x86_timing_op(op);
	return entry->timing;
}

void jit_run_copy(struct x86_cpu *cpu, const struct x86_op *op, void *memory)
{
	struct jit *jit = jit_of(cpu->soft);
	struct stepped_op *entry = container_of(op, struct stepped_op, op);
	struct jit_frame *frame = &jit->low->frame;

	if (!entry->code) {
		entry->code = jit->cold.at;
		jit_emit_copy(&jit->cold, frame, op, 0);
		emit_jump(&jit->cold, ALWAYS, jit->exit);
	}
	frame->address = (uintptr_t)memory;
	frame->spilled[BIT_OFFSET_SLOT] =
		cpu->gprs[op->fields[FIELD_REG] % X86_GPRS] & (op->operand_size * 8U - 1);
	jit_run_code(cpu, entry->code, op->unit != UNIT_NONE);
	if (jit->trap == VECTOR_XM && !(cpu->cr4 & X86_CR4_OSXMMEXCPT))
		x86_raise(cpu, VECTOR_UD, 0);
	if (jit->trap >= 0)
		x86_raise(cpu, (uint8_t)jit->trap, 0);
}
