/* SPDX-License-Identifier: MIT */
/* Compresses a texture: short integer loops, and some floating point. */
#include <stb/stb_dxt.h>

#include "picture.h"

#define BLOCK  4
#define ROUNDS 2

int main(void)
{
	static struct picture picture;
	uint8_t block[BLOCK][BLOCK][CHANNELS];
	uint8_t compressed[16];

	paint(&picture);
	for (uint32_t round = 0; round < ROUNDS; round++)
		for (uint32_t y = 0; y < SIDE; y += BLOCK)
			for (uint32_t x = 0; x < SIDE; x += BLOCK) {
				for (uint32_t row = 0; row < BLOCK; row++)
					memcpy(block[row], picture.pixels[y + row][x],
					       sizeof(block[row]));
				stb_compress_dxt_block(compressed, block[0][0], 1,
						       STB_DXT_HIGHQUAL);
			}
	return 0;
}
