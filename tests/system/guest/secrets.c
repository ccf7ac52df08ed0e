/* SPDX-License-Identifier: MIT */
/*
 * An init that prints a random number and the date: at boot, and after each line of input. The line
 * "q" powers off. The line "c" first computes for a while.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/reboot.h>
#include <time.h>
#include <unistd.h>

#define RESEED_US 1500000 /* for the kernel's answer to a new generation ID */
#define ROUNDS	  20000000

static void report(const char *when)
{
	uint64_t number = 0;

	getentropy(&number, sizeof(number));
	printf("%s %016" PRIx64 " %jd\n", when, number, (intmax_t)time(NULL));
	fflush(stdout);
}

int main(void)
{
	char line[16];

	if (getpid() != 1)
		errx(1, "this powers off, so it runs only as a guest's init");
	report("boot");
	while (fgets(line, sizeof(line), stdin) && *line != 'q') {
		volatile double sum = 0;

		for (uint32_t i = 0; *line == 'c' && i < ROUNDS; i++)
			sum += 1;
		usleep(RESEED_US);
		report("later");
	}
	return reboot(RB_POWER_OFF);
}
