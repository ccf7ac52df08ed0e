/* SPDX-License-Identifier: MIT */
/* Runs spin() in each way that could lose a count or a stack. As a library it has only that. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS	100000
#define THREADS 3

/* 2 * rounds + 1 instructions. */
void spin(unsigned int rounds);
extern const char spin_start[], spin_end[];
__asm__(".text; .globl spin; .type spin, @function\n"
	"spin: spin_start: 1: dec %edi; jnz 1b; ret\n"
	"spin_end: .size spin, . - spin");

static jmp_buf way_out;

static void *in_thread(void *unused)
{
	spin(10 * ROUNDS);
	return unused;
}

static void in_handler(int number)
{
	// NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it touches only a register.
	spin(ROUNDS);
}

static void leap(void)
{
	longjmp(way_out, 1);
}

static void after_leap(void)
{
	spin(ROUNDS);
}

// NOLINTNEXTLINE(misc-no-recursion): it must go deeper than pmuvm's stacks.
static void descend(unsigned int depth)
{
	if (depth)
		descend(depth - 1);
	else
		spin(ROUNDS);
}

static void in_child(void)
{
	const pid_t child = fork();

	if (child == 0) {
		spin(ROUNDS);
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, NULL, 0);
}

static void in_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	((void (*)(unsigned int))dlsym(library, "spin"))(ROUNDS);
	dlclose(library);
}

static void in_generated_code(void)
{
	const size_t size = (size_t)(spin_end - spin_start);
	void *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	((void (*)(unsigned int))memcpy(code, spin_start, size))(ROUNDS);
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	struct timespec now;

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, in_thread, NULL);
	signal(SIGUSR1, in_handler);
	raise(SIGUSR1);
	if (!setjmp(way_out))
		leap();
	descend(3000);
	after_leap();
	in_child();
	for (int i = 1; i < argc; i++)
		in_library(argv[i]);
	in_generated_code();
	clock_gettime(CLOCK_MONOTONIC, &now);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
