/* SPDX-License-Identifier: MIT */
#include "devices/platform/table_loader.h"

#include <linux/qemu_fw_cfg.h>

enum command_kind {
	ALLOCATE = 1,
	ADD_POINTER,
	ADD_CHECKSUM,
};

struct command {
	uint32_t kind;
	char file[FW_CFG_MAX_FILE_PATH];
	union {
		struct {
			char target[FW_CFG_MAX_FILE_PATH];
			uint32_t offset, size, reserved;
		} pointer;
		struct {
			uint32_t alignment, zone;
		} allocation;
		struct {
			uint32_t offset, start, length;
		} checksum;
	};
};

G_STATIC_ASSERT(sizeof(struct command) == 128);

static void append(GByteArray *commands, struct command *command, const char *file)
{
	g_strlcpy(command->file, file, sizeof(command->file));
	g_byte_array_append(commands, (const uint8_t *)command, sizeof(*command));
}

void table_loader_allocate(GByteArray *commands, const char *file, uint32_t alignment,
			   enum table_zone zone)
{
	struct command command = { .kind = ALLOCATE };

	command.allocation.alignment = alignment;
	command.allocation.zone = zone;
	append(commands, &command, file);
}

void table_loader_add_pointer(GByteArray *commands, const char *file, uint32_t offset, uint8_t size,
			      const char *target)
{
	struct command command = { .kind = ADD_POINTER,
				   .pointer = { .offset = offset, .size = size } };

	g_strlcpy(command.pointer.target, target, sizeof(command.pointer.target));
	append(commands, &command, file);
}

void table_loader_add_checksum(GByteArray *commands, const char *file, uint32_t offset,
			       uint32_t start, uint32_t length)
{
	struct command command = { .kind = ADD_CHECKSUM };

	command.checksum.offset = offset;
	command.checksum.start = start;
	command.checksum.length = length;
	append(commands, &command, file);
}
