// SPDX-License-Identifier: MIT
/*
 * Usage: page_edges LEVEL
 *
 * Runs sequences whose accesses the translator checks together, or that a mask limits, at every
 * distance from the edge of a page. It prints their results and faults, to compare with the host's.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define PAGE  4096L
#define REACH 160

typedef uint64_t sequence_t(uint8_t *at);

/* page_edges_code.S */
sequence_t through_index, through_spilled_index, through_doubled_register, pushes, pops, from_rip,
	call_over_target;
sequence_t masked_tuple, masked_widening, masked_differences, masked_extract;
extern uint8_t edge_pages[2 * PAGE];

static sigjmp_buf after_fault;
static uint8_t *const edge = edge_pages + PAGE;

static void on_fault(int number, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uint64_t stack = (uint64_t)registers[REG_RSP] - (uintptr_t)edge_pages;

	printf("fault at %lld, stack %ld", registers[REG_RIP] - (greg_t)through_index,
	       stack < 2 * PAGE ? (long)stack : -1);
	siglongjmp(after_fault, 1);
}

static uint64_t hash_around_edge(void)
{
	uint64_t hash = 0;

	for (long i = -2 * REACH; i < 2 * REACH; i++)
		hash = hash * 31 + edge[i];
	return hash;
}

/* `closed` is the page that has only these rights. */
static void run(sequence_t *sequence, long distance, uint8_t *closed, int rights)
{
	for (long i = -2 * REACH; i < 2 * REACH; i++)
		edge[i] = (uint8_t)(i * 37 + i / 7);
	mprotect(closed, PAGE, rights);
	if (!sigsetjmp(after_fault, 1))
		printf("%lx", sequence(edge + distance));
	mprotect(closed, PAGE, PROT_READ | PROT_WRITE);
	printf(", memory %lx\n", hash_around_edge());
}

static void run_everywhere(sequence_t *const *sequences)
{
	static const int rights[] = { PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE };

	for (size_t i = 0; sequences[i]; i++)
		for (size_t way = 0; way < 6; way++)
			for (long distance = -REACH; distance < REACH; distance += 2) {
				printf("%zu %zu %ld: ", i, way, distance);
				run(sequences[i], distance, edge_pages + way % 2 * PAGE,
				    rights[way / 2]);
			}
}

int main(int argc, char **argv)
{
	static uint8_t stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_sigaction = on_fault,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK },
		  NULL);
	/* Touched first, so that the other page does not come just before it in RAM. */
	*edge = 1;
	run_everywhere((sequence_t *[]){ through_index, through_spilled_index,
					 through_doubled_register, pushes, pops, from_rip,
					 call_over_target, NULL });
	if (argc > 1 && strcmp(argv[1], "4") == 0)
		run_everywhere((sequence_t *[]){ masked_tuple, masked_widening, masked_differences,
						 masked_extract, NULL });
	return 0;
}
