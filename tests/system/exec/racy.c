/* SPDX-License-Identifier: MIT */
/* For rr: what it prints depends on just where timer signals and switches of thread fall. */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define TICKS		  4
#define TICK_MICROSECONDS 12000

static volatile uint64_t steps, digest;
static volatile sig_atomic_t ticks;
static volatile int victim = 1;

static void on_tick(int signal)
{
	digest = digest * 31 + steps;
	ticks++;
}

static void culprit(void)
{
	victim = 42;
}

static void *work(void *is_guilty)
{
	while (ticks < TICKS)
		steps++;
	if (is_guilty)
		culprit();
	return NULL;
}

static void report(void)
{
	printf("digest %" PRIu64 " after %" PRIu64 " steps, victim %d\n", digest, steps, victim);
}

int main(void)
{
	const struct itimerval timer = { { 0, TICK_MICROSECONDS }, { 0, TICK_MICROSECONDS } };
	pthread_t other;

	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &timer, NULL);
	if (pthread_create(&other, NULL, work, &other) != 0)
		return 1;
	work(NULL);
	pthread_join(other, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	report();
	return 0;
}
