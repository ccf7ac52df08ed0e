/* SPDX-License-Identifier: MIT */
/* A block while it is being translated. */
#ifndef ARCH_X86_JIT_BUILDER_H
#define ARCH_X86_JIT_BUILDER_H

#include "arch/x86/jit/jit.h"

struct block_op {
	struct x86_op op;
	uint16_t offset;
	uint16_t live_flags; /* before it */
	/* The one whose check covers its access, which is at this displacement from what that
	 * found. */
	const struct block_op *checked_by;
	int32_t displacement;
	bool stores_address, reloads_address; /* in the frame, while REG_ADDRESS has other uses */
};

struct builder {
	struct jit *jit;
	struct jit_frame *frame;
	struct emitter *out;
	struct code_page *page;
	struct code_page *next_page; /* if the block is one instruction that ends there */
	uint32_t mode;
	uint32_t word; /* the size of an address */
	bool shares_checks;
	struct block_entry entry;
	const uint8_t *saving_entry; /* or NULL */

	struct block_op *ops, *now, *end; /* `end` has only an offset and live flags */
	uint8_t uncounted, logged_accesses;
	int32_t stack_lag;	 /* what RSP has yet to gain, within a run of pushes or pops */
	bool has_counted_branch; /* the next instruction, which is one */
	bool has_saved_flags;	 /* the frame has them */
	bool has_changed_flags;	 /* the host's are no longer the guest's */

	struct timed_block *timed; /* NULL unless the block logs a record */
	uint8_t *record_size_at;
	uint32_t first_recorded_site;
};

/* The memory that an instruction accesses, at an offset from the present value of its registers. */
struct block_access {
	struct x86_address address;
	uint32_t size, address_size;
	bool loads, stores;
};

static inline int32_t offset_after(const struct block_op *op)
{
	return op->offset + op->op.size;
}

static inline uint32_t offset_in_buffer(const struct builder *builder, const uint8_t *code)
{
	return (uint32_t)(code - builder->jit->buffer);
}

static inline struct host_operand gpr_of(const struct builder *builder, int reg)
{
	return jit_gpr(builder->frame, reg);
}

/* sites.c */
/* One for the present instruction, at the present place. */
struct site *add_site(struct builder *builder, enum site_kind kind);
uint32_t site_number(const struct builder *builder, const struct site *site);
/* Code out of line that leaves through it. */
uint8_t *emit_exit_stub(struct builder *builder, const struct site *site);
void emit_exit(struct builder *builder, enum host_condition condition, struct site *site);
/* Before code that changes the host's flags. It may change REG_SCRATCH. */
void release_flags(struct builder *builder);
/* Before code that needs the guest's. The same. */
void regain_flags(struct builder *builder);
void emit_count(struct emitter *out, uint32_t instructions, uint32_t branches);

/* access.c */
/* The guest's address of a place in the block's page. */
void emit_page_address(const struct builder *builder, struct emitter *out, int reg, int32_t offset);
/* Without its segment. It changes no flag, and REG_ADDRESS only if needs_two_registers() says so.
 */
void emit_address(struct builder *builder, int reg, uint32_t size,
		  const struct x86_address *address, uint32_t address_size);
bool needs_two_registers(const struct x86_address *address);
struct block_access operand_access(const struct x86_op *op);
struct block_access stack_access(const struct builder *builder, bool pushes);
/* Sets RSP to a register plus a distance. */
void emit_stack_move(struct builder *builder, int base, int32_t distance);
/* Checks an access of the present instruction, and returns where it is. */
struct host_operand emit_access(struct builder *builder, struct block_access access);
void translate_prefetch(struct builder *builder);

/* branches.c */
/* JCC, JMP, CALL and RET. */
/* Whether calls are traced, and these offsets from the page are in different functions. */
bool leaves_traced_function(const struct builder *builder, int32_t from, int32_t to);
void translate_branch(struct builder *builder);
/* Counts the present instruction, which can no longer fail, and the JCC after it. */
void count_before_comparison(struct builder *builder);
/* LOOP and JRCXZ, with all of RCX and no log. */
void translate_loop(struct builder *builder);
/* Goes to this offset from the page's start. Counts must be up to date. */
void emit_goto(struct builder *builder, enum host_condition condition, int32_t offset);

#endif
