/* SPDX-License-Identifier: MIT */
/* An input is a snapshot less its checksum. One that loads must save again. */
#include "vmm/snapshot.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "arch/boards.h"
#include "tools/fuzz/targets/idle_machine.h"
#include "tools/fuzz/targets/target.h"

static GHashTable *machines; /* by the board's name; making one for each input is too slow */

static int save(struct machine *machine)
{
	const int fd = memory_file("", 0);
	GError *error = NULL;

	if (!snapshot_save(machine, fd, &error))
		g_error("%s", error->message);
	return fd;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	quiet_messages();
	machines = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; boards[i]; i++) {
		struct machine *machine = idle_machine_new(boards[i]);

		machine->memory.host[0] = 1;

		const int fd = save(machine);
		g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);

		offer_seed(g_mapped_file_get_contents(file),
			   g_mapped_file_get_length(file) - sizeof(uint32_t));
		close(fd);
		g_hash_table_insert(machines, (gpointer)boards[i]->name, machine);
	}
	return 0;
}

static void transfer_out(struct machine *machine)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct state_stream stream = { .bytes = bytes };

	machine_transfer(machine, &stream);
	g_assert_cmpstr(stream.problem, ==, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint32_t checksum = (uint32_t)crc32_z(0, data, size);
	const int fd = memory_file(data, size);

	if (pwrite(fd, &checksum, sizeof(checksum), (off_t)size) != sizeof(checksum))
		g_error("cannot append the checksum");

	struct snapshot_reader *reader = snapshot_open(fd, "input", NULL);
	struct machine *machine =
		reader ? g_hash_table_lookup(machines, snapshot_shape(reader)->board) : NULL;

	if (machine && snapshot_load(reader, machine, NULL))
		transfer_out(machine);
	g_clear_pointer(&reader, snapshot_close);
	return 0;
}
