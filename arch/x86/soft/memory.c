/* SPDX-License-Identifier: MIT */
#include "arch/x86/soft/memory.h"

#include "arch/x86/jit/core.h"
#include "arch/x86/layout.h"

#define MAX_BUS_ACCESS 8

uint64_t x86_offset(const struct x86_cpu *cpu, const struct x86_op *op)
{
	const struct x86_address *address = &op->address;
	uint64_t offset =
		(uint64_t)address->displacement + (address->from_rip ? cpu->rip + op->size : 0);

	if (address->base != NO_REGISTER)
		offset += cpu->gprs[address->base];
	if (address->index != NO_REGISTER)
		offset += cpu->gprs[address->index] << address->scale_shift;
	return x86_low_bytes(offset, op->address_size);
}

static bool segment_allows(const struct x86_segment *segment, enum soft_access access)
{
	const uint16_t type = segment->attributes & (SEGMENT_CODE | SEGMENT_WRITABLE);

	return segment->attributes & SEGMENT_PRESENT &&
	       (access == SOFT_WRITE ? type == SEGMENT_WRITABLE : type != SEGMENT_CODE);
}

static bool is_within(const struct x86_segment *segment, uint64_t offset, uint32_t size)
{
	if ((segment->attributes & (SEGMENT_CODE | SEGMENT_EXPANDS_DOWN)) == SEGMENT_EXPANDS_DOWN)
		return offset > segment->limit &&
		       offset + size - 1 <=
			       (segment->attributes & SEGMENT_BIG ? UINT32_MAX : UINT16_MAX);
	return segment->limit == UINT32_MAX || offset + size - 1 <= segment->limit;
}

uint64_t x86_linear(struct x86_cpu *cpu, enum x86_segment_register segment, uint64_t offset,
		    uint32_t size, enum soft_access access)
{
	const struct x86_segment *loaded = &cpu->segments[segment];
	const uint8_t vector = segment == SS ? VECTOR_SS : VECTOR_GP;

	if (x86_in_64_bit_mode(cpu)) {
		const uint64_t address = offset + (segment >= FS ? loaded->base : 0);

		if (!x86_is_canonical(address) || !x86_is_canonical(address + size - 1))
			x86_raise(cpu, vector, 0);
		return address;
	}
	if ((x86_uses_descriptors(cpu) && !segment_allows(loaded, access)) ||
	    !is_within(loaded, offset, size))
		x86_raise(cpu, vector, 0);
	return (uint32_t)(loaded->base + offset);
}

static struct x86_span_part reach_part(struct x86_cpu *cpu, uint64_t address, uint32_t size,
				       enum soft_access access, enum x86_privilege privilege)
{
	const uint64_t offset = address & GUEST_PAGE_OFFSET;
	struct x86_span_part part = { .size = size };

	part.host = jit_tlb_lookup(cpu->soft, address, access, privilege, &part.physical);
	if (part.host)
		return part;

	const struct x86_page page = x86_walk(cpu, address, access, privilege);

	jit_tlb_enter(cpu, address, &page, privilege);
	return (struct x86_span_part){ page.host ? page.host + offset : NULL,
				       page.physical + offset, size };
}

struct x86_span x86_reach_linear(struct x86_cpu *cpu, uint64_t address, uint32_t size,
				 enum soft_access access, enum x86_privilege privilege)
{
	const uint32_t first = (uint32_t)MIN(size, GUEST_PAGE_SIZE - (address & GUEST_PAGE_OFFSET));
	struct x86_span span = { address, { reach_part(cpu, address, first, access, privilege) } };

	if (first < size)
		span.parts[1] =
			reach_part(cpu,
				   address > UINT32_MAX ? address + first :
							  x86_wrap_address(cpu, address + first),
				   size - first, access, privilege);
	if (cpu->dr7 & DR7_ENABLES)
		cpu->debug_hits |= x86_debug_hits(cpu, address, size, access);
	return span;
}

void x86_count_access(struct soft *soft, const uint8_t *host, bool loads, bool stores)
{
	soft->pending[VPMU_EVENT_LOADS] += loads;
	soft->pending[VPMU_EVENT_STORES] += stores;
	if (!host || !(soft_unmodelled_events(soft) & SOFT_CACHE_EVENTS))
		return;

	const uint64_t place = guest_memory_place(&soft->machine->memory, host);

	if (loads)
		soft_count_access(soft, place, SOFT_READ);
	if (stores)
		soft_count_access(soft, place, SOFT_WRITE);
}

/* Vectors are never checked. */
static uint32_t alignment_of(uint32_t size)
{
	return size == X87_REGISTER_SIZE ? 8 : size <= 8 ? size & -size : 1;
}

/* Of an instruction that loads from one place and stores to another, a sample describes the load.
 */
static void note_access(struct vpmu_retired *retired, uint64_t address, bool loads, bool stores)
{
	if (loads || !retired->loaded)
		retired->data_address = address;
	retired->loaded |= loads;
	retired->stored |= stores;
}

struct x86_span x86_reach(struct x86_cpu *cpu, enum x86_segment_register segment, uint64_t offset,
			  uint32_t size, bool loads, bool stores)
{
	const enum soft_access access = stores ? SOFT_WRITE : SOFT_READ;
	const uint64_t address = x86_linear(cpu, segment, offset, size, access);

	if (x86_checks_alignment(cpu) && address % alignment_of(size))
		x86_raise(cpu, VECTOR_AC, 0);

	const struct x86_span span =
		x86_reach_linear(cpu, address, size, access, x86_privilege(cpu));

	note_access(&cpu->soft->retired, address, loads, stores);
	if (soft_needs_details(cpu->soft))
		x86_count_access(cpu->soft, span.parts[0].host, loads, stores);
	return span;
}

/* The bus has each vCPU's APIC at its first address, wherever that vCPU has moved it. */
static uint64_t bus_address(const struct x86_cpu *cpu, uint64_t physical)
{
	const uint64_t page = align_down(physical, GUEST_PAGE_SIZE);

	if (page == lapic_address(x86_lapic(cpu->soft->cpu)))
		return LAPIC_ADDRESS + physical - page;
	return page == LAPIC_ADDRESS ? UINT64_MAX - MAX_BUS_ACCESS : physical;
}

static void access_devices(struct x86_cpu *cpu, struct x86_span_part part, uint8_t *data,
			   bool writes)
{
	const struct bus *bus = &cpu->soft->machine->mmio;

	for (uint32_t done = 0, size; done < part.size; done += size) {
		const uint64_t address = bus_address(cpu, part.physical + done);
		uint64_t value = 0;

		size = 1U << (g_bit_storage(MIN(part.size - done, MAX_BUS_ACCESS)) - 1);
		if (writes) {
			memcpy(&value, data + done, size);
			soft_bus_write(cpu->soft, bus, address, size, value);
		} else {
			value = soft_bus_read(cpu->soft, bus, address, size);
			memcpy(data + done, &value, size);
		}
	}
}

void x86_span_read(struct x86_cpu *cpu, const struct x86_span *span, void *data)
{
	uint8_t *bytes = data;

	for (const struct x86_span_part *part = span->parts; part < span->parts + 2 && part->size;
	     bytes += part++->size)
		if (part->host)
			memcpy(bytes, part->host, part->size);
		else
			access_devices(cpu, *part, bytes, false);
}

void x86_span_write(struct x86_cpu *cpu, const struct x86_span *span, const void *data)
{
	uint8_t *bytes = (uint8_t *)data;

	for (const struct x86_span_part *part = span->parts; part < span->parts + 2 && part->size;
	     bytes += part++->size)
		if (part->host)
			soft_write_physical(cpu->soft, part->physical, bytes, part->size);
		else
			access_devices(cpu, *part, bytes, true);
}

static uint64_t read_value(struct x86_cpu *cpu, struct x86_span span)
{
	uint64_t value = 0;

	x86_span_read(cpu, &span, &value);
	return value;
}

uint64_t x86_read(struct x86_cpu *cpu, enum x86_segment_register segment, uint64_t offset,
		  uint32_t size)
{
	return read_value(cpu, x86_reach(cpu, segment, offset, size, true, false));
}

void x86_write(struct x86_cpu *cpu, enum x86_segment_register segment, uint64_t offset,
	       uint32_t size, uint64_t value)
{
	const struct x86_span span = x86_reach(cpu, segment, offset, size, false, true);

	x86_span_write(cpu, &span, &value);
}

uint64_t x86_read_operand(struct x86_cpu *cpu, const struct x86_op *op, uint32_t skip,
			  uint32_t size)
{
	if (!op->has_memory)
		return x86_low_bytes(cpu->gprs[op->fields[FIELD_RM]], size);
	return x86_read(cpu, op->address.segment,
			x86_low_bytes(x86_offset(cpu, op) + skip, op->address_size), size);
}

void x86_write_operand(struct x86_cpu *cpu, const struct x86_op *op, uint32_t size, uint64_t value)
{
	if (op->has_memory)
		x86_write(cpu, op->address.segment, x86_offset(cpu, op), size, value);
	else
		x86_set_gpr(cpu, op->fields[FIELD_RM], size, value);
}

static struct x86_span reach_table(struct x86_cpu *cpu, uint64_t address, uint32_t size,
				   enum soft_access access)
{
	return x86_reach_linear(cpu, cpu->efer & EFER_LMA ? address : (uint32_t)address, size,
				access, X86_AS_KERNEL);
}

uint64_t x86_system_read(struct x86_cpu *cpu, uint64_t address, uint32_t size)
{
	return read_value(cpu, reach_table(cpu, address, size, SOFT_READ));
}

void x86_system_write(struct x86_cpu *cpu, uint64_t address, uint32_t size, uint64_t value)
{
	const struct x86_span span = reach_table(cpu, address, size, SOFT_WRITE);

	x86_span_write(cpu, &span, &value);
}

uint32_t x86_stack_size(const struct x86_cpu *cpu)
{
	return x86_in_64_bit_mode(cpu) ? 8 : cpu->segments[SS].attributes & SEGMENT_BIG ? 4 : 2;
}

void x86_move_stack(struct x86_cpu *cpu, int64_t distance)
{
	x86_set_gpr(cpu, RSP, x86_stack_size(cpu), cpu->gprs[RSP] + (uint64_t)distance);
}

static uint64_t stack_top(const struct x86_cpu *cpu)
{
	return x86_low_bytes(cpu->gprs[RSP], x86_stack_size(cpu));
}

void x86_push(struct x86_cpu *cpu, uint32_t size, uint64_t value)
{
	x86_move_stack(cpu, -(int64_t)size);
	x86_write(cpu, SS, stack_top(cpu), size, value);
}

uint64_t x86_pop(struct x86_cpu *cpu, uint32_t size)
{
	const uint64_t value = x86_read(cpu, SS, stack_top(cpu), size);

	x86_move_stack(cpu, size);
	return value;
}
