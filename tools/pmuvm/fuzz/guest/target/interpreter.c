// SPDX-License-Identifier: MIT
/* The guest for a --target: takes each step on the CPU that it names, and prints the result. */
#include "tools/pmuvm/fuzz/guest/target/interpreter.h"

#define END_RECORDS 3 /* so that noise cannot hide the end */

/* The linker leaves room after it, for pmuvm to put the program in its place. */
__attribute__((section(".program"))) const struct target_program placeholder = { 0 };

static const struct target_program *program;
static struct target_result result;
static uint32_t steps_taken;

static void print_field(const char *before, uint64_t field)
{
	print(field ? "%s%lx" : "%s", before, field);
}

static void print_record(uint64_t number)
{
	if (*program->name)
		return;
	print_field("[", number);
	print_field(",", result.outcome);
	print_field(",", result.value);
	print_field(",", result.extra);
	print_field(",", record_checksum(number, &result));
	print("]\n");
}

static void interpret(unsigned int cpu)
{
	for (uint32_t at;
	     (at = __atomic_load_n(&steps_taken, __ATOMIC_ACQUIRE)) < program->length;) {
		if (program->steps[at].cpu != cpu) {
			sleep_until_woken();
			continue;
		}
		result.outcome = result.value = result.extra = 0;
		take_step(&program->steps[at++], &result);
		print_record(at);
		__atomic_store_n(&steps_taken, at, __ATOMIC_RELEASE);
		if (program->cpus > 1 && (at == program->length || program->steps[at].cpu != cpu))
			wake_cpu(!cpu);
	}
}

void guest_main(void)
{
	program = &placeholder;
	asm("" : "+r"(program)); /* so that the compiler knows nothing of what is there */
	print("\n%s", program->text);
	print_record(0);
	start_cpus(program->cpus, interpret);
	for (unsigned int i = 0; i < END_RECORDS; i++)
		print_record(program->length + 1);
	if (!*program->name)
		return;
	if (result.outcome == OUTCOME_DONE)
		print("# This time, the last step gave 0x%lx.\n", result.value);
	else
		print("# This time, the last step raised an exception.\n");
	check(result_is_allowed(&program->expected, &result), "%s", program->name);
}
