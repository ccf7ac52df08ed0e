/* SPDX-License-Identifier: MIT */
/* Encodes a PNG and decodes it: filters, hash chains and Huffman codes. */
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include "picture.h"

#define ROWS (SIDE / 3)

int main(void)
{
	static struct picture picture;
	static struct encoded file;
	int width, height;

	paint(&picture);
	stbi_write_png_to_func(append, &file, SIDE, ROWS, CHANNELS, &picture, 0);

	const uint8_t *decoded =
		stbi_load_from_memory(file.bytes, file.size, &width, &height, NULL, CHANNELS);

	return !decoded || memcmp(decoded, &picture, ROWS * sizeof(picture.pixels[0])) != 0;
}
