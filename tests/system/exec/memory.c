/* SPDX-License-Identifier: MIT */
/* `memory chase` follows pointers through DRAM. `memory share` has false sharing on two CPUs. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NODES	   (1 << 20)
#define STEPS	   300000
#define INCREMENTS 3000000

struct node {
	_Alignas(64) struct node *next;
};

static struct node nodes[NODES];
static _Alignas(64) volatile uint64_t neighbours[2];
static pthread_barrier_t both_ready;

/* Its one load is at chase_load. */
__attribute__((noinline)) static const struct node *chase(const struct node *node)
{
	uint32_t left = STEPS;

	__asm__ volatile("1: nop\n.globl chase_load\nchase_load: mov (%0), %0\n"
			 ".globl chase_rest\nchase_rest: dec %1\njnz 1b"
			 : "+r"(node), "+r"(left)
			 :
			 : "cc", "memory");
	return node;
}

static void link_nodes(void)
{
	/* This generator visits every node, with no stride that a prefetcher could find. */
	for (uint32_t i = 0; i < NODES; i++)
		nodes[i].next = &nodes[(i * 1664525 + 1013904223) % NODES];
}

static void *increment(void *opaque)
{
	volatile uint64_t *own = opaque;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(own - neighbours, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	pthread_barrier_wait(&both_ready);
	for (uint32_t i = 0; i < INCREMENTS; i++)
		++*own;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t other;

	if (argc == 2 && strcmp(argv[1], "chase") == 0) {
		link_nodes();
		return !chase(nodes);
	}
	printf("%p\n", (const void *)neighbours);
	pthread_barrier_init(&both_ready, NULL, 2);
	if (pthread_create(&other, NULL, increment, (void *)&neighbours[1]) != 0)
		return 1;
	increment((void *)&neighbours[0]);
	return pthread_join(other, NULL);
}
