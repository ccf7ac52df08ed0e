/* SPDX-License-Identifier: MIT */
/* Shrinks and enlarges a picture: floating-point filters. */
#include <stb/stb_image_resize.h>

#include "picture.h"

int main(void)
{
	static struct picture picture;
	static uint8_t resized[2 * sizeof(picture)];

	paint(&picture);
	for (int side = 200; side < 700; side += 400)
		if (!stbir_resize_uint8(picture.pixels[0][0], SIDE, SIDE, 0, resized, side, side, 0,
					CHANNELS))
			return 1;
	return 0;
}
