/* SPDX-License-Identifier: MIT */
/*
 * The check before each access to memory. One comparison tests the page, the right to it and that
 * the access ends within it. TLB entries point only into guest RAM.
 */
#include "arch/x86/jit/builder.h"

/* The widest stretch that accesses check together. */
#define MAX_SHARED_SPAN 192

#define TLB_ENTRY_SHIFT 5
G_STATIC_ASSERT(sizeof(struct tlb_entry) == 1 << TLB_ENTRY_SHIFT);

void emit_page_address(const struct builder *builder, struct emitter *out, int reg, int32_t offset)
{
	emit_op(out, HOST_LOAD, 8, reg, host_absolute(&builder->page->address));
	emit_op(out, HOST_LEA, builder->word, reg, host_memory(reg, offset));
}

bool needs_two_registers(const struct x86_address *address)
{
	return jit_is_spilled(address->base) && jit_is_spilled(address->index);
}

void emit_address(struct builder *builder, int reg, uint32_t size,
		  const struct x86_address *address, uint32_t address_size)
{
	struct host_operand operand = { .base = address->base,
					address->index,
					address->scale_shift,
					(int32_t)address->displacement };

	if (address->from_rip) {
		emit_op(builder->out, HOST_LOAD, 8, REG_SCRATCH,
			host_absolute(&builder->page->address));
		operand.base = REG_SCRATCH;
		operand.displacement += offset_after(builder->now);
	}
	if (jit_is_spilled(address->base)) {
		operand.base = needs_two_registers(address) ? REG_ADDRESS : REG_SCRATCH;
		emit_op(builder->out, HOST_LOAD, 8, operand.base, gpr_of(builder, address->base));
	}
	if (jit_is_spilled(address->index)) {
		operand.index = REG_SCRATCH;
		emit_op(builder->out, HOST_LOAD, 8, operand.index, gpr_of(builder, address->index));
	}
	emit_op(builder->out, HOST_LEA, MIN(size, address_size), reg, operand);
}

struct block_access operand_access(const struct x86_op *op)
{
	return (struct block_access){ op->address, op->memory_size, op->address_size, op->loads,
				      op->stores };
}

struct block_access stack_access(const struct builder *builder, bool pushes)
{
	const struct x86_address top = { pushes ? -(int64_t)builder->word : 0, RSP, NO_REGISTER,
					 .segment = SS };

	return (struct block_access){ top, builder->word, builder->word, !pushes, pushes };
}

/* One that needs no check cannot leave the block, so nothing sees RSP before it. */
static bool is_checked_push_or_pop(const struct builder *builder, const struct block_op *entry)
{
	const struct x86_op *op = &entry->op;

	if (entry == builder->end || !entry->checked_by)
		return false;
	if (op->kind == KIND_PUSH || op->kind == KIND_POP)
		return op->fields[FIELD_RM] != RSP;
	return op->kind == KIND_RET || (op->kind == KIND_CALL && op->is_relative);
}

void emit_stack_move(struct builder *builder, int base, int32_t distance)
{
	const struct x86_op *op = &builder->now->op;

	builder->stack_lag += distance;
	if ((op->kind == KIND_PUSH || op->kind == KIND_POP) &&
	    is_checked_push_or_pop(builder, builder->now + 1))
		return;
	emit_op(builder->out, HOST_LEA, builder->word, RSP, host_memory(base, builder->stack_lag));
	builder->stack_lag = 0;
}

/* Moves the address to the word that holds the bit, and keeps the bit's place in that word. */
static void emit_bit_offset(struct builder *builder, const struct x86_op *op)
{
	const uint8_t size_shift = (uint8_t)__builtin_ctz(op->operand_size);
	const struct host_operand slot = host_absolute(&builder->frame->spilled[BIT_OFFSET_SLOT]);
	struct emitter *out = builder->out;

	emit_op(out, op->operand_size == 8 ? HOST_LOAD : HOST_MOVSXD, 8, REG_SCRATCH,
		gpr_of(builder, op->fields[FIELD_REG]));
	emit_op(out, HOST_STORE, 8, REG_SCRATCH, slot);
	emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_AND, slot, op->operand_size * 8U - 1);
	emit_shift(out, GROUP_SAR, 8, REG_SCRATCH, 3 + size_shift);
	emit_op(out, HOST_LEA, op->address_size, REG_ADDRESS,
		(struct host_operand){ .base = REG_ADDRESS, REG_SCRATCH, size_shift, 0 });
}

static const struct tlb_entry *tlb_of(const struct builder *builder)
{
	return builder->jit->low->tlbs[builder->mode & MODE_PRIVILEGE];
}

/* Leaves the offset in the page in REG_ADDRESS, and the flags "above" if the access may not be
 * made. */
static void emit_lookup(struct builder *builder, const struct block_access *access)
{
	const struct tlb_entry *tlb = tlb_of(builder);
	const uint8_t segment = access->address.segment;
	struct emitter *out = builder->out;

	emit_address(builder, REG_ADDRESS, 8, &access->address, access->address_size);
	if (x86_is_bit_string(&builder->now->op))
		emit_bit_offset(builder, &builder->now->op);
	if (segment >= FS)
		emit_op(out, HOST_ADD, 8, REG_ADDRESS,
			host_absolute(segment == FS ? &builder->frame->fs_base :
						      &builder->frame->gs_base));
	if (builder->timed)
		emit_record_address(builder);
	if (builder->jit->level >= X86_LEVEL_V3) {
		emit_rotate(out, REG_SCRATCH, REG_ADDRESS, GUEST_PAGE_SHIFT - TLB_ENTRY_SHIFT);
	} else {
		emit_op(out, HOST_LOAD, 4, REG_SCRATCH, host_register(REG_ADDRESS));
		emit_shift(out, GROUP_SHR, 4, REG_SCRATCH, GUEST_PAGE_SHIFT - TLB_ENTRY_SHIFT);
	}
	emit_op_imm32(out, HOST_GROUP_IMM32, 4, GROUP_AND, host_register(REG_SCRATCH),
		      (TLB_ENTRIES - 1) << TLB_ENTRY_SHIFT);
	emit_op(out, HOST_SUB, 8, REG_ADDRESS,
		host_memory(REG_SCRATCH, (int32_t)(uintptr_t)(access->stores ? &tlb->write_tag :
									       &tlb->read_tag)));
	emit_op_imm32(out, HOST_GROUP_IMM32, 8, GROUP_CMP, host_register(REG_ADDRESS),
		      (uint32_t)GUEST_PAGE_SIZE - access->size);
}

static void emit_host_address(struct builder *builder)
{
	emit_op(builder->out, HOST_ADD, 8, REG_ADDRESS,
		host_memory(REG_SCRATCH, (int32_t)(uintptr_t)&tlb_of(builder)->host));
}

static struct site *emit_check(struct builder *builder, const struct block_access *access,
			       enum site_kind kind)
{
	release_flags(builder);

	struct site *site = add_site(builder, kind);

	site->operand = (int32_t)access->size;
	site->writes = access->stores;
	emit_lookup(builder, access);
	emit_exit(builder, IF_ABOVE, site);
	emit_host_address(builder);
	return site;
}

/* The instruction's one access, if that moves only when its registers do. */
static bool find_simple_access(const struct builder *builder, const struct block_op *entry,
			       struct block_access *access)
{
	const struct x86_op *op = &entry->op;

	if (op->kind == KIND_COPY && op->has_memory)
		*access = operand_access(op);
	else if (!op->has_memory && (op->kind == KIND_PUSH || op->kind == KIND_CALL ||
				     op->kind == KIND_POP || op->kind == KIND_RET))
		*access = stack_access(builder, op->kind == KIND_PUSH || op->kind == KIND_CALL);
	else
		return false;
	return access->address_size == 8 && !x86_is_bit_string(op);
}

static bool leaves_address_alone(const struct x86_op *op)
{
	if (op->kind == KIND_LEA)
		return !needs_two_registers(&op->address);
	if (op->kind == KIND_COPY)
		return !op->has_memory && jit_copy_keeps_address(op);
	return op->kind == KIND_JCC || (op->kind == KIND_NOP && !op->is_prefetch);
}

/* Follows a register of an address over an instruction. False if its value is not known afterwards.
 */
static bool follow_register(const struct x86_op *op, int reg, int64_t scale, int64_t *moved)
{
	const bool adds = op->mnemonic == ZYDIS_MNEMONIC_ADD;

	if (reg == NO_REGISTER || !(op->gprs_written >> reg & 1))
		return true;
	if (reg == RSP &&
	    (op->kind == KIND_PUSH || (op->kind == KIND_POP && op->fields[FIELD_RM] != RSP)))
		*moved += op->kind == KIND_PUSH ? -8 : 8;
	else if ((adds || op->mnemonic == ZYDIS_MNEMONIC_SUB) && op->immediate_size &&
		 op->operand_size == 8)
		*moved += (adds ? scale : -scale) * op->immediates[0];
	else
		return false;
	return true;
}

static bool differ_only_in_displacement(const struct x86_address *one,
					const struct x86_address *other)
{
	return one->base == other->base && one->index == other->index &&
	       one->scale_shift == other->scale_shift && one->from_rip == other->from_rip &&
	       MAX(one->segment, DS) == MAX(other->segment, DS);
}

/* The accesses that one check covers, as distances from their registers' present value. */
struct sharing {
	struct block_access *check;
	int64_t low, high, moved;
	uint32_t count;
	bool may_not_run; /* a conditional jump has gone before */
};

static bool join(const struct builder *builder, struct sharing *sharing, struct block_op *entry)
{
	struct block_access access;

	if (entry->checked_by || !find_simple_access(builder, entry, &access) ||
	    !differ_only_in_displacement(&access.address, &sharing->check->address) ||
	    (sharing->may_not_run && access.stores && !sharing->check->stores))
		return false;

	const int64_t moved = access.address.from_rip ?
				      offset_after(entry) - offset_after(builder->now) :
				      sharing->moved;
	const int64_t start = access.address.displacement + moved;
	const int64_t low = MIN(sharing->low, start);
	const int64_t high = MAX(sharing->high, start + access.size);

	if (high - low > MAX_SHARED_SPAN || start != (int32_t)start)
		return false;
	sharing->low = low;
	sharing->high = high;
	sharing->count++;
	sharing->check->stores |= access.stores;
	entry->checked_by = builder->now;
	entry->displacement = (int32_t)start;
	return true;
}

/* Widens the access to cover later ones through its registers, and says how many it covers. */
static uint32_t share_check(struct builder *builder, struct block_access *check)
{
	const int64_t start = check->address.displacement;
	struct sharing sharing = { check, .low = start, .high = start + check->size };
	bool has_lost_address = false;

	for (struct block_op *entry = builder->now; entry < builder->end; entry++) {
		if (join(builder, &sharing, entry)) {
			entry->reloads_address = has_lost_address;
			builder->now->stores_address |= has_lost_address;
			has_lost_address = false;
		} else {
			has_lost_address = has_lost_address || !leaves_address_alone(&entry->op);
		}
		sharing.may_not_run |= entry->op.kind == KIND_JCC;
		if (!follow_register(&entry->op, check->address.base, 1, &sharing.moved) ||
		    !follow_register(&entry->op, check->address.index,
				     1 << check->address.scale_shift, &sharing.moved))
			break;
	}
	for (struct block_op *entry = builder->now; entry < builder->end; entry++)
		if (entry->checked_by == builder->now)
			entry->displacement -= (int32_t)sharing.low;
	check->address.displacement = sharing.low;
	check->size = (uint32_t)(sharing.high - sharing.low);
	return sharing.count;
}

static void emit_log(struct builder *builder, const struct block_access *access)
{
	const struct host_operand cursor = host_absolute(&builder->frame->access_cursor);
	struct emitter *out = builder->out;

	emit_op(out, HOST_LOAD, 8, REG_SCRATCH, cursor);
	emit_op(out, HOST_STORE, 8, REG_ADDRESS, host_memory(REG_SCRATCH, 0));
	emit_op_imm32(out, HOST_STORE_IMM32, 4, 0, host_memory(REG_SCRATCH, sizeof(uint64_t)),
		      access->loads | access->stores << 1);
	emit_op(out, HOST_LEA, 8, REG_SCRATCH,
		host_memory(REG_SCRATCH, sizeof(struct access_entry)));
	emit_op(out, HOST_STORE, 8, REG_SCRATCH, cursor);
	builder->logged_accesses++;
}

static struct host_operand checked_address(const struct builder *builder,
					   const struct block_op *checker)
{
	return host_absolute(&builder->frame->checked[checker - builder->ops]);
}

/* Leaves the operand at the instruction's displacement from REG_ADDRESS. */
static void emit_reach(struct builder *builder, struct block_access access)
{
	struct block_op *now = builder->now;
	struct block_access simple;

	if (now->checked_by) {
		if (now->reloads_address)
			emit_op(builder->out, HOST_LOAD, 8, REG_ADDRESS,
				checked_address(builder, now->checked_by));
		return;
	}

	const bool stores = access.stores;
	const bool shared = builder->shares_checks && find_simple_access(builder, now, &simple) &&
			    share_check(builder, &access) > 1;

	emit_check(builder, &access, shared ? SITE_SHARED_ACCESS : SITE_ACCESS)->writes_first =
		stores;
	if (now->stores_address)
		emit_op(builder->out, HOST_STORE, 8, REG_ADDRESS, checked_address(builder, now));
	if (builder->mode & MODE_LOGS_ACCESSES)
		emit_log(builder, &access);
}

struct host_operand emit_access(struct builder *builder, struct block_access access)
{
	emit_reach(builder, access);
	if (builder->timed && access.stores)
		emit_record_store(builder, builder->now->displacement, access.size);
	return host_memory(REG_ADDRESS, builder->now->displacement);
}

/* Only a hint, so a page that the TLB lacks is passed over. */
void translate_prefetch(struct builder *builder)
{
	const struct block_access access = { builder->now->op.address, 1,
					     builder->now->op.address_size, .loads = true };
	struct emitter *out = builder->out;

	release_flags(builder);
	emit_lookup(builder, &access);

	uint8_t *skip = emit_jump(out, IF_ABOVE, out->at);

	emit_host_address(builder);
	emit_op(out, HOST_PREFETCH, 4, GROUP_PREFETCH_T0, host_memory(REG_ADDRESS, 0));
	patch_jump(skip, out->at);
}
