/*
 * The /init of a guest with three vCPUs. Times a piece of work beside various other threads, and
 * prints each time in percent of the time that it takes alone.
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/reboot.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define CPUS		3
#define WORK		10000000
#define RELAY_LEGS	20
#define NAP_US		150
#define STAMPS		30000
#define STAMPS_ON_A_CPU 1000

typedef void job(uint32_t cpu);

struct thread {
	job *run;
	uint32_t cpu;
	pthread_t id;
};

static atomic_bool work_is_done;
static sem_t batons[CPUS];
static _Atomic uint64_t latest_stamp, backward_steps, work_cpu_time;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static cpu_set_t only(uint32_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return set;
}

static void move_to(uint32_t cpu)
{
	const cpu_set_t set = only(cpu);

	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot move to CPU %" PRIu32, cpu);
}

__attribute__((noinline)) static void count_down(uint32_t count)
{
	while (count--)
		__asm__ volatile("");
}

static void work(uint32_t cpu)
{
	const uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);

	count_down(WORK);
	work_cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
	work_is_done = true;
}

static void work_on_first_cpu(uint32_t cpu)
{
	move_to(0);
	work(0);
}

static void work_briefly(uint32_t cpu)
{
	count_down(WORK / 4);
}

static void spin(uint32_t cpu)
{
	while (!work_is_done)
#if defined(__x86_64__)
		__asm__ volatile("pause");
#elif defined(__aarch64__)
		__asm__ volatile("yield");
#else
		__asm__ volatile(".4byte 0x0100000f"); /* PAUSE */
#endif
}

static void nap(uint32_t cpu)
{
	while (!work_is_done) {
		usleep(NAP_US);
		count_down(WORK / 500);
	}
}

/* CPUs 1 and 2 do the work between them, but never at once. */
static void relay(uint32_t cpu)
{
	const uint32_t other = CPUS - cpu;

	if (cpu == 1)
		sem_post(&batons[cpu]);
	for (uint32_t leg = 0; leg < RELAY_LEGS; leg += 2) {
		sem_wait(&batons[cpu]);
		count_down(WORK / RELAY_LEGS);
		sem_post(&batons[other]);
	}
	if (cpu == 1)
		sem_wait(&batons[cpu]);
}

static void pass_stamps(uint32_t cpu)
{
	for (uint32_t i = 0; i < STAMPS; i++) {
		const uint64_t earlier = latest_stamp;

		if (i % STAMPS_ON_A_CPU == 0)
			move_to((cpu + i / STAMPS_ON_A_CPU) % CPUS);

		const uint64_t now = read_clock(CLOCK_MONOTONIC_RAW);

		backward_steps += now < earlier;
		latest_stamp = now;
	}
}

static void *start_thread(void *opaque)
{
	const struct thread *thread = opaque;

	thread->run(thread->cpu);
	return NULL;
}

/* The elapsed time of a job on each CPU that is given one. */
static uint64_t time_jobs(job *first, job *second, job *third)
{
	struct thread threads[CPUS] = { { .run = first }, { .run = second }, { .run = third } };
	const uint64_t start = read_clock(CLOCK_MONOTONIC);

	work_is_done = false;
	/* CPU 0 comes last, since this thread runs there. */
	for (uint32_t cpu = CPUS; cpu--;) {
		const cpu_set_t set = only(cpu);
		pthread_attr_t attributes;

		threads[cpu].cpu = cpu;
		pthread_attr_init(&attributes);
		pthread_attr_setaffinity_np(&attributes, sizeof(set), &set);
		if (threads[cpu].run &&
		    pthread_create(&threads[cpu].id, &attributes, start_thread, &threads[cpu]))
			errx(1, "cannot start a thread on CPU %" PRIu32, cpu);
		pthread_attr_destroy(&attributes);
	}
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		if (threads[cpu].run)
			pthread_join(threads[cpu].id, NULL);
	return read_clock(CLOCK_MONOTONIC) - start;
}

static void report(const char *name, uint64_t time, uint64_t alone)
{
	printf("%s %" PRIu64 "\n", name, (time * 100 + alone / 2) / alone);
}

int main(void)
{
	if (getpid() != 1)
		errx(1, "this powers off, so it runs only as a guest's init");
	move_to(0);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		sem_init(&batons[cpu], 0, 0);
	/* The first threads pay for their stacks, and the kernel is still finishing its boot. */
	time_jobs(work, work, work);

	const uint64_t alone = time_jobs(work, NULL, NULL);

	report("one-cpu", time_jobs(work, work_on_first_cpu, NULL), alone);
	report("two-cpus", time_jobs(work, work, NULL), alone);
	report("cpu-time", work_cpu_time, alone);
	report("three-cpus", time_jobs(work, work, work), alone);
	report("unequal", time_jobs(work, work_briefly, NULL), alone);
	report("spinners", time_jobs(work, spin, spin), alone);
	report("nappers", time_jobs(work, nap, nap), alone);
	report("relay", time_jobs(NULL, relay, relay), alone);
	report("beside-relay", time_jobs(work, relay, relay), alone);
	time_jobs(pass_stamps, pass_stamps, pass_stamps);
	printf("backward-steps %" PRIu64 "\n", (uint64_t)backward_steps);
	fflush(stdout);
	tcdrain(STDOUT_FILENO);
	reboot(RB_POWER_OFF);
	err(1, "reboot");
}
