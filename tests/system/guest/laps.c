// SPDX-License-Identifier: MIT
/* Usage: laps [COUNT]. Runs that many laps of lap.S, or else prints the branches of one. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct branch {
	uint64_t from, to, is_call;
};

extern const struct branch lap_branches[], lap_branches_end[];
void run_laps(uint64_t count);

int main(int argc, char **argv)
{
	if (argc > 1) {
		run_laps(strtoull(argv[1], NULL, 10));
		return 0;
	}
	for (const struct branch *branch = lap_branches; branch != lap_branches_end; branch++)
		printf("%#" PRIx64 "/%#" PRIx64 " %s\n", branch->from, branch->to,
		       branch->is_call ? "call" : "other");
	return 0;
}
