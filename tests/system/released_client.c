// SPDX-License-Identifier: MIT
/* A program of libvpmu's first release. It restores the state on stdin, and prints what it finds.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/data/formats/libvpmu-0.1.0/vpmu.h"

#define IA32_PMC0 0xc1
#define SPEC	  "intel,version=5,counters=2,lbr=off,events=cycles+instructions"

int main(void)
{
	/* A library that read past the structure that this program knows would find these ones. */
	const struct {
		struct vpmu_source_config config;
		uint64_t beyond;
	} guarded = { { .size = sizeof(guarded.config), .kind = VPMU_SOURCE_EXACT }, UINT64_MAX };
	const uint64_t counts[VPMU_EVENT_COUNT] = { [VPMU_EVENT_INSTRUCTIONS] = 10 };
	char state[4096];
	const size_t size = fread(state, 1, sizeof(state), stdin);
	struct vpmu_error error;
	uint64_t counter = 0;

	struct vpmu_source *source = vpmu_source_open(&guarded.config, &error);
	struct vpmu *pmu = source ? vpmu_create(SPEC, source, &error) : NULL;

	if (!pmu || !vpmu_restore(pmu, state, size, &error)) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	vpmu_source_count_batch(source, counts, VPMU_EVENT_COUNT);
	vpmu_read(pmu, IA32_PMC0, &counter);
	printf("counter %" PRIu64 "\n", counter);
	printf("unknown events %" PRIu64 "\n", vpmu_source_events(source) >> VPMU_EVENT_COUNT);
	vpmu_destroy(pmu);
	vpmu_source_close(source);
	return 0;
}
