/* SPDX-License-Identifier: MIT */
/* An RGBA picture with gradients, edges and noise, and a place for it once it is encoded. */
#ifndef BENCH_TIMING_PICTURE_H
#define BENCH_TIMING_PICTURE_H

#include <stdlib.h>
#include <string.h>

#include "random.h"

#define SIDE	 512
#define CHANNELS 4

struct picture {
	uint8_t pixels[SIDE][SIDE][CHANNELS];
};

struct encoded {
	int size;
	uint8_t bytes[2 * sizeof(struct picture)];
};

static inline void paint(struct picture *picture)
{
	for (uint32_t y = 0; y < SIDE; y++)
		for (uint32_t x = 0; x < SIDE; x++) {
			const uint32_t ring = (x * x + y * y) >> 12;
			const uint32_t noise = ring & 1 ? next_random() & 15 : 0;
			uint8_t *pixel = picture->pixels[y][x];

			pixel[0] = (uint8_t)(x / 3 + noise);
			pixel[1] = (uint8_t)(ring * 37 + y / 8);
			pixel[2] = (uint8_t)((x / 24 ^ y / 24) * 16 + noise / 2);
			pixel[3] = UINT8_MAX;
		}
}

/* The callback of stb_image_write. */
static inline void append(void *opaque, void *data, int size)
{
	struct encoded *file = opaque;

	if ((size_t)size > sizeof(file->bytes) - (size_t)file->size)
		abort();
	memcpy(file->bytes + file->size, data, (size_t)size);
	file->size += size;
}

#endif
