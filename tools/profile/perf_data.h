/* SPDX-License-Identifier: MIT */
/* Writes samples as a perf.data file, and reads such a file again. */
#ifndef TOOLS_PROFILE_PERF_DATA_H
#define TOOLS_PROFILE_PERF_DATA_H

#include "tools/profile/events.h"
#include "tools/profile/symbols.h"

#define PERF_DATA_DEFAULT_PATH "perf.data.guest"

struct perf_totals {
	uint64_t samples, lost, bytes;
};

struct perf_writer;

/* A file that is there becomes PATH.old, as with perf. The symbols may be NULL. */
struct perf_writer *perf_writer_open(const char *path, const struct machine *machine,
				     const struct profile_request *request,
				     const struct event_list *list, struct symbols *symbols,
				     GError **error);
/* From any thread. A sample that does not fit is counted as lost. */
void perf_writer_add(struct perf_writer *writer, const struct sample *sample);
/* Leaves a whole file even if it fails, which it does after a failed write. */
bool perf_writer_close(struct perf_writer *writer, struct perf_totals *totals, GError **error);

/* perf_sample.c */
struct perf_event_attr;
void perf_describe_event(const struct profile_request *request, uint32_t index,
			 struct perf_event_attr *attr);
void perf_encode_sample(GByteArray *out, const struct profile_request *request,
			const struct sample *sample, uint32_t pid, uint32_t tid);

#define STORED_REGISTERS_MAX 256

struct stored_register {
	char name[REGISTER_MAX_NAME + 1];
	uint32_t count;
	uint64_t words[REGISTER_MAX_WORDS];
};

struct perf_reader {
	const char *path;
	const uint8_t *bytes;
	size_t position, end;
	uint64_t sample_type;

	/* Known once a sample has been read, but for `lost`, which comes last. */
	uint32_t event_count;
	char event_names[VPMU_METER_MAX_EVENTS][EVENT_NAME_SIZE];
	char reference_name[64]; /* a kernel symbol, and where it was; or empty */
	uint64_t reference_address;
	uint64_t lost;

	/* The last one read. */
	struct sample sample;
	uint32_t register_count;
	struct stored_register registers[STORED_REGISTERS_MAX];
};

/* The path is for messages. The reader borrows it and the bytes. */
bool perf_reader_start(struct perf_reader *reader, const char *path, const void *bytes, size_t size,
		       GError **error);
/* False at the end, and with an error if the file is damaged. */
bool perf_reader_next(struct perf_reader *reader, GError **error);

#endif
