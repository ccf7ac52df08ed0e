// SPDX-License-Identifier: MIT
/* Every piece of code in events.S causes exactly the events that it lists, in the right ring. */
#include "tests/guests/x86/soft/paging.h"
#include "tests/guests/x86/soft/window.h"

#define ANY UINT64_MAX

#define MSR_EFER  0xc0000080
#define MSR_STAR  0xc0000081
#define MSR_LSTAR 0xc0000082
#define EFER_SCE  BIT(0)

#define VECTOR_DE   0
#define VECTOR_PF   14
#define VECTOR_CALL 0x30
#define GATE_DPL3   0x6000

#define EVTSEL_EDGE	BIT(18)
#define EVTSEL_INV	BIT(23)
#define EVTSEL_CMASK(n) ((uint64_t)(n) << 24)

struct piece {
	const char *name;
	window_t *window;
	uint64_t counts[STORES + 1];
	uint64_t user_instructions, user_branches;
};

extern const struct piece pieces[], pieces_end[];
extern const char on_page_fault[], on_divide_error[], on_general_protection[], on_call[];

static _Alignas(PAGE_SIZE) uint8_t data[2][PAGE_SIZE];
static _Alignas(16) uint8_t trap_stack[PAGE_SIZE];

static void install_handlers(void)
{
	idt[VECTOR_PF] = kernel_gate(on_page_fault);
	idt[VECTOR_DE] = kernel_gate(on_divide_error);
	idt[VECTOR_GP] = kernel_gate(on_general_protection);
	idt[VECTOR_CALL] = kernel_gate(on_call);
	idt[VECTOR_CALL].type |= GATE_DPL3;
	this_cpu()->tss.rsp0 = (uintptr_t)trap_stack + sizeof(trap_stack);
	wrmsr(MSR_EFER, rdmsr(MSR_EFER) | EFER_SCE);
	wrmsr(MSR_STAR, (uint64_t)(USER_DS - 8) << 48 | (uint64_t)KERNEL_CS << 32);
	wrmsr(MSR_LSTAR, (uintptr_t)on_call);
}

/* The first scratch pages are `data` again, but absent until a fault. */
static void unmap_data(void)
{
	for (unsigned int page = 0; page < ARRAY_SIZE(data); page++)
		map_scratch(page, (uintptr_t)data[page] | PTE_WRITABLE | PTE_USER);
}

static uint64_t count_piece(const struct piece *piece, enum event event, uint64_t flags)
{
	unmap_data();
	return count_in(piece->window, data, event, flags);
}

static void expect(const struct piece *piece, enum event event, uint64_t count)
{
	if (count != ANY && event_exists(event))
		check_equal(count_piece(piece, event, EVTSEL_RINGS), count, "%s: %s", piece->name,
			    event_name(event));
}

static void test_each_event(const struct piece *piece)
{
	for (enum event event = 0; event < ARRAY_SIZE(piece->counts); event++)
		expect(piece, event, piece->counts[event]);
	expect(piece, REF_CYCLES, piece->counts[CYCLES]);
	if (piece->counts[LOADS] != ANY)
		expect(piece, MEM_ACCESS, piece->counts[LOADS] + piece->counts[STORES]);
}

/* Four counters at once, and a fifth that makes the engine watch memory too. */
static void test_rings(const struct piece *piece)
{
	counter_select(0, INSTRUCTIONS, EVTSEL_USR);
	counter_select(1, INSTRUCTIONS, EVTSEL_OS);
	counter_select(2, BRANCHES, EVTSEL_USR);
	counter_select(3, BRANCHES, EVTSEL_OS);
	counter_select(4, CACHE_MISSES, EVTSEL_RINGS);
	unmap_data();
	piece->window(pmu.global_control, BIT(5) - 1, data);
	check_equal(counter_read(0), piece->user_instructions, "%s: USR instructions", piece->name);
	check_equal(counter_read(1), piece->counts[INSTRUCTIONS] - piece->user_instructions,
		    "%s: OS instructions", piece->name);
	check_equal(counter_read(2), piece->user_branches, "%s: USR branches", piece->name);
	check_equal(counter_read(3), piece->counts[BRANCHES] - piece->user_branches,
		    "%s: OS branches", piece->name);
}

static void test_thresholds(const struct piece *piece)
{
	const uint64_t cycles = piece->counts[CYCLES], branches = piece->counts[BRANCHES];
	const struct {
		const char *name;
		uint64_t flags, count;
	} rows[] = {
		{ "CMASK 1", EVTSEL_CMASK(1), branches },
		{ "CMASK 2", EVTSEL_CMASK(2), 0 },
		{ "CMASK 1, inverted", EVTSEL_CMASK(1) | EVTSEL_INV, cycles - branches },
		{ "CMASK 2, inverted", EVTSEL_CMASK(2) | EVTSEL_INV, cycles },
		{ "CMASK 1, edges", EVTSEL_CMASK(1) | EVTSEL_EDGE, branches },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		check_equal(count_piece(piece, BRANCHES, EVTSEL_RINGS | rows[i].flags),
			    rows[i].count, "%s: branches with %s", piece->name, rows[i].name);
}

void guest_main(void)
{
	pmu_require();
	paging_init();
	install_handlers();
	for (const struct piece *piece = pieces; piece < pieces_end; piece++) {
		test_each_event(piece);
		test_rings(piece);
		if (piece->counts[COND_BRANCHES])
			test_thresholds(piece);
	}
}
