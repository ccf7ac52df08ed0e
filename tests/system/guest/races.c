/* SPDX-License-Identifier: MIT */
/*
 * Threads, one on each vCPU, do what goes wrong if vCPUs that really run at once are not coherent.
 * Each line gives how many errors there were. The arguments name the parts to run.
 */
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

#define PAGE	    4096L
#define MAX_THREADS 8

#define ADDITIONS	200000
#define SPLIT_ADDITIONS 300
#define REWRITES	150
#define DISCARDS	500
#define CLOCK_READS	50000
#define LAPS		20000000

static int threads;
static pthread_barrier_t barrier;
static uint8_t *data, *code;
static atomic_long errors, turn;

static void wait_for_turn(long wanted)
{
	while (turn != wanted)
		_mm_pause();
}

static void add(long offset, int count, int me)
{
	uint64_t sum;

	for (int i = 0; i < count; i++)
		asm volatile("lock incq (%0)" : : "r"(data + offset) : "memory");
	pthread_barrier_wait(&barrier);
	memcpy(&sum, data + offset, sizeof(sum));
	if (!me)
		errors += labs((long)sum - (long)count * threads);
}

static void aligned_lock(int me)
{
	add(0, ADDITIONS, me);
}

static void unaligned_lock(int me)
{
	add(67, ADDITIONS / 10, me);
}

/* One thread's lock is split, and must be atomic against the others', which are not. */
static void split_lock(int me)
{
	atomic_uint *upper = (atomic_uint *)(void *)(data + 2 * PAGE);
	unsigned int added = 0;

	for (int i = 0; !me && i < SPLIT_ADDITIONS; i++)
		asm volatile("lock incq (%0)" : : "r"(data + 2 * PAGE - 4) : "memory");
	for (turn += !me; !turn; added++)
		++*upper;
	*upper -= added;
	pthread_barrier_wait(&barrier);
	errors += !me && (*upper || upper[-1] != SPLIT_ADDITIONS);
	add(250, SPLIT_ADDITIONS, me);
}

static void exchange(int me)
{
	atomic_long *word = (atomic_long *)(void *)(data + 512);
	long held = 0;

	for (int i = 0; i < ADDITIONS; i++)
		held = atomic_exchange(word, held + 1);
	errors += held - ADDITIONS;
	pthread_barrier_wait(&barrier);
	if (!me)
		errors += *word;
}

/* Each runs the function that the last one wrote, with nothing to serialize, and writes the next.
 */
static void rewrite_code(int me)
{
	for (long round = me; round < REWRITES; round += threads) {
		const uint32_t next = (uint32_t)round + 1;

		wait_for_turn(round);
		errors += round && ((uint32_t(*)(void))(uintptr_t)code)() != round;
		code[0] = 0xb8; /* MOV EAX, and then RET */
		memcpy(code + 1, &next, sizeof(next));
		code[5] = 0xc3;
		if (round % 2)
			errors += ((uint32_t(*)(void))(uintptr_t)code)() != next;
		turn++;
	}
}

/* Each changes the others' page table entries while they set accessed and dirty bits there. */
static void shoot_down(int me)
{
	volatile long *word = (volatile long *)(void *)(data + (3 + me) * PAGE);

	for (long i = 1; i <= DISCARDS; i++) {
		errors += *word != 0;
		*word = i;
		mprotect(data + 3 * PAGE, threads * PAGE,
			 PROT_READ | PROT_WRITE | (i % 2 ? PROT_EXEC : 0));
		errors += *word != i;
		madvise((void *)word, PAGE, MADV_DONTNEED);
	}
}

static void read_clock(int me)
{
	atomic_ulong *latest = (atomic_ulong *)(void *)(data + 1024);
	unsigned int cpu;

	for (int i = 0; i < CLOCK_READS; i++) {
		const uint64_t before = *latest;
		const uint64_t now = __rdtscp(&cpu);

		errors += now < before;
		*latest = now;
	}
}

static __attribute__((noinline)) long count_laps(uint64_t event, long laps)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = event,
					.sample_period = 1000003,
					.disabled = 1,
					.exclude_kernel = 1 };
	const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	long count = 0;

	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	asm volatile("1: dec %0; jnz 1b" : "+r"(laps));
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	errors += read(fd, &count, sizeof(count)) != sizeof(count);
	close(fd);
	return count;
}

static void count_instructions(int me)
{
	const long laps = LAPS + me;

	count_laps(PERF_COUNT_HW_INSTRUCTIONS, 1);
	errors += labs(count_laps(PERF_COUNT_HW_INSTRUCTIONS, laps + 1) -
		       count_laps(PERF_COUNT_HW_INSTRUCTIONS, 1) - 2 * laps);
}

/* The model gives a lap one cycle, where flat timing would give it two. */
static void model_cycles(int me)
{
	if (me != threads - 1)
		return count_instructions(me);

	const long cycles = count_laps(PERF_COUNT_HW_CPU_CYCLES, LAPS / 10);

	errors += cycles < LAPS / 10 || cycles > LAPS / 8;
}

static const struct part {
	const char *name;
	void (*run)(int me);
} parts[] = {
	{ "aligned-lock", aligned_lock }, { "unaligned-lock", unaligned_lock },
	{ "split-lock", split_lock },	  { "exchange", exchange },
	{ "code", rewrite_code },	  { "shootdown", shoot_down },
	{ "clock", read_clock },	  { "instructions", count_instructions },
	{ "cycles", model_cycles },
};
static const struct part *running;

static void *run_pinned(void *opaque)
{
	const int me = *(const int *)opaque;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(me, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		abort();
	pthread_barrier_wait(&barrier);
	running->run(me);
	return NULL;
}

static void run_part(void)
{
	pthread_t thread[MAX_THREADS];
	int numbers[MAX_THREADS];
	const int count = threads;

	errors = turn = 0;
	memset(data, 0, 3 * PAGE);
	for (int i = 0; i < count; i++) {
		numbers[i] = i;
		if (pthread_create(&thread[i], NULL, run_pinned, &numbers[i]))
			abort();
	}
	for (int i = 0; i < count; i++)
		pthread_join(thread[i], NULL);
	printf("%s %ld\n", running->name, (long)errors);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	threads = (int)sysconf(_SC_NPROCESSORS_ONLN);
	data = mmap(NULL, (3 + MAX_THREADS) * PAGE, PROT_READ | PROT_WRITE, flags, -1, 0);
	code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
	if (threads < 2 || threads > MAX_THREADS || data == MAP_FAILED || code == MAP_FAILED)
		return 1;
	pthread_barrier_init(&barrier, NULL, (unsigned int)threads);
	for (int i = 1; i < argc; i++)
		for (running = parts; running < parts + sizeof(parts) / sizeof(*parts); running++)
			if (strcmp(argv[i], running->name) == 0)
				run_part();
	return 0;
}
