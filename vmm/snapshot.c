/* SPDX-License-Identifier: MIT */
#include "vmm/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "vmm/snapshot_v1.h"

#define MAGIC	      "PMUVMSNP"
#define VERSION	      2
#define MAX_PART_SIZE (256 * MIB)
#define MAX_RUN_SIZE  (16 * MIB)

struct header {
	char magic[8];
	uint32_t version;
};

/* Pages that are not all zero. One of size 0 ends the list. */
struct ram_run {
	uint64_t offset, size;
};

/* A stream with a running checksum, on which a failure sticks. */
struct channel {
	FILE *file;
	int fd;
	struct machine *machine; /* whose end cuts a wait short; or NULL */
	uint32_t checksum;
	bool failed, cut_short;
};

struct snapshot_reader {
	struct channel channel;
	char *name;
	uint32_t version;
	struct state_stream head; /* the first part, once the shape has been loaded from it */
	struct snapshot_shape shape;
};

static gboolean note_ready(gint fd, GIOCondition condition, gpointer ready)
{
	*(bool *)ready = true;
	return G_SOURCE_CONTINUE;
}

/* Runs the main loop meanwhile, so that signals, the timeout and other monitor clients are heard.
 */
static bool wait_for(struct channel *channel, GIOCondition condition)
{
	bool ready = poll(&(struct pollfd){ channel->fd, (short)condition, 0 }, 1, 0) > 0;

	if (ready)
		return true;

	const guint watch = g_unix_fd_add(channel->fd, condition, note_ready, &ready);

	while (!ready && channel->machine->state != RUN_STATE_STOPPED)
		g_main_context_iteration(NULL, TRUE);
	g_source_remove(watch);
	channel->cut_short = !ready;
	return ready;
}

static ssize_t write_all(void *opaque, const char *data, size_t size)
{
	struct channel *channel = opaque;
	size_t done = 0;

	while (done < size && wait_for(channel, G_IO_OUT)) {
		const ssize_t written = write(channel->fd, data + done, size - done);

		if (written < 0 && errno != EAGAIN && errno != EINTR)
			break;
		done += MAX(written, 0);
	}
	return (ssize_t)done;
}

/* It waits first, since a FIFO that has had no writer yet would read as ended. */
static ssize_t read_some(void *opaque, char *data, size_t size)
{
	struct channel *channel = opaque;

	while (wait_for(channel, G_IO_IN)) {
		const ssize_t got = read(channel->fd, data, size);

		if (got >= 0 || (errno != EAGAIN && errno != EINTR))
			return got;
	}
	return -1;
}

static int close_descriptor(void *opaque)
{
	return close(((const struct channel *)opaque)->fd);
}

/* Takes the descriptor, which may be -1. The file stays NULL on failure. */
static void open_channel(struct channel *channel, struct machine *machine, int fd, const char *mode)
{
	static const cookie_io_functions_t waiting = { read_some, write_all, NULL,
						       close_descriptor };

	*channel = (struct channel){ .fd = fd, .machine = machine };
	if (fd >= 0)
		channel->file = machine ? fopencookie(channel, mode, waiting) : fdopen(fd, mode);
}

static void put(struct channel *channel, const void *data, size_t size)
{
	if (!size)
		return;
	channel->checksum = (uint32_t)crc32_z(channel->checksum, data, size);
	channel->failed = channel->failed || fwrite(data, size, 1, channel->file) != 1;
}

static bool get(struct channel *channel, void *data, size_t size)
{
	channel->failed = channel->failed || (size && fread(data, size, 1, channel->file) != 1);
	if (size && !channel->failed)
		channel->checksum = (uint32_t)crc32_z(channel->checksum, data, size);
	return !channel->failed;
}

static void put_part(struct channel *channel, const GByteArray *bytes)
{
	put(channel, &bytes->len, sizeof(bytes->len));
	put(channel, bytes->data, bytes->len);
}

static GByteArray *get_part(struct channel *channel)
{
	GByteArray *bytes = g_byte_array_new();
	uint32_t size;

	if (get(channel, &size, sizeof(size)) && size <= MAX_PART_SIZE)
		get(channel, g_byte_array_set_size(bytes, size)->data, size);
	else
		channel->failed = true;
	return bytes;
}

static void transfer_shape(void *opaque, struct state_stream *stream)
{
	struct snapshot_shape *shape = opaque;

	state_string(stream, &shape->board);
	state_string(stream, &shape->engine);
	state_string(stream, &shape->pmu);
	state_field(stream, shape->memory_size);
	state_field(stream, shape->cpus);
	state_field(stream, shape->source_kind);
	state_field(stream, shape->skid);
	state_string(stream, &shape->repeatable);
}

static struct snapshot_shape shape_of(const struct machine *machine)
{
	const struct machine_config *config = &machine->config;

	return (struct snapshot_shape){
		.board = (char *)config->board->name,
		.engine = (char *)config->engine->name,
		.pmu = config->pmu ? (char *)vpmu_spec(machine->vcpus[0].pmu) : NULL,
		.memory_size = config->memory_size,
		.cpus = config->cpus,
		.source_kind = config->source.kind,
		.skid = config->skid,
		.repeatable = (char *)(config->repeatable ? "on" : "off"),
	};
}

static void transfer_options(struct machine *machine, struct state_stream *stream)
{
	if (machine->config.board->transfer_options)
		machine->config.board->transfer_options(machine, stream);
	firmware_transfer_shape(machine->config.firmware, stream);
}

static void put_ram(struct channel *channel, const struct guest_memory *memory)
{
	for (uint64_t offset = 0; offset < memory->size && !channel->failed;) {
		struct ram_run run = { offset, 0 };

		while (run.size < MIN(MAX_RUN_SIZE, memory->size - offset) &&
		       !guest_page_is_zero(memory->host + offset + run.size))
			run.size += GUEST_PAGE_SIZE;
		if (run.size) {
			put(channel, &run, sizeof(run));
			put(channel, memory->host + offset, run.size);
		}
		offset += run.size ?: GUEST_PAGE_SIZE;
	}
	put(channel, &(struct ram_run){ 0 }, sizeof(struct ram_run));
}

static void get_ram(struct channel *channel, const struct guest_memory *memory)
{
	struct ram_run run;

	while (get(channel, &run, sizeof(run)) && run.size) {
		channel->failed = run.offset > memory->size || run.size > memory->size - run.offset;
		if (!channel->failed)
			get(channel, memory->host + run.offset, run.size);
	}
}

static bool save(struct machine *machine, const struct guest_memory *memory, int fd, GError **error)
{
	g_autoptr(GByteArray) head_bytes = g_byte_array_new();
	g_autoptr(GByteArray) state_bytes = g_byte_array_new();
	struct state_stream head = { .bytes = head_bytes }, state = { .bytes = state_bytes };

	snapshot_transfer_configuration(machine, &head);
	machine_transfer(machine, &state);
	if (state.problem)
		return fail(error, "cannot save this VM, because of %s", state.problem);

	struct channel channel;

	open_channel(&channel, fcntl(fd, F_GETFL) & O_NONBLOCK ? machine : NULL, dup(fd), "w");
	if (channel.file) {
		put(&channel, &(struct header){ MAGIC, VERSION }, sizeof(struct header));
		put_part(&channel, head_bytes);
		put_part(&channel, state_bytes);
		put_ram(&channel, memory);
		put(&channel, &(uint32_t){ channel.checksum }, sizeof(uint32_t));
	}
	if (channel.file && fclose(channel.file) == 0 && !channel.failed)
		return true;
	return channel.cut_short ?
		       fail(error, "the VM ended before all of its snapshot was read") :
		       fail(error,
			    "cannot write the snapshot (%s); free some space or choose another place",
			    g_strerror(errno));
}

bool snapshot_save(struct machine *machine, int fd, GError **error)
{
	return save(machine, &machine->memory, fd, error);
}

bool snapshot_save_without_ram(struct machine *machine, int fd, GError **error)
{
	return save(machine, &(struct guest_memory){ 0 }, fd, error);
}

static bool fail_damaged(const struct snapshot_reader *reader, GError **error)
{
	return fail(error, "the snapshot %s is truncated or damaged; copy or save it again",
		    reader->name);
}

static bool read_head(struct snapshot_reader *reader, GError **error)
{
	struct header header;

	if (!get(&reader->channel, &header, sizeof(header)) ||
	    memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0)
		return fail(error,
			    "%s is not a pmuvm snapshot; give a file that QMP's migrate wrote",
			    reader->name);
	if (!header.version || header.version > VERSION)
		return fail(
			error,
			"the snapshot %s has format version %u, and this pmuvm reads 1 to %d; use a newer pmuvm",
			reader->name, header.version, VERSION);

	struct state_stream *head = &reader->head;

	reader->version = header.version;
	*head = (struct state_stream){ .bytes = get_part(&reader->channel), .loading = true };
	if (reader->channel.failed ||
	    (reader->version == 1 && !snapshot_v1_import_head(head->bytes)))
		return fail_damaged(reader, error);
	state_section(head, "machine", 1, transfer_shape, &reader->shape);
	if (head->problem)
		return fail(
			error,
			"cannot read the snapshot %s, because of %s; save it again, or use the pmuvm that saved it",
			reader->name, head->problem);
	return (reader->shape.board && reader->shape.engine) || fail_damaged(reader, error);
}

struct snapshot_reader *snapshot_open_incoming(struct machine *machine, int fd, const char *name,
					       GError **error)
{
	struct snapshot_reader *reader = g_new0(struct snapshot_reader, 1);

	reader->name = g_strdup(name);
	open_channel(&reader->channel, machine, fd, "r");
	if (reader->channel.file ?
		    read_head(reader, error) :
		    fail(error, "cannot read the snapshot %s (%s); give a readable file", name,
			 g_strerror(errno)))
		return reader;
	snapshot_close(reader);
	return NULL;
}

struct snapshot_reader *snapshot_open(int fd, const char *name, GError **error)
{
	return snapshot_open_incoming(NULL, fd, name, error);
}

struct snapshot_reader *snapshot_open_file(const char *path, GError **error)
{
	return snapshot_open(open(path, O_RDONLY | O_CLOEXEC), path, error);
}

const struct snapshot_shape *snapshot_shape(const struct snapshot_reader *reader)
{
	return &reader->shape;
}

struct state_stream snapshot_options(const struct snapshot_reader *reader)
{
	return reader->head;
}

/* The PMU checks its own state. */
static const char *shape_difference(const struct snapshot_shape *a, const struct snapshot_shape *b)
{
	if (g_strcmp0(a->board, b->board) != 0 || g_strcmp0(a->engine, b->engine) != 0)
		return "another architecture or engine";
	if (a->memory_size != b->memory_size || a->cpus != b->cpus)
		return "another amount of memory or number of vCPUs";
	return !a->pmu != !b->pmu ? "another PMU" : NULL;
}

static const char *head_difference(const struct snapshot_reader *reader, struct machine *machine)
{
	machine_adopt_pmu(machine, reader->shape.pmu);

	const struct snapshot_shape shape = shape_of(machine);
	struct state_stream head = reader->head;

	head.problem = shape_difference(&shape, &reader->shape);
	transfer_options(machine, &head);
	state_require_end(&head);
	return head.problem;
}

static void clear_shape(struct snapshot_shape *shape)
{
	g_free(shape->board);
	g_free(shape->engine);
	g_free(shape->pmu);
	g_free(shape->repeatable);
}

void snapshot_transfer_configuration(struct machine *machine, struct state_stream *stream)
{
	struct snapshot_shape own = shape_of(machine), other = { 0 };

	state_section(stream, "machine", 1, transfer_shape, stream->loading ? &other : &own);
	if (stream->loading && !stream->problem) {
		machine_adopt_pmu(machine, other.pmu);
		own = shape_of(machine);
	}
	if (stream->loading && !stream->problem &&
	    (shape_difference(&own, &other) || g_strcmp0(own.pmu, other.pmu) != 0))
		state_fail(stream,
			   "%s (it has --arch %s --engine %s --memory %" PRIu64
			   "M --cpus %u --pmu %s)",
			   shape_difference(&own, &other) ?: "another PMU", other.board,
			   other.engine, other.memory_size / MIB, other.cpus, other.pmu ?: "off");
	clear_shape(&other);
	transfer_options(machine, stream);
}

bool snapshot_load(struct snapshot_reader *reader, struct machine *machine, GError **error)
{
	struct channel *channel = &reader->channel;
	g_autoptr(GByteArray) bytes = get_part(channel);
	struct state_stream state = { .bytes = bytes,
				      .loading = true,
				      .problem = head_difference(reader, machine) };

	if (!state.problem) {
		get_ram(channel, &machine->memory);

		const uint32_t expected = channel->checksum;
		uint32_t checksum;

		if (!get(channel, &checksum, sizeof(checksum)) || checksum != expected)
			return fail_damaged(reader, error);
		if (reader->version == 1 && !snapshot_v1_import_state(bytes, &reader->shape))
			return fail_damaged(reader, error);
		machine_transfer(machine, &state);
	}
	return !state.problem ||
	       fail(error,
		    "the snapshot %s does not fit this VM, because of %s; give the options and devices that it was saved with%s",
		    reader->name, state.problem,
		    strcmp(reader->shape.engine, "kvm") == 0 ?
			    ", on a host like the one that saved it" :
			    "");
}

void snapshot_close(struct snapshot_reader *reader)
{
	if (reader->channel.file)
		fclose(reader->channel.file);
	g_clear_pointer(&reader->head.bytes, g_byte_array_unref);
	clear_shape(&reader->shape);
	g_free(reader->name);
	g_free(reader);
}
