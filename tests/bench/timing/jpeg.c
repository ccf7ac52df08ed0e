/* SPDX-License-Identifier: MIT */
/* Encodes JPEGs and decodes them: floating-point and SSE2 transforms, and bit streams. */
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include "picture.h"

int main(void)
{
	static struct picture picture;
	static struct encoded file;
	int width, height;

	paint(&picture);
	for (int quality = 60; quality < 100; quality += 35) {
		file.size = 0;
		stbi_write_jpg_to_func(append, &file, SIDE, SIDE, CHANNELS, &picture, quality);

		uint8_t *decoded = stbi_load_from_memory(file.bytes, file.size, &width, &height,
							 NULL, CHANNELS);

		if (!decoded)
			return 1;
		stbi_image_free(decoded);
	}
	return 0;
}
