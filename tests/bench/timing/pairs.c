/* SPDX-License-Identifier: MIT */
/*
 * Classic optimizations, each as a slow and a fast way to do one job.
 *
 *   pairs                       lists their names
 *   pairs NAME slow|fast|none   does the job once; "none" only sets it up
 *   pairs NAME slow|fast TIMES  prints the least CPU time of the job, in nanoseconds
 *
 * rows/soft-pairs has the compiler's flags, which keep it from optimizing the slow ways itself.
 */
#include <err.h>
#include <immintrin.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "random.h"

#if __has_attribute(noclone)
#define AS_WRITTEN __attribute__((noinline, noclone))
#else
#define AS_WRITTEN __attribute__((noinline))
#endif
#define KEEP(value) __asm__ volatile("" : "+r"(value))
#define BARRIER()   __asm__ volatile("" ::: "memory")

#define SIDE	   2048
#define SMALL_SIDE 256 /* 256 KiB, which misses the first cache and fits the second */
#define BYTES	   (1 << 17)
#define STEPS	   (1 << 22)
#define FLOATS	   4096
#define LINKS	   (1 << 21)
#define COPY_SIZE  16384
#define ADDEND	   UINT64_C(0x123456789abcdef)

static uint32_t *words, *copied_words;
static float *floats;
static uint8_t *bytes;
static uint64_t counter;
static bool slow;

static void make_nothing(void)
{
}

static void make_matrix(void)
{
	words = malloc(sizeof(*words) * SIDE * SIDE);
	memset(words, 1, sizeof(*words) * SIDE * SIDE);
}

static AS_WRITTEN uint64_t sum_matrix(size_t side, size_t outer_stride, size_t inner_stride)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < side; i++)
		for (size_t j = 0; j < side; j++)
			sum += words[i * outer_stride + j * inner_stride];
	return sum;
}

static AS_WRITTEN uint64_t fill_matrix(size_t side, size_t outer_stride, size_t inner_stride)
{
	for (size_t i = 0; i < side; i++)
		for (size_t j = 0; j < side; j++)
			words[i * outer_stride + j * inner_stride] = (uint32_t)j;
	return words[7];
}

static uint64_t order(void)
{
	return slow ? sum_matrix(SIDE, 1, SIDE) : sum_matrix(SIDE, SIDE, 1);
}

static uint64_t order_l1(void)
{
	uint64_t sum = 0;

	for (int round = 0; round < 64; round++) {
		sum += slow ? sum_matrix(SMALL_SIDE, 1, SMALL_SIDE) :
			      sum_matrix(SMALL_SIDE, SMALL_SIDE, 1);
		BARRIER();
	}
	return sum;
}

static uint64_t order_store(void)
{
	return slow ? fill_matrix(SIDE, 1, SIDE) : fill_matrix(SIDE, SIDE, 1);
}

/* Random ones, and then sorted ones. */
static void make_bytes(void)
{
	bytes = malloc(2 * BYTES);
	for (int i = 0; i < BYTES; i++) {
		bytes[i] = (uint8_t)(next_random() >> 20);
		bytes[BYTES + i] = (uint8_t)(i * 256 / BYTES);
	}
}

static AS_WRITTEN uint64_t sum_large_by_branch(const uint8_t *values)
{
	uint64_t sum = 0;

	for (int round = 0; round < 32; round++)
		for (int i = 0; i < BYTES; i++)
			if (values[i] >= 128) {
				sum += values[i];
				KEEP(sum);
			}
	return sum;
}

static AS_WRITTEN uint64_t sum_large_by_mask(const uint8_t *values)
{
	uint64_t sum = 0;

	for (int round = 0; round < 32; round++)
		for (int i = 0; i < BYTES; i++) {
			const uint64_t value = values[i];

			sum += value & -(value >> 7);
			KEEP(sum);
		}
	return sum;
}

static uint64_t sorted(void)
{
	return sum_large_by_branch(slow ? bytes : bytes + BYTES);
}

static uint64_t branchless(void)
{
	return slow ? sum_large_by_branch(bytes) : sum_large_by_mask(bytes);
}

static AS_WRITTEN uint64_t divide_by_variable(uint64_t divisor)
{
	uint64_t value = 1;

	KEEP(divisor);
	for (int i = 0; i < STEPS; i++)
		value = (value + ADDEND) / divisor;
	return value;
}

static AS_WRITTEN uint64_t divide_by_constant(void)
{
	uint64_t value = 1;

	for (int i = 0; i < STEPS; i++)
		value = (value + ADDEND) / 10;
	return value;
}

static uint64_t divide(void)
{
	return slow ? divide_by_variable(10) : divide_by_constant();
}

static void make_floats(void)
{
	floats = aligned_alloc(64, FLOATS * sizeof(*floats));
	for (int i = 0; i < FLOATS; i++)
		floats[i] = (float)(i & 3);
}

static AS_WRITTEN float sum_in_one_chain(void)
{
	float sum = 0;

	for (int i = 0; i < FLOATS; i += 4) {
		sum += floats[i];
		sum += floats[i + 1];
		sum += floats[i + 2];
		sum += floats[i + 3];
	}
	return sum;
}

static AS_WRITTEN float sum_in_four_chains(void)
{
	float first = 0, second = 0, third = 0, fourth = 0;

	for (int i = 0; i < FLOATS; i += 4) {
		first += floats[i];
		second += floats[i + 1];
		third += floats[i + 2];
		fourth += floats[i + 3];
	}
	return first + second + third + fourth;
}

static AS_WRITTEN float sum_in_a_vector(void)
{
	__m128 sums = _mm_setzero_ps();

	for (int i = 0; i < FLOATS; i += 4)
		sums = _mm_add_ps(sums, _mm_load_ps(floats + i));
	return sums[0] + sums[1] + sums[2] + sums[3];
}

static uint64_t chains(void)
{
	uint64_t sum = 0;

	for (int round = 0; round < 1024; round++) {
		sum = (uint64_t)((float)sum + (slow ? sum_in_one_chain() : sum_in_four_chains()));
		BARRIER();
	}
	return sum;
}

static uint64_t simd(void)
{
	uint64_t sum = 0;

	for (int round = 0; round < 1024; round++) {
		sum = (uint64_t)((float)sum + (slow ? sum_in_one_chain() : sum_in_a_vector()));
		BARRIER();
	}
	return sum;
}

/* One random cycle through all of them. */
static void make_links(void)
{
	words = malloc(LINKS * sizeof(*words));
	for (uint32_t i = 0; i < LINKS; i++)
		words[i] = i;
	for (uint32_t i = LINKS - 1; i; i--) {
		const uint32_t other = (uint32_t)(next_random() % i);
		const uint32_t link = words[i];

		words[i] = words[other];
		words[other] = link;
	}
}

static AS_WRITTEN uint64_t sum_list(void)
{
	uint64_t sum = 0;
	uint32_t at = 0;

	for (int i = 0; i < LINKS; i++) {
		at = words[at];
		sum += at;
	}
	return sum;
}

static AS_WRITTEN uint64_t sum_array(void)
{
	uint64_t sum = 0;

	for (int i = 0; i < LINKS; i++)
		sum += words[i];
	return sum;
}

static uint64_t chase(void)
{
	return slow ? sum_list() : sum_array();
}

static uint64_t step(uint64_t value)
{
	return value + 3;
}

static uint64_t (*volatile method)(uint64_t) = step;

static AS_WRITTEN uint64_t step_by_pointer(void)
{
	uint64_t value = 0;

	for (int i = 0; i < STEPS; i++)
		value = method(value);
	return value;
}

static AS_WRITTEN uint64_t step_inline(void)
{
	uint64_t value = 0;

	for (int i = 0; i < STEPS; i++) {
		value = step(value);
		KEEP(value);
	}
	return value;
}

static uint64_t call(void)
{
	return slow ? step_by_pointer() : step_inline();
}

static AS_WRITTEN uint64_t count_locked(void)
{
	for (int i = 0; i < STEPS; i++)
		__atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
	return counter;
}

static AS_WRITTEN uint64_t count_plainly(void)
{
	for (int i = 0; i < STEPS; i++)
		(*(volatile uint64_t *)&counter)++;
	return counter;
}

static uint64_t atomic(void)
{
	return slow ? count_locked() : count_plainly();
}

static void make_buffers(void)
{
	words = aligned_alloc(64, COPY_SIZE);
	copied_words = aligned_alloc(64, COPY_SIZE);
	memset(words, 1, COPY_SIZE);
	memset(copied_words, 1, COPY_SIZE);
}

static AS_WRITTEN void copy_by_words(void)
{
	for (int i = 0; i < COPY_SIZE / 4; i++)
		((volatile uint32_t *)copied_words)[i] = words[i];
}

static AS_WRITTEN void copy_by_string(void)
{
	void *to = copied_words, *from = words;
	size_t size = COPY_SIZE;

	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static uint64_t copy(void)
{
	for (int round = 0; round < 512; round++)
		slow ? copy_by_words() : copy_by_string();
	return copied_words[1];
}

static const struct pair {
	const char *name;
	void (*set_up)(void);
	uint64_t (*run)(void);
} pairs[] = {
	{ "order", make_matrix, order },
	{ "order-l1", make_matrix, order_l1 },
	{ "order-store", make_matrix, order_store },
	{ "sorted", make_bytes, sorted },
	{ "branchless", make_bytes, branchless },
	{ "divide", make_nothing, divide },
	{ "chains", make_floats, chains },
	{ "simd", make_floats, simd },
	{ "chase", make_links, chase },
	{ "call", make_nothing, call },
	{ "atomic", make_nothing, atomic },
	{ "copy", make_buffers, copy },
	{ NULL, NULL, NULL },
};

static uint64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t least_time(const struct pair *pair, unsigned long times)
{
	uint64_t least = UINT64_MAX;

	while (times--) {
		const uint64_t start = cpu_time();
		uint64_t result = pair->run();
		const uint64_t time = cpu_time() - start;

		KEEP(result);
		if (time < least)
			least = time;
	}
	return least;
}

int main(int argc, char **argv)
{
	const struct pair *pair = pairs;

	if (argc < 3) {
		for (; pair->name; pair++)
			puts(pair->name);
		return 0;
	}
	while (pair->name && strcmp(pair->name, argv[1]) != 0)
		pair++;
	if (!pair->name)
		errx(2, "no pair is named %s; run this without arguments for a list", argv[1]);
	slow = strcmp(argv[2], "slow") == 0;
	pair->set_up();
	if (argc > 3)
		printf("%" PRIu64 "\n", least_time(pair, strtoul(argv[3], NULL, 10)));
	else
		least_time(pair, strcmp(argv[2], "none") != 0);
	return 0;
}
