/* SPDX-License-Identifier: MIT */
/* The registers of Intel's architectural LBR: their cases and their oracle. Records are not judged.
 */
#include "tools/pmuvm/fuzz/target/oracle.h"
#include "tools/pmuvm/fuzz/target/x86.h"

#define CTL_PRIVILEGE_FILTER UINT64_C(0x6)
#define CTL_KIND_FILTER	     UINT64_C(0x7f0000)
#define CTL_CALL_STACK	     UINT64_C(0x8)
#define DEPTH_STEP	     8
#define DEPTH_BITS	     UINT64_C(0xff)
#define LOW_ADDRESS_BITS     47 /* canonical on every CPU */

void lbr_learn(struct target_pmu *pmu, const struct target_result *cpuid_leaf)
{
	const uint64_t ebx = cpuid_leaf->value >> 32;

	pmu->x86.lbr_depths = cpuid_leaf->value & 0xff;
	pmu->x86.lbr_control_bits =
		VPMU_BIT(LBR_EN) | (has_bit(ebx, 0) ? CTL_PRIVILEGE_FILTER : 0) |
		(has_bit(ebx, 1) ? CTL_KIND_FILTER : 0) | (has_bit(ebx, 2) ? CTL_CALL_STACK : 0);
}

/* Cases */

static uint64_t random_depth(struct builder *builder)
{
	if (dice_one_in(&builder->dice, 4))
		return (uint64_t)dice_roll(&builder->dice, 20) * DEPTH_STEP / 2;
	return (uint64_t)(random_member(builder, builder->pmu->x86.lbr_depths) + 1) * DEPTH_STEP;
}

static uint64_t random_control(struct builder *builder)
{
	struct dice *dice = &builder->dice;
	uint64_t control = dice_bits(dice) & builder->pmu->x86.lbr_control_bits & ~VPMU_BIT(LBR_EN);

	control |= (uint64_t)dice_one_in(dice, 4) << LBR_EN;
	return dice_one_in(dice, 4) ? control ^ VPMU_BIT(dice_roll(dice, 32)) : control;
}

void lbr_add_random(struct builder *builder)
{
	static const uint32_t parts[] = { IA32_LBR_FROM_IP, IA32_LBR_TO_IP, IA32_LBR_INFO };
	struct dice *dice = &builder->dice;
	const uint32_t index = dice_roll(dice, LBR_RECORD_MSRS),
		       record = DICE_PICK(dice, parts) + index;

	if (dice_one_in(dice, 3)) {
		add_write(builder, IA32_LBR_CTL, random_control(builder));
		add_read(builder, IA32_LBR_CTL);
		return;
	}
	add_write(builder, IA32_LBR_DEPTH, random_depth(builder));
	add_write(builder, record,
		  dice_bits(dice) &
			  vpmu_low_bits(record < IA32_LBR_FROM_IP ? 16 : LOW_ADDRESS_BITS));
	if (dice_one_in(dice, 3))
		add_write(builder, IA32_LBR_DEPTH, random_depth(builder));
	add_read(builder, record);
	add_read(builder, DICE_PICK(dice, parts) + index);
	add_read(builder, IA32_LBR_DEPTH);
}

/* The oracle */

static bool judge_write_outcome(struct judge *judge, struct pmu_state *state, const char *name,
				bool is_valid)
{
	return judge_outcome(judge, state, is_valid ? RULE_ACCESS : RULE_RESERVED_BITS, name,
			     is_valid ? ALLOW_DONE : ALLOW_FAULT);
}

static void write_control(struct judge *judge, struct pmu_state *state, const char *name)
{
	const uint64_t value = judge->step->operands[0], bits = judge->pmu->x86.lbr_control_bits;

	if (judge_write_outcome(judge, state, name, !(value & ~bits)))
		bits_store(&state->lbr_control, value, bits, name);
}

/* It clears the records. */
static void write_depth(struct judge *judge, struct pmu_state *state, const char *name)
{
	const uint64_t depth = judge->step->operands[0];

	if (!judge_write_outcome(judge, state, name,
				 depth % DEPTH_STEP == 0 && has_bit(judge->pmu->x86.lbr_depths,
								    depth / DEPTH_STEP - 1)))
		return;
	bits_store(&state->lbr_depth, depth, UINT64_MAX, name);
	for (unsigned int part = 0; part < LBR_RECORD_PARTS; part++)
		for (unsigned int i = 0; i < LBR_MAX_DEPTH; i++)
			bits_store(&state->lbr_records[part][i], 0, 0, name);
}

/* Which bits of INFO a write keeps is left open. */
static void judge_record(struct judge *judge, struct pmu_state *state,
			 const struct target_register *reg, unsigned int index)
{
	struct known_bits *record = &state->lbr_records[reg->role - X86_LBR_FROM][index];

	if (~state->lbr_depth.known & DEPTH_BITS)
		bits_assign(record, UINT64_MAX, MAYBE);
	else if (index >= (state->lbr_depth.value & DEPTH_BITS))
		judge_outcome(judge, state, RULE_NO_ACCESS, reg->name, ALLOW_FAULT);
	else if (!judge_outcome(judge, state, RULE_ACCESS, reg->name, ALLOW_DONE))
		return;
	else if (judge->step->action == ACTION_READ)
		judge_bits(judge, record, UINT64_MAX, reg->name);
	else
		bits_store(record, judge->step->operands[0],
			   reg->role == X86_LBR_INFO ? 0 : UINT64_MAX, reg->name);
}

void lbr_judge(struct judge *judge, struct pmu_state *state, const struct target_register *reg,
	       unsigned int index)
{
	const bool is_control = reg->role == X86_LBR_CTL;

	if (reg->role >= X86_LBR_FROM)
		judge_record(judge, state, reg, index);
	else if (judge->step->action == ACTION_WRITE)
		(is_control ? write_control : write_depth)(judge, state, reg->name);
	else if (judge_outcome(judge, state, RULE_ACCESS, reg->name, ALLOW_DONE))
		judge_bits(judge, is_control ? &state->lbr_control : &state->lbr_depth, UINT64_MAX,
			   reg->name);
}
