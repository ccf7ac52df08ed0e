/* SPDX-License-Identifier: MIT */
/*
 * Remembers what the decoder has found. An instruction's head, the bytes before its displacement
 * and immediate, says all but those two, and programs use the same few heads over and over.
 */
#include "arch/x86/jit/jit.h"

#define MAX_HEAD_SIZE 7

static uint64_t key_of(uint64_t bytes, uint32_t head_size, enum x86_code_width width,
		       enum x86_level level)
{
	G_STATIC_ASSERT(X86_CODE_64 < 4 && X86_LEVELS <= 8);

	return bytes << (64 - 8 * head_size) | level << 5 | width << 3 | head_size;
}

static uint32_t slot_of(uint64_t key)
{
	return (uint32_t)((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >>
			  (64 - HEAD_SLOT_BITS));
}

static int64_t number_at(const uint8_t *code, uint32_t size, bool is_signed)
{
	uint64_t bytes;

	if (!size)
		return 0;
	memcpy(&bytes, code, sizeof(bytes));
	return is_signed ? x86_sign_extend(bytes, size) : (int64_t)x86_low_bytes(bytes, size);
}

bool jit_decode(struct decoded_heads *heads, const uint8_t *code, size_t size,
		enum x86_code_width width, enum x86_level level, struct x86_op *op)
{
	uint64_t bytes;

	memcpy(&bytes, code, sizeof(bytes));
	for (uint32_t head_size = 1; head_size <= MAX_HEAD_SIZE; head_size++) {
		const uint64_t key = key_of(bytes, head_size, width, level);

		if (heads->keys[slot_of(key)] != key)
			continue;
		*op = heads->ops[slot_of(key)];
		if (op->has_memory)
			op->address.displacement =
				number_at(code + head_size, op->displacement_size, true);
		op->immediates[0] = number_at(code + head_size + op->displacement_size,
					      op->immediate_size, op->has_signed_immediate);
		return op->size <= size;
	}
	if (!x86_decode_op(code, size, width, level, op))
		return false;
	if (op->head_size && op->head_size <= MAX_HEAD_SIZE) {
		const uint64_t key = key_of(bytes, op->head_size, width, level);

		heads->keys[slot_of(key)] = key;
		heads->ops[slot_of(key)] = *op;
	}
	return true;
}
