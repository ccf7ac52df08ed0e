/* SPDX-License-Identifier: MIT */
/*
 * An input is a mode, registers and x86 code, which the soft engine runs. RAM lies between guard
 * areas, so an access outside it is a crash. Two machines run each input at different host
 * addresses, and must end the same: then no such address has reached the guest, in any disguise.
 */
#include <sys/mman.h>

#include "arch/x86/layout.h"
#include "arch/x86/soft/segments.h"
#include "tests/fuzz/target.h"
#include "vmm/attach.h"
#include "vmm/soft/engine.h"

#define RAM_SIZE   MIB
#define GUARD_SIZE (8 * GIB)

#define TABLES	0x1000 /* one of each level, from the top down */
#define GDT	0x5000
#define IDT	0x6000
#define TSS	0x7000
#define HANDLER 0x7800
#define CODE	0x8f00

#define MAX_CODE       1024
#define STARTS	       8 /* random code soon faults, so it is entered at several places */
#define TURNS	       4
#define TURN_CYCLES    500
#define HANG_SECONDS   60UL
#define OPCODE_HLT     0xf4
#define RING_3	       (UINT64_C(3) << 45)
#define DESCRIPTOR_TSS (UINT64_C(0x00008b0000000067) | TSS << 16)

enum mode {
	REAL,
	VIRTUAL_8086,
	PROTECTED_16,
	PROTECTED_32,
	COMPATIBILITY,
	LONG,
	MODES
};

struct setup {
	enum mode mode;
	bool is_user, logs_accesses, logs_branches, watches;
	uint64_t rflags, gprs[X86_GPRS];
	struct input code;
};

static const uint64_t gdt[] = {
	0,
	DESCRIPTOR_CODE32,
	DESCRIPTOR_CODE64,
	DESCRIPTOR_REAL_CODE,
	DESCRIPTOR_DATA,
	DESCRIPTOR_CODE32 | RING_3,
	DESCRIPTOR_CODE64 | RING_3,
	DESCRIPTOR_REAL_CODE | RING_3,
	DESCRIPTOR_DATA | RING_3,
	DESCRIPTOR_TSS,
	0,
};

enum {
	GDT_CODE_32 = 1,
	GDT_CODE_64,
	GDT_CODE_16,
	GDT_DATA,
	GDT_TSS = 9,
	GDT_TO_USER = 4
};

static struct machine *twins[2];
static atomic_uint inputs_started;

/* The core blocks the signal by which libFuzzer would find a hang. */
static void *watch_for_hang(void *unused)
{
	for (uint32_t seen = UINT32_MAX; seen != inputs_started;) {
		seen = inputs_started;
		g_usleep(HANG_SECONDS * G_USEC_PER_SEC);
	}
	g_error("an input does not end");
}

static struct machine *new_machine(void)
{
	struct machine_config config = {
		.board = &x86_board,
		.engine = &soft_engine,
		.memory_size = RAM_SIZE,
		.cpus = 1,
		.pmu = "intel",
		.source = { .kind = VPMU_SOURCE_EXACT,
			    .events = x86_board.soft->events,
			    .branch_features = VPMU_BRANCHES_ALL },
		.repeatable = true,
		.attachments = attachments_new(),
		.console_in = -1,
		.console_out = -1,
	};
	GError *error = NULL;

	x86_edit_options(&config)->level = (uint8_t)x86_host_level();
	x86_edit_options(&config)->nested = true;

	struct machine *machine = machine_new(&config, &error);
	uint8_t *area = mmap(NULL, 2 * GUARD_SIZE + RAM_SIZE, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	g_assert_no_error(error);
	g_assert_true(area != MAP_FAILED &&
		      mprotect(area + GUARD_SIZE, RAM_SIZE, PROT_READ | PROT_WRITE) == 0);
	machine->memory.host = machine->memory.regions[0].host = area + GUARD_SIZE;
	g_assert_true(soft_reset(machine, NULL));
	return machine;
}

/* Every 2 MiB are RAM, with some pages read-only or absent, then nothing, and then the APIC. */
static void write_page_tables(uint8_t *ram)
{
	uint64_t *entry = (uint64_t *)(void *)(ram + TABLES);
	const uint64_t rights = PTE_PRESENT | PTE_WRITABLE | PTE_USER;

	for (uint64_t i = 0; i < 3 * UINT64_C(512); i++)
		*entry++ = (TABLES + (i / 512 + 1) * GUEST_PAGE_SIZE) | rights;
	for (uint64_t page = 0; page < 511; page++)
		*entry++ = page * GUEST_PAGE_SIZE | (page % 16 == 13 ? PTE_PRESENT | PTE_USER :
						     page % 16 == 14 ? 0 :
								       rights);
	*entry = LAPIC_ADDRESS | rights;
}

/* Every vector leads to a HLT. */
static void write_system_tables(uint8_t *ram, enum mode mode)
{
	const bool is_long = mode >= COMPATIBILITY;
	const uint64_t gate =
		HANDLER |
		(mode == REAL ? 0 :
				(is_long ? GDT_CODE_64 : GDT_CODE_32) << 19 | UINT64_C(0xee) << 40);
	const uint32_t tss[] = { 0, HANDLER, is_long ? 0 : GDT_DATA << 3 };
	const size_t gate_size = mode == REAL ? 4 : is_long ? 16 : 8;

	memcpy(ram + GDT, gdt, sizeof(gdt));
	memcpy(ram + TSS, tss, sizeof(tss));
	for (size_t vector = 0; vector < 256; vector++)
		memcpy(ram + IDT + vector * gate_size, &gate, MIN(gate_size, sizeof(gate)));
	ram[HANDLER] = OPCODE_HLT;
}

static struct x86_segment segment_at(uint32_t index, bool is_user)
{
	index += is_user ? GDT_TO_USER : 0;
	return x86_segment_of((uint16_t)(index << 3 | (is_user ? 3 : 0)), gdt[index]);
}

static void enter_mode(struct x86_cpu *cpu, const struct setup *setup)
{
	const enum mode mode = setup->mode;
	const bool is_user = mode == VIRTUAL_8086 || (setup->is_user && mode != REAL);
	const enum x86_level level = x86_level(cpu->soft);

	cpu->cpl = is_user ? 3 : 0;
	cpu->rflags = setup->rflags | (mode == VIRTUAL_8086 ? X86_EFLAGS_VM : 0);
	cpu->cr0 = X86_CR0_ET | X86_CR0_NE | X86_CR0_AM | (mode == REAL ? 0 : X86_CR0_PE) |
		   (mode >= COMPATIBILITY ? X86_CR0_PG : 0);
	cpu->cr3 = TABLES;
	cpu->cr4 = X86_CR4_PAE | X86_CR4_OSFXSR | X86_CR4_OSXMMEXCPT |
		   (level > X86_LEVEL_V2 ? X86_CR4_OSXSAVE | X86_CR4_FSGSBASE : 0);
	cpu->efer = EFER_SCE | EFER_SVME | (mode >= COMPATIBILITY ? EFER_LME | EFER_LMA : 0);
	cpu->xcr0 = level > X86_LEVEL_V2 ? x86_level_components(level) : XCR0_BIT(X87);
	cpu->gdt = (struct x86_segment){ .base = GDT, .limit = sizeof(gdt) - 1 };
	cpu->idt = (struct x86_segment){ .base = IDT, .limit = GUEST_PAGE_OFFSET };
	cpu->tr = segment_at(GDT_TSS, false);
	for (enum x86_segment_register segment = ES; segment < X86_SEGMENTS; segment++) {
		if (mode <= VIRTUAL_8086)
			cpu->segments[segment] =
				x86_segment_of(0, DESCRIPTOR_REAL_DATA | (is_user ? RING_3 : 0));
		else if (segment == CS)
			cpu->segments[CS] = segment_at(mode == LONG	    ? GDT_CODE_64 :
						       mode == PROTECTED_16 ? GDT_CODE_16 :
									      GDT_CODE_32,
						       is_user);
		else
			cpu->segments[segment] = segment_at(GDT_DATA, is_user);
	}
	cpu->soft->isa->core->select(cpu->soft, cpu->soft->cpu);
}

/* Blocks have other code for each of these. */
static void choose_details(struct x86_cpu *cpu, const struct setup *setup)
{
	const uint32_t event_select = 0x186;
	const uint32_t global_control = 0x38f;
	const uint64_t loads = 0x4381d0;
	const uint64_t branch_misses = 0x4300c5;

	g_assert_true(x86_write_msr(cpu, event_select, setup->logs_accesses ? loads : 0));
	g_assert_true(
		x86_write_msr(cpu, event_select + 1, setup->logs_branches ? branch_misses : 0));
	g_assert_true(x86_write_msr(cpu, global_control, 3));
	cpu->dr[0] = (uint32_t)setup->gprs[RBX];
	x86_set_dr7(cpu, setup->watches ? 0xf0001 : 0);
}

static void run_turns(struct soft *soft)
{
	soft->cpu->waiting = false;
	soft_flush_counts(soft);
	for (uint32_t turn = 0; turn < TURNS && !soft->cpu->waiting; turn++) {
		soft->must_leave = false;
		soft->next_timer = SOFT_NEVER;
		soft->deadline = soft->turn_ends = soft->clock + TURN_CYCLES;
		soft->isa->core->run(soft);
	}
}

/* Appends the registers after each start. */
static void run(struct machine *machine, const struct setup *setup, GByteArray *registers)
{
	struct soft *soft = machine->engine_data;
	struct x86_cpu *cpu = x86_cpu(soft->cpus);
	uint8_t *ram = machine->memory.host;

	vpmu_reset(machine->vcpus->pmu);
	soft->isa->reset(soft);
	/* Much quicker than a reset of the core. */
	soft->isa->core->ram_written(soft, 0, RAM_SIZE);
	memset(ram, 0, RAM_SIZE);
	write_page_tables(ram);
	write_system_tables(ram, setup->mode);
	memcpy(ram + CODE, setup->code.data, setup->code.size);
	ram[CODE + setup->code.size] = OPCODE_HLT;
	choose_details(cpu, setup);
	for (size_t start = 0; start < STARTS; start++) {
		enter_mode(cpu, setup);
		memcpy(cpu->gprs, setup->gprs, sizeof(cpu->gprs));
		cpu->rip = CODE + start * setup->code.size / STARTS;
		run_turns(soft);
		g_byte_array_append(registers, (const uint8_t *)cpu->gprs,
				    offsetof(struct x86_cpu, tsc_offset) -
					    offsetof(struct x86_cpu, gprs));
	}
	for (enum x86_component component = 0; component < X86_COMPONENTS; component++)
		if (x86_level_components(x86_level(soft)) >> component & 1)
			g_byte_array_append(registers, x86_component(cpu, component),
					    x86_component_places[component].size);
}

/* The twins share the program's code and its stack, so those addresses are looked for by their
 * upper bytes. */
static void check_unknown(const void *address, struct input input, const GByteArray *registers)
{
	const uint64_t upper = (uintptr_t)address >> 24;

	if (upper >> 16 && !memmem(input.data, input.size, &upper, 3))
		g_assert_true(!memmem(registers->data, registers->len, &upper, 5) &&
			      !memmem(twins[0]->memory.host, RAM_SIZE, &upper, 5));
}

/* It would trap, or be wrong, with the guest's control word or a full x87 stack. */
static void check_own_fpu(void)
{
	volatile long double one = 1;

	g_assert_true(one / 3 == 1.0L / 3);
}

static struct setup read_setup(struct input input)
{
	struct setup setup = { .mode = (enum mode)(input_number(&input, 1) % MODES) };
	const uint64_t options = input_number(&input, 1);

	setup.is_user = options & 1;
	setup.logs_accesses = options & 2;
	setup.logs_branches = options & 4;
	setup.watches = options & 8;
	setup.rflags = X86_EFLAGS_FIXED | (options & 16 ? X86_EFLAGS_DF : 0) |
		       (options & 32 ? X86_EFLAGS_IOPL : 0);
	for (uint32_t i = 0; i < X86_GPRS; i++)
		setup.gprs[i] = (uint64_t)x86_sign_extend(input_number(&input, 3), 3);
	setup.code = input_slice(&input, MAX_CODE);
	return setup;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint8_t seed[400];

	quiet_messages();
	for (uint32_t i = 0; i < 16 * MODES; i++) {
		for (size_t byte = 0; byte < sizeof(seed); byte++)
			seed[byte] = (uint8_t)g_rand_int(random);
		offer_seed(seed, sizeof(seed));
	}
	twins[0] = new_machine();
	twins[1] = new_machine();
	g_thread_unref(g_thread_new("watchdog", watch_for_hang, NULL));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct input input = { data, size };
	const struct setup setup = read_setup(input);
	g_autoptr(GByteArray) first = g_byte_array_new();
	g_autoptr(GByteArray) second = g_byte_array_new();

	inputs_started++;
	run(twins[0], &setup, first);
	run(twins[1], &setup, second);
	check_own_fpu();
	g_assert_cmpmem(first->data, first->len, second->data, second->len);
	g_assert_cmpmem(twins[0]->memory.host, RAM_SIZE, twins[1]->memory.host, RAM_SIZE);
	check_unknown(twins, input, first);
	check_unknown(__builtin_frame_address(0), input, first);
	return 0;
}
