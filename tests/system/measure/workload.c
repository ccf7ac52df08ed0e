/* SPDX-License-Identifier: MIT */
/* Programs for `pmuvm measure` to count. It is C and C++ alike. The first argument chooses one. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/pmuvm/measure/pmuvm_region.h"

#define THREADS 3
#define ROUNDS	1500

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long mixed;

/* Each turn is two instructions, of which one is a branch. */
static void *spin(void *turns)
{
#ifdef __x86_64__
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns));
#endif
	return turns;
}

/* Spins once in this thread, once in another, and once in a child. */
static void spin_everywhere(void *turns)
{
	pthread_t thread;

	pmuvm_region_begin("alone");
	spin(turns);
	pmuvm_region_end("alone");
	pthread_create(&thread, NULL, spin, turns);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		spin(turns);
		_exit(0);
	}
	wait(NULL);
}

/* How long each round takes depends on the order of all the rounds before it. */
static void *contend(void *name)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_mutex_lock(&lock);
		mixed = mixed * 31 + *(const unsigned char *)name;

		const unsigned long turns = 1 + mixed % 2003;

		pthread_mutex_unlock(&lock);
		spin((void *)turns);
		if (round % 8 == 0)
			printf("%s %200lu\n", (const char *)name, turns);
	}
	return NULL;
}

/* Starts from everything that could differ between runs. */
static void race(const char *program)
{
	static const char *const names[THREADS] = { "a", "b", "c" };
	pthread_t threads[THREADS];
	char folder[4096];
	struct timespec now;
	struct stat file;

	if (getrandom(&mixed, sizeof(mixed), 0) < 0 || !getcwd(folder, sizeof(folder)) ||
	    stat(program, &file) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
		abort();
	mixed += strlen(folder) + strlen(program) + file.st_ino + getpid() + now.tv_nsec;
	for (int byte; (byte = getchar()) != EOF;)
		mixed = mixed * 31 + byte;
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, contend, (void *)names[i]);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* +NAME begins a region, and -NAME ends it. */
static void mark(char **words)
{
	for (; *words; words++) {
		if (**words == '+')
			pmuvm_region_begin(*words + 1);
		else
			pmuvm_region_end(*words + 1);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "spin") == 0)
		spin_everywhere((void *)strtoul(argv[2], NULL, 10));
	else if (argc == 2 && strcmp(argv[1], "race") == 0)
		race(argv[0]);
	else if (argc > 1 && strcmp(argv[1], "mark") == 0)
		mark(argv + 2);
	else
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
