/* SPDX-License-Identifier: MIT */
/*
 * String instructions and port I/O. A repeated one takes a cycle for each element, and one to find
 * that its count is 0. It can be interrupted between elements, and counts as an instruction at its
 * end.
 */
#include "arch/x86/layout.h"
#include "arch/x86/soft/emulate.h"

#define TSS_IO_MAP   102
#define PREFIX_REPNE 0xf2

/* In the timing model. */
#define ELEMENT_CYCLES 2
#define LINE_CYCLES    3

/* Without the lowest bit, which is the element's size. */
enum string_opcode {
	INS = 0x6c,
	OUTS = 0x6e,
	MOVS = 0xa4,
	CMPS = 0xa6,
	STOS = 0xaa,
	LODS = 0xac,
	SCAS = 0xae
};

#define OPCODE_PORT_IS_DX 8
#define OPCODE_IS_OUT	  2

static uint32_t element_size(const struct x86_op *op)
{
	return op->opcode & 1 ? op->operand_size : 1;
}

static uint32_t port_size(const struct x86_op *op)
{
	return MIN(element_size(op), 4);
}

static bool bitmap_allows(struct x86_cpu *cpu, uint16_t port, uint32_t size)
{
	const struct x86_segment *tss = &cpu->tr;

	if (!(tss->attributes & SYSTEM_32_BIT) || tss->limit < TSS_IO_MAP + 1)
		return false;

	const uint64_t offset = x86_system_read(cpu, tss->base + TSS_IO_MAP, 2) + port / 8;

	return offset + 1 <= tss->limit &&
	       !(x86_system_read(cpu, tss->base + offset, 2) >> port % 8 & ((1U << size) - 1));
}

bool x86_may_use_port(struct x86_cpu *cpu, uint16_t port, uint32_t size)
{
	return (cpu->cpl <= x86_iopl(cpu) && !(cpu->rflags & X86_EFLAGS_VM)) ||
	       bitmap_allows(cpu, port, size);
}

static void check_port(struct x86_cpu *cpu, uint16_t port, uint32_t size)
{
	x86_require(cpu, x86_may_use_port(cpu, port, size));
	cpu->debug_hits |= x86_debug_port_hits(cpu, port, size);
}

void x86_port(struct x86_cpu *cpu, const struct x86_op *op)
{
	const uint16_t port = op->opcode & OPCODE_PORT_IS_DX ? (uint16_t)cpu->gprs[RDX] :
							       (uint8_t)op->immediates[0];
	const uint32_t size = port_size(op);
	struct soft *soft = cpu->soft;

	check_port(cpu, port, size);
	/* GRUB reads the time for each character that it prints. */
	if (port == PORT_COM1)
		soft_end_polling(soft);
	if (op->opcode & OPCODE_IS_OUT)
		soft_bus_write(soft, &soft->machine->ports, port, size,
			       x86_low_bytes(cpu->gprs[RAX], size));
	else
		x86_set_gpr(cpu, RAX, size, soft_bus_read(soft, &soft->machine->ports, port, size));
}

static uint64_t pointer(const struct x86_cpu *cpu, const struct x86_op *op, enum x86_gpr reg)
{
	return x86_low_bytes(cpu->gprs[reg], op->address_size);
}

static void advance(struct x86_cpu *cpu, const struct x86_op *op, enum x86_gpr reg, uint64_t size)
{
	x86_set_gpr(cpu, reg, op->address_size,
		    cpu->gprs[reg] + (cpu->rflags & X86_EFLAGS_DF ? -size : size));
}

static void compare(struct x86_cpu *cpu, uint64_t left, uint64_t right, uint32_t size)
{
	const uint64_t result = left - right;

	x86_set_flags(cpu, X86_ARITHMETIC_FLAGS,
		      x86_result_flags(result, size) | (left < right ? X86_EFLAGS_CF : 0) |
			      ((left ^ right ^ result) & X86_EFLAGS_AF) |
			      (x86_sign_extend((left ^ right) & (left ^ result), size) < 0 ?
				       X86_EFLAGS_OF :
				       0));
}

static void run_element(struct x86_cpu *cpu, const struct x86_op *op)
{
	const enum string_opcode opcode = op->opcode & ~1;
	const bool uses_port = opcode == INS || opcode == OUTS;
	const bool has_source = opcode != INS && opcode != STOS && opcode != SCAS;
	const uint32_t size = uses_port ? port_size(op) : element_size(op);
	const uint16_t port = (uint16_t)cpu->gprs[RDX];
	struct soft *soft = cpu->soft;

	if (uses_port)
		check_port(cpu, port, size);

	uint64_t value = has_source ?
				 x86_read(cpu, op->address.segment, pointer(cpu, op, RSI), size) :
				 x86_low_bytes(cpu->gprs[RAX], size);

	if (opcode == OUTS) {
		soft_bus_write(soft, &soft->machine->ports, port, size, value);
	} else if (opcode == LODS) {
		x86_set_gpr(cpu, RAX, size, value);
	} else if (opcode == CMPS || opcode == SCAS) {
		compare(cpu, value, x86_read(cpu, ES, pointer(cpu, op, RDI), size), size);
	} else {
		/* Before the port is read, so that a fault loses nothing. */
		const struct x86_span target =
			x86_reach(cpu, ES, pointer(cpu, op, RDI), size, false, true);

		value = opcode == INS ? soft_bus_read(soft, &soft->machine->ports, port, size) :
					value;
		x86_span_write(cpu, &target, &value);
	}
	if (has_source)
		advance(cpu, op, RSI, size);
	if (opcode != OUTS && opcode != LODS)
		advance(cpu, op, RDI, size);
}

/* The rest of the page that a pointer is in. It raises what the first element would. */
static struct x86_span_part reach_page(struct x86_cpu *cpu, const struct x86_op *op,
				       enum x86_segment_register segment, enum x86_gpr reg)
{
	const enum soft_access access = reg == RDI ? SOFT_WRITE : SOFT_READ;
	const uint64_t address =
		x86_linear(cpu, segment, pointer(cpu, op, reg), element_size(op), access);

	return x86_reach_linear(cpu, address,
				(uint32_t)(GUEST_PAGE_SIZE - (address & GUEST_PAGE_OFFSET)), access,
				x86_privilege(cpu))
		.parts[0];
}

static bool may_run_at_once(const struct x86_cpu *cpu, const struct x86_op *op)
{
	const struct x86_segment *source = &cpu->segments[op->address.segment];
	const struct x86_segment *target = &cpu->segments[ES];
	const bool has_no_limits =
		x86_in_64_bit_mode(cpu) ? op->address_size == 8 :
					  op->address_size == 4 && !source->base && !target->base &&
						  (source->limit & target->limit) == UINT32_MAX;

	return ((op->opcode & ~1) == MOVS || (op->opcode & ~1) == STOS) && has_no_limits &&
	       !(cpu->dr7 & DR7_ENABLES) && !(cpu->rflags & (X86_EFLAGS_DF | X86_EFLAGS_TF)) &&
	       !x86_checks_alignment(cpu) && !soft_needs_details(cpu->soft);
}

static void fill(uint8_t *target, uint64_t value, uint32_t element, uint64_t size)
{
	const uint64_t pattern = x86_low_bytes(value, element);

	if (pattern == x86_low_bytes((uint8_t)value * UINT64_C(0x0101010101010101), element)) {
		memset(target, (uint8_t)value, size);
		return;
	}
	memcpy(target, &pattern, element);
	for (uint64_t filled = element; filled < size; filled *= 2)
		memcpy(target + filled, target, MIN(filled, size - filled));
}

/* Copies or fills RAM within one page, and returns how many elements that was. */
static uint64_t run_at_once(struct x86_cpu *cpu, const struct x86_op *op, uint64_t count)
{
	const bool copies = (op->opcode & ~1) == MOVS;
	const uint32_t element = element_size(op);
	const struct x86_span_part source = copies ? reach_page(cpu, op, op->address.segment, RSI) :
						     (struct x86_span_part){ .size = UINT32_MAX };
	const struct x86_span_part target = reach_page(cpu, op, ES, RDI);
	/* Elements go one after another, so a target just ahead of its source sees what they wrote.
	 */
	const uint64_t lead =
		copies ? ((uintptr_t)target.host - (uintptr_t)source.host) ?: UINT64_MAX :
			 UINT64_MAX;
	const uint64_t in_pages = MIN(source.size, target.size);
	const uint64_t size = align_down(MIN(MIN(in_pages, lead), count * element), element);

	if (!size || !target.host || (copies && !source.host))
		return 0;
	soft_ram_written(cpu->soft, target.physical, size);
	if (copies) {
		memmove(target.host, source.host, size);
		advance(cpu, op, RSI, size);
	} else {
		fill(target.host, cpu->gprs[RAX], element, size);
	}
	advance(cpu, op, RDI, size);
	return size / element;
}

static void spend_cycles(struct soft *soft, uint64_t cycles)
{
	soft->left -= (int32_t)cycles;
	soft->pending[VPMU_EVENT_INSTRUCTIONS] -= cycles;
}

/* Fast strings move whole lines. Each is modelled where it starts, however the run is cut. */
static void model_elements(struct x86_cpu *cpu, const struct x86_op *op, uint64_t count)
{
	const enum string_opcode opcode = op->opcode & ~1;
	const bool is_fast = (opcode == MOVS || opcode == STOS) && !(cpu->rflags & X86_EFLAGS_DF);
	const uint64_t size = count * element_size(op);
	const uint64_t source =
		opcode == INS || opcode == STOS ? 0 : pointer(cpu, op, opcode == SCAS ? RDI : RSI);
	const uint64_t target = pointer(cpu, op, RDI);
	const uint64_t line = UINT64_C(1) << LINE_SHIFT;

	if (!is_fast || !op->repeat)
		timing_copy_line(cpu->soft->model, ELEMENT_CYCLES, source,
				 opcode == MOVS || opcode == STOS ? target : 0);
	else
		for (uint64_t done = (size - target) % line; done < size; done += line)
			timing_copy_line(cpu->soft->model, LINE_CYCLES,
					 source ? source - size + done : 0, target - size + done);
	soft_stop_at_model_limit(cpu->soft);
}

/* Near one of the model's limits it goes a line at a time, so as to stop there. */
static uint64_t most_at_once(const struct soft *soft, const struct x86_op *op)
{
	const uint64_t page_slots = 2 * (GUEST_PAGE_SIZE >> LINE_SHIFT) * SLOTS(WALK_INTERVAL);
	const struct timing_core *model = soft->model;

	if (model && model->retired + page_slots + MAX_ACCESS_SLOTS > model->safe_until)
		return MIN((uint32_t)soft->left, (1U << LINE_SHIFT) / element_size(op));
	return (uint64_t)soft->left;
}

static bool comparison_ends(const struct x86_cpu *cpu, const struct x86_op *op)
{
	return ((op->opcode & ~1) == CMPS || (op->opcode & ~1) == SCAS) &&
	       !(cpu->rflags & X86_EFLAGS_ZF) != (op->repeat == PREFIX_REPNE);
}

static bool must_pause(const struct x86_cpu *cpu, uint64_t count)
{
	const struct soft *soft = cpu->soft;

	if (cpu->traps_afterwards || cpu->debug_hits)
		return count;
	return soft->left <= 0 || (count && soft->must_leave);
}

void x86_string(struct x86_cpu *cpu, const struct x86_op *op)
{
	struct soft *soft = cpu->soft;

	if (!op->repeat) {
		run_element(cpu, op);
		if (soft_must_model(soft))
			model_elements(cpu, op, 1);
		return;
	}

	const bool is_plain = may_run_at_once(cpu, op);

	for (uint64_t count = pointer(cpu, op, RCX); count;) {
		uint64_t done =
			is_plain ? run_at_once(cpu, op, MIN(count, most_at_once(soft, op))) : 0;

		if (!done) {
			run_element(cpu, op);
			done = 1;
		}
		count -= done;
		x86_set_gpr(cpu, RCX, op->address_size, count);
		spend_cycles(soft, done);
		if (soft_must_model(soft))
			model_elements(cpu, op, done);
		cpu->rollback.loads = soft->pending[VPMU_EVENT_LOADS];
		cpu->rollback.stores = soft->pending[VPMU_EVENT_STORES];
		if (comparison_ends(cpu, op))
			return;
		if (must_pause(cpu, count)) {
			cpu->is_unfinished = true;
			cpu->rflags |= X86_EFLAGS_RF;
			return;
		}
	}
	spend_cycles(soft, 1);
}
