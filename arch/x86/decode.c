/* SPDX-License-Identifier: MIT */
#include "arch/x86/decode.h"

#include <Zydis/Zydis.h>

static enum x86_operation classify(const ZydisDecodedInstruction *decoded)
{
	return decoded->mnemonic == ZYDIS_MNEMONIC_RDPMC ? X86_OP_RDPMC : X86_OP_OTHER;
}

bool x86_decode(const uint8_t *code, size_t size, enum x86_code_width width,
		struct x86_instruction *instruction)
{
	static const struct {
		ZydisMachineMode mode;
		ZydisStackWidth stack;
	} widths[] = {
		[X86_CODE_16] = { ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16 },
		[X86_CODE_32] = { ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32 },
		[X86_CODE_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
	};
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, widths[width].mode, widths[width].stack);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		return false;
	*instruction = (struct x86_instruction){ classify(&decoded), decoded.length };
	return true;
}
