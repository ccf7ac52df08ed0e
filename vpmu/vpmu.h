/* SPDX-License-Identifier: MIT */
/*
 * libvpmu: a virtual PMU for any VMM.
 *
 * A source says where events come from; a PMU is the registers that one vCPU sees. For each vCPU:
 *
 *   1. vpmu_source_open(), on the thread that will run the vCPU, then vpmu_create().
 *   2. Pass the guest's CPUID through vpmu_cpuid(), or its ID registers through vpmu_arm_id(),
 *      and trap what vpmu_register_ranges() lists.
 *   3. On a trap, call vpmu_source_set_mode(), then vpmu_read(), vpmu_write(), vpmu_rdpmc() or
 *      vpmu_sbi(). On the source's signal, call vpmu_source_set_mode(), then vpmu_source_poll().
 *      With the exact source, call vpmu_source_count().
 *   4. After any of those, ask vpmu_interrupt() and pass the answer to the interrupt controller.
 *   5. vpmu_destroy(), then vpmu_source_close().
 *
 * The library has no global state and no locks: use a source and its PMUs from one thread at a
 * time. It never prints or exits, and allocates nothing on a register access.
 */
#ifndef VPMU_H
#define VPMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VPMU_API __attribute__((visibility("default")))

/* Why a call failed. Every function that takes one also accepts NULL. */
struct vpmu_error {
	int code;	   /* an errno value */
	char message[252]; /* one line: the cause and the cure */
};

/* The numbers are part of the ABI; later releases only add to them. */
enum vpmu_event {
	VPMU_EVENT_CYCLES,
	VPMU_EVENT_REF_CYCLES,
	VPMU_EVENT_INSTRUCTIONS,
	VPMU_EVENT_BRANCHES, /* branch instructions, taken or not */
	VPMU_EVENT_BRANCH_MISSES,
	VPMU_EVENT_CACHE_REFERENCES,
	VPMU_EVENT_CACHE_MISSES,
	VPMU_EVENT_COND_BRANCHES,
	VPMU_EVENT_TAKEN_BRANCHES, /* pmuvm leaves out a conditional one to the next instruction */
	VPMU_EVENT_CALLS,
	VPMU_EVENT_RETURNS,
	VPMU_EVENT_LOADS,
	VPMU_EVENT_STORES,
	VPMU_EVENT_MEM_ACCESS, /* loads and stores */
	VPMU_EVENT_EXCEPTIONS, /* exceptions and interrupts taken */
	VPMU_EVENT_EXCEPTION_RETURNS,
	VPMU_EVENT_STALLS_FRONTEND, /* cycles with no instruction to issue */
	VPMU_EVENT_STALLS_BACKEND,  /* cycles in which one could not be issued */

	/* An exact source has those from here on only if its configuration names them. */
	VPMU_EVENT_L1D_LOAD_MISSES,
	VPMU_EVENT_L1D_STORE_MISSES,
	VPMU_EVENT_L2_LOAD_MISSES,
	VPMU_EVENT_L2_STORE_MISSES,
	VPMU_EVENT_LLC_LOAD_MISSES,
	VPMU_EVENT_LLC_STORE_MISSES,
	VPMU_EVENT_L1I_FETCHES,
	VPMU_EVENT_L1I_MISSES,
	VPMU_EVENT_DTLB_LOAD_MISSES,  /* page walks */
	VPMU_EVENT_DTLB_STORE_MISSES, /* page walks */
	VPMU_EVENT_ITLB_RELOADS,      /* misses of the first level that hit the second */
	VPMU_EVENT_ITLB_MISSES,	      /* page walks */
	VPMU_EVENT_PREFETCHES,	      /* misses that a prefetcher covered */
	VPMU_EVENT_HITM_LOADS,	      /* loads of a line that another core had modified */
	VPMU_EVENT_SLOW_LOADS,	      /* see vpmu_source_latency_threshold() */
	VPMU_EVENT_SLOTS,	      /* issue slots: the sum of the next four */
	VPMU_EVENT_SLOTS_RETIRING,    /* one for each micro-operation that retires */
	VPMU_EVENT_SLOTS_BAD_SPECULATION,
	VPMU_EVENT_SLOTS_FRONTEND,
	VPMU_EVENT_SLOTS_BACKEND,
	VPMU_EVENT_COUNT
};

/* A set of events is a uint64_t of these bits. */
#define VPMU_EVENT_BIT(event) (UINT64_C(1) << (event))

/* The events up to VPMU_EVENT_STALLS_BACKEND. */
#define VPMU_BASIC_EVENTS (VPMU_EVENT_BIT(VPMU_EVENT_L1D_LOAD_MISSES) - 1)

/* The event's name in traces and in `events=`, or NULL if there is no such event. */
VPMU_API const char *vpmu_event_name(enum vpmu_event event);

enum vpmu_mode {
	VPMU_MODE_KERNEL,
	VPMU_MODE_USER,
};

enum vpmu_branch_kind {
	VPMU_BRANCH_JCC,
	VPMU_BRANCH_JMP,
	VPMU_BRANCH_IND_JMP,
	VPMU_BRANCH_CALL,
	VPMU_BRANCH_IND_CALL,
	VPMU_BRANCH_RET,
	VPMU_BRANCH_OTHER, /* far transfers, system calls, interrupts and their returns */
};

/* What a caller can tell of the guest's branches. Models offer branch records with no more. */
#define VPMU_BRANCHES_RECORDS	       (UINT64_C(1) << 0) /* addresses; the others need this */
#define VPMU_BRANCHES_PRIVILEGE_FILTER (UINT64_C(1) << 1)
#define VPMU_BRANCHES_KIND_FILTER      (UINT64_C(1) << 2)
#define VPMU_BRANCHES_CALL_STACK       (UINT64_C(1) << 3) /* no call or return is ever left out */
#define VPMU_BRANCHES_MISPREDICT       (UINT64_C(1) << 4)
#define VPMU_BRANCHES_TIMED	       (UINT64_C(1) << 5)
#define VPMU_BRANCHES_TYPE	       (UINT64_C(1) << 6)
#define VPMU_BRANCHES_ALL	       UINT64_C(0x7f)

/* A branch that the guest took. Addresses are linear. */
struct vpmu_branch {
	uint64_t from; /* the instruction; for an interrupt, where the guest will resume */
	uint64_t to;
	uint64_t cycles; /* since the previous branch fed, or since recording began */
	enum vpmu_branch_kind kind;
	enum vpmu_mode to_mode; /* the privilege at `to` */
	bool mispredicted;
	bool interrupt; /* the delivery of an exception or interrupt, of kind VPMU_BRANCH_OTHER */
};

/* Where a load or a store found its line. */
enum vpmu_data_source {
	VPMU_DATA_UNKNOWN,
	VPMU_DATA_L1,
	VPMU_DATA_FILL_BUFFER, /* the line was already on its way */
	VPMU_DATA_L2,
	VPMU_DATA_L3,
	VPMU_DATA_DRAM,
	VPMU_DATA_HITM, /* in another core's cache, modified */
};

/* An instruction that has just retired, for a precise sample. Addresses are linear. */
struct vpmu_retired {
	uint64_t address;
	uint64_t data_address; /* if it loaded or stored; the rest too describes that access */
	uint32_t latency;      /* in cycles */
	enum vpmu_data_source data_source;
	bool loaded, stored;
	bool locked;
	bool tlb_miss; /* it needed a page walk */
};

/* Sources */

struct vpmu_source;

enum vpmu_source_kind {
	VPMU_SOURCE_EXACT, /* the caller reports every event */
	VPMU_SOURCE_PERF,  /* the host's hardware events */
	VPMU_SOURCE_CLOCK, /* the thread's CPU time, as cycles and reference cycles only */
};

/* Whose work on the vCPU thread is counted. */
enum vpmu_scope {
	VPMU_SCOPE_GUEST, /* exclude_host */
	VPMU_SCOPE_HOST,  /* exclude_guest */
	VPMU_SCOPE_BOTH,
};

/*
 * clock: open the host's perf event only when a counter first starts. The first such event on a
 * host takes some 10 ms to open, which a guest that never counts is then spared.
 */
#define VPMU_SOURCE_FLAG_OPEN_LATE (UINT64_C(1) << 0)

/* Zero is the default of every field but size. */
struct vpmu_source_config {
	uint32_t size; /* sizeof(struct vpmu_source_config), so that the structure can grow */
	enum vpmu_source_kind kind;
	enum vpmu_scope scope; /* perf, clock */
	int32_t signal;	       /* perf, clock: asks the opening thread for a poll; 0 for none */
	uint64_t events;       /* exact: those that the caller will report; 0 for the basic ones */
	uint64_t clock_hz;     /* clock: cycles in a second of CPU time; 0 for 1 GHz */
	uint64_t branch_features;   /* any kind: VPMU_BRANCHES_ bits; 0 for no branch records,
				       but see vpmu_spec() */
	uint64_t flags;		    /* VPMU_SOURCE_FLAG_ bits */
	uint64_t reserved_counters; /* perf: host counters to leave for meters, which PMUs do not
				       offer */
};

/* The perf and clock sources measure the calling thread. Fails if the host lacks the kind. */
VPMU_API struct vpmu_source *vpmu_source_open(const struct vpmu_source_config *config,
					      struct vpmu_error *error);
VPMU_API void vpmu_source_close(struct vpmu_source *source);

/* The events that this source really measures. Models advertise no others. */
VPMU_API uint64_t vpmu_source_events(const struct vpmu_source *source);

/* The events that running counters use now, so that a caller pays only for those. */
VPMU_API uint64_t vpmu_source_selected(const struct vpmu_source *source);

/*
 * A load that takes more cycles than this is one of VPMU_EVENT_SLOW_LOADS. It is 30 unless the
 * guest has chosen, and can change wherever vpmu_source_selected() can. That event is also among
 * the selected ones while precise samples need the latency and source of an access.
 */
VPMU_API uint32_t vpmu_source_latency_threshold(const struct vpmu_source *source);

/* A few words on what is behind the source, such as "task-clock perf event". */
VPMU_API const char *vpmu_source_describe(const struct vpmu_source *source);

/*
 * Something that the user should be told, or NULL: the host took a counter away, the guest
 * loses samples, or it selected an event that the source cannot measure. Each kind of notice is
 * given once, but the first 16 such events get one each. Several may wait, so call it until NULL.
 * Cheap.
 */
VPMU_API const char *vpmu_source_notice(struct vpmu_source *source);

/*
 * The guest's privilege now; a source starts in kernel mode. It makes no system call. Exact events
 * are charged to this mode. So is the CPU time that the clock source finds at its next reading.
 */
VPMU_API void vpmu_source_set_mode(struct vpmu_source *source, enum vpmu_mode mode);

/*
 * Brackets the VMM's own work on the vCPU thread, such as emulating a device, for the clock
 * source, whose scope no hardware enforces. Free on other sources and while nothing counts.
 */
VPMU_API void vpmu_source_leave_guest(struct vpmu_source *source);
VPMU_API void vpmu_source_enter_guest(struct vpmu_source *source);

/*
 * Whether the VMM is single-stepping the guest. The cycles of that time are left out, since they
 * are mostly those of the exits. The perf source still counts other events.
 */
VPMU_API void vpmu_source_set_stepping(struct vpmu_source *source, bool stepping);

/* Reads the counters, to find overflows after the source's signal. A needless call does no harm. */
VPMU_API void vpmu_source_poll(struct vpmu_source *source);

/*
 * perf source: the VMM has emulated an instruction, so the hardware missed n events of the present
 * mode. Other sources ignore this. It makes no system call, unless a counter overflows.
 */
VPMU_API void vpmu_source_emulated(struct vpmu_source *source, enum vpmu_event event, uint64_t n);

/* Exact source: n events happen, one after another. */
VPMU_API void vpmu_source_count(struct vpmu_source *source, enum vpmu_event event, uint64_t n);

/*
 * Exact source: counts[e] events of each kind e below `kinds` have happened, all before any
 * overflow that they cause takes effect. For a caller that stops its guest where the budget says.
 */
VPMU_API void vpmu_source_count_batch(struct vpmu_source *source, const uint64_t *counts,
				      size_t kinds);

/*
 * Exact source: no counter overflows before this many more events of this kind, in the present
 * mode. At least 1; UINT64_MAX if no counter uses the event.
 */
VPMU_API uint64_t vpmu_source_budget(const struct vpmu_source *source, enum vpmu_event event);

/*
 * Whether any PMU records branches now. That can change wherever vpmu_interrupt() can, and with a
 * refill. Cheap.
 */
VPMU_API bool vpmu_source_records_branches(const struct vpmu_source *source);

/*
 * The guest took a branch, from the source's present mode. This does not change the mode and counts
 * no event. Feed a branch before the events of its instruction, whose overflow may stop recording.
 */
VPMU_API void vpmu_source_branch(struct vpmu_source *source, const struct vpmu_branch *branch);

/*
 * Of a run of taken branches in one mode, only this many at the end need be fed, if the first of
 * them gets the cycles of the others. SIZE_MAX if a filter or a call stack may keep any of them.
 */
VPMU_API size_t vpmu_source_branch_window(const struct vpmu_source *source);

/* The number left out must be a multiple of this. It is 1 unless the PMU has cpu=icelake. */
VPMU_API size_t vpmu_source_branch_step(const struct vpmu_source *source);

/* PMUs */

struct vpmu;

enum vpmu_access {
	VPMU_ACCESS_OK,
	VPMU_ACCESS_FAULT,   /* #GP, UNDEFINED or an illegal instruction; nothing has changed */
	VPMU_ACCESS_NOT_PMU, /* the register is outside vpmu_register_ranges() */
	VPMU_ACCESS_TRAP,    /* Arm: PMUSERENR traps this EL0 access to EL1; nothing has changed */
};

struct vpmu_register_range {
	uint32_t first;
	uint32_t count;
};

/* The name of the index-th model, or NULL past the last. */
VPMU_API const char *vpmu_model_name(size_t index);

/*
 * Makes a PMU in its reset state from "MODEL[,key=value...]". The source must outlive it, and
 * may feed several PMUs.
 */
VPMU_API struct vpmu *vpmu_create(const char *spec, struct vpmu_source *source,
				  struct vpmu_error *error);
VPMU_API void vpmu_destroy(struct vpmu *pmu);

/*
 * The PMU's specification with every key written out. It makes the same PMU, branch records
 * included, on an exact source whose `events` and `branch_features` are 0 or cover the PMU's.
 * If the PMU has more than the basic events, the source must name them.
 */
VPMU_API const char *vpmu_spec(const struct vpmu *pmu);

/* The model's name, and the events that it offers the guest. */
VPMU_API const char *vpmu_model(const struct vpmu *pmu);
VPMU_API uint64_t vpmu_events(const struct vpmu *pmu);

/* A power-on reset. */
VPMU_API void vpmu_reset(struct vpmu *pmu);

/* The registers to trap, those that only fault included. Returns how many ranges there are. */
VPMU_API size_t vpmu_register_ranges(const struct vpmu *pmu,
				     const struct vpmu_register_range **ranges);

VPMU_API enum vpmu_access vpmu_read(struct vpmu *pmu, uint32_t reg, uint64_t *value);
VPMU_API enum vpmu_access vpmu_write(struct vpmu *pmu, uint32_t reg, uint64_t value);

/* Finds a register by its architectural name, in any letter case. */
VPMU_API bool vpmu_register_number(const struct vpmu *pmu, const char *name, uint32_t *reg);

/* x86 RDPMC. CR4.PCE is the VMM's to check. */
VPMU_API enum vpmu_access vpmu_rdpmc(struct vpmu *pmu, uint32_t index, uint64_t *value);

/*
 * x86: sets and clears the PMU's bits in one CPUID leaf (eax, ebx, ecx, edx) and leaves the rest.
 * The vendor and the highest leaves are the VMM's to set, and so are the family and model unless
 * the specification has a `cpu=` key.
 */
VPMU_API void vpmu_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4]);

enum vpmu_svm {
	VPMU_SVM_OFF,	/* EFER.SVME is 0 */
	VPMU_SVM_HOST,	/* it is 1, outside a nested guest */
	VPMU_SVM_GUEST, /* between VMRUN and #VMEXIT */
};

/*
 * amd: where the vCPU is, for the HostOnly and GuestOnly selector bits. Report all earlier events
 * first. It is off after a reset, and is part of saved state. Other models ignore it.
 */
VPMU_API void vpmu_set_svm(struct vpmu *pmu, enum vpmu_svm svm);

/*
 * Arm: a register's number. For MRS and MSR it is bits 20 to 5 of the instruction. AArch32's views
 * have numbers of their own, for MRC and MCR and for MRRC and MCRR. EL0 is VPMU_MODE_USER.
 */
#define VPMU_ARM_SYSREG(op0, op1, crn, crm, op2) \
	((uint32_t)((op0) << 14 | (op1) << 11 | (crn) << 7 | (crm) << 3 | (op2)))
#define VPMU_ARM_CP15(opc1, crn, crm, opc2) (0x10000 | VPMU_ARM_SYSREG(0, opc1, crn, crm, opc2))
#define VPMU_ARM_CP15_64(opc1, crm)	    ((uint32_t)(0x20000 | (opc1) << 4 | (crm)))

/* The same from an instruction: A64 MRS or MSR; MRC or MCR on p15; MRRC or MCRR on p15. */
static inline uint32_t vpmu_arm_sysreg_of(uint32_t instruction)
{
	return instruction >> 5 & 0xffff;
}

static inline uint32_t vpmu_arm_cp15_of(uint32_t instruction)
{
	return VPMU_ARM_CP15(instruction >> 21 & 7, instruction >> 16 & 15, instruction & 15,
			     instruction >> 5 & 7);
}

static inline uint32_t vpmu_arm_cp15_64_of(uint32_t instruction)
{
	return VPMU_ARM_CP15_64(instruction >> 4 & 15, instruction & 15);
}

#define VPMU_ARM_ID_AA64DFR0_EL1 VPMU_ARM_SYSREG(3, 0, 0, 5, 0)
#define VPMU_ARM_ID_DFR0_EL1	 VPMU_ARM_SYSREG(3, 0, 0, 1, 2)
#define VPMU_ARM_ID_DFR0	 VPMU_ARM_CP15(0, 0, 1, 2)

/*
 * Arm: the value of ID register `reg` with the PMU's version put in, if it is one of those three.
 * A `pmu` of NULL puts in that there is none.
 */
VPMU_API uint64_t vpmu_arm_id(const struct vpmu *pmu, uint32_t reg, uint64_t value);

/*
 * RISC-V: a register's number is its CSR's, and U-mode is VPMU_MODE_USER. `time` is the VMM's. Of
 * sip the PMU has only LCOFIP: pass it the guest's writes, and merge in vpmu_interrupt().
 */
#define VPMU_SBI_EXTENSION 0x504d55
#define VPMU_SBI_ARGUMENTS 6

enum vpmu_sbi_function {
	VPMU_SBI_NUM_COUNTERS,
	VPMU_SBI_COUNTER_GET_INFO,
	VPMU_SBI_COUNTER_CONFIG_MATCHING,
	VPMU_SBI_COUNTER_START,
	VPMU_SBI_COUNTER_STOP,
	VPMU_SBI_COUNTER_FW_READ,
	VPMU_SBI_COUNTER_FW_READ_HI,
};

enum vpmu_sbi_error {
	VPMU_SBI_SUCCESS = 0,
	VPMU_SBI_ERR_NOT_SUPPORTED = -2,
	VPMU_SBI_ERR_INVALID_PARAM = -3,
	VPMU_SBI_ERR_ALREADY_STARTED = -7,
	VPMU_SBI_ERR_ALREADY_STOPPED = -8,
	VPMU_SBI_ERR_NO_SHMEM = -9,
};

struct vpmu_sbi_result {
	int64_t error;	/* for a0: an enum vpmu_sbi_error */
	uint64_t value; /* for a1; 0 after an error */
};

/* A call of the SBI PMU extension, from a6 and a0 to a5. Other models support no function. */
VPMU_API struct vpmu_sbi_result vpmu_sbi(struct vpmu *pmu, uint64_t function,
					 const uint64_t arguments[VPMU_SBI_ARGUMENTS]);

/*
 * One firmware event happened, in the source's present mode. The guest can count the SBI's codes
 * from 4 (ILLEGAL_INSN) to 13 (SFENCE_VMA_ASID_RECEIVED), so report all of those.
 */
VPMU_API void vpmu_sbi_event(struct vpmu *pmu, uint32_t code);

/* For the VMM's own check of `time`. That is no access. 0 on other models. */
VPMU_API uint32_t vpmu_scounteren(const struct vpmu *pmu);

/* x86: whether an interrupt was raised since the last call. Others: the line's level now. */
VPMU_API bool vpmu_interrupt(struct vpmu *pmu);

/*
 * Statistics since vpmu_create(), which no reset or restore changes: the events that the guest's
 * counters have taken in, summed over the counters; its register accesses; and its interrupts.
 */
VPMU_API uint64_t vpmu_total(const struct vpmu *pmu, enum vpmu_event event);
VPMU_API uint64_t vpmu_accesses(const struct vpmu *pmu);
VPMU_API uint64_t vpmu_interrupts_raised(const struct vpmu *pmu);

/* Shows each register that the guest's kernel could read, with its value. That is no access. */
typedef void vpmu_register_visitor(void *opaque, const char *name, uint32_t reg, uint64_t value);
VPMU_API void vpmu_list_registers(struct vpmu *pmu, vpmu_register_visitor *visit, void *opaque);

/* The VPMU_BRANCHES_ bits that the PMU offers its guest; 0 if it has no branch records. */
VPMU_API uint64_t vpmu_branches_features(const struct vpmu *pmu);

/*
 * A refill is for a VMM that sees branches only by stepping its guest. When vpmu_interrupt() is
 * true and vpmu_branches_wanted() too, hold the interrupt and begin a refill. Step the guest,
 * feeding vpmu_source_branch(), until the ring is full or the guest leaves the recorded modes. End
 * the refill, then deliver the interrupt.
 */

/* Did an interrupt find the ring recording, with no refill or acknowledgement since? */
VPMU_API bool vpmu_branches_wanted(const struct vpmu *pmu);

/* Empties the ring, and lets it record even if it is frozen. Call it again after a gap. */
VPMU_API void vpmu_branches_begin_refill(struct vpmu *pmu);

/* Does the guest's filter pass branches that end in this mode? */
VPMU_API bool vpmu_branches_records_mode(const struct vpmu *pmu, enum vpmu_mode mode);
VPMU_API bool vpmu_branches_full(const struct vpmu *pmu);

/* A refill changes no control or status register. A reset or a restore also ends it. */
VPMU_API void vpmu_branches_end_refill(struct vpmu *pmu);

/*
 * Precise samples are Intel's PEBS, which `intel` has with a `cpu=` key. Such a PMU needs a VMM
 * that stops right after the instruction that overflows a counter. After it has reported that one's
 * events, and before vpmu_interrupt(), it calls vpmu_store_precise() if vpmu_precise_due().
 */
struct vpmu_precise_sample {
	struct vpmu_retired instruction;
	uint64_t tsc;
	uint64_t rflags, rip; /* the registers are as the instruction left them */
	uint64_t gprs[16]; /* in the order of their encoding: RAX, RCX, RDX, RBX, RSP and so on */
	uint64_t xmm[16][2];
};

/*
 * The guest's memory, by linear address and with its kernel's rights. The guest chooses the
 * addresses, so a callback checks them, and returns false unless all of the bytes are in RAM. A
 * range may cross pages, but never wraps. Callbacks must not call the library.
 */
struct vpmu_memory {
	bool (*read)(void *opaque, uint64_t address, void *data, size_t size);
	bool (*write)(void *opaque, uint64_t address, const void *data, size_t size);
	void *opaque;
};

/* Cheap. */
VPMU_API bool vpmu_precise_due(const struct vpmu *pmu);

/* Does nothing unless a sample is due. A sample that cannot be stored gives a notice. */
VPMU_API void vpmu_store_precise(struct vpmu *pmu, const struct vpmu_precise_sample *sample,
				 const struct vpmu_memory *memory);

/*
 * Writes the PMU's state, live counts included, in a versioned format that every later release
 * reads. Returns the size that it needs, and writes nothing if that is more than `size`. So
 * vpmu_save(pmu, NULL, 0) only gives the size, which holds until the next vpmu_set_svm(), reset or
 * restore. Any call reads the counters, and so may find an overflow, as vpmu_source_poll() does.
 */
VPMU_API size_t vpmu_save(struct vpmu *pmu, void *buffer, size_t size);

/*
 * Takes state saved from a PMU of the same specification. On failure nothing has changed. If the
 * state is another PMU's, the message ends with a specification of that one for vpmu_create().
 */
VPMU_API bool vpmu_restore(struct vpmu *pmu, const void *buffer, size_t size,
			   struct vpmu_error *error);

/* Takes one line of a trace, with its newline. It must not call the library. */
typedef void vpmu_trace_writer(void *opaque, const char *line, size_t length);

/*
 * Resets the PMU, and from then on writes its traffic as a trace that `pmuvm replay` checks. One
 * PMU of a source can have a trace. vpmu_restore() and vpmu_destroy() stop it too.
 */
VPMU_API bool vpmu_trace_start(struct vpmu *pmu, vpmu_trace_writer *write, void *opaque,
			       struct vpmu_error *error);
VPMU_API void vpmu_trace_stop(struct vpmu *pmu);

/* Exclusion */

/* As perf_event_attr's bits of these names. */
#define VPMU_EXCLUDE_USER   (UINT32_C(1) << 0)
#define VPMU_EXCLUDE_KERNEL (UINT32_C(1) << 1)
#define VPMU_EXCLUDE_GUEST  (UINT32_C(1) << 2)
#define VPMU_EXCLUDE_HOST   (UINT32_C(1) << 3)
#define VPMU_EXCLUDE_HV	    (UINT32_C(1) << 4) /* these two mean nothing here */
#define VPMU_EXCLUDE_IDLE   (UINT32_C(1) << 5)

/* Where a sample was taken. */
struct vpmu_origin {
	enum vpmu_mode mode;
	bool in_guest;
};

/* Whether an event with these VPMU_EXCLUDE_ bits drops a sample from there. */
VPMU_API bool vpmu_excludes(uint32_t exclude, struct vpmu_origin origin);

/*
 * Meters
 *
 * A meter counts and samples a guest from outside. It may share a source with PMUs, and no guest
 * can see it. The exact and perf sources filter its counts, within their own scope. The clock
 * source cannot: give it VPMU_SCOPE_BOTH, and each sample charges the time before it to its origin.
 */

struct vpmu_meter;

#define VPMU_METER_MAX_EVENTS 32
#define VPMU_METER_BRANCHES   32

struct vpmu_meter_event {
	enum vpmu_event event;
	uint32_t exclude; /* VPMU_EXCLUDE_ bits */
	uint64_t period;  /* between samples; 0 only to count */
};

/*
 * Starts to count, or fails if the host's PMU has no room for the events. The source must outlive
 * the meter. Later calls name an event by its index.
 */
VPMU_API struct vpmu_meter *vpmu_meter_open(struct vpmu_source *source,
					    const struct vpmu_meter_event *events, size_t count,
					    struct vpmu_error *error);
VPMU_API void vpmu_meter_close(struct vpmu_meter *meter);

/* The event's exclusion as it was made, which is without VPMU_EXCLUDE_HV and VPMU_EXCLUDE_IDLE. */
VPMU_API uint32_t vpmu_meter_exclusion(const struct vpmu_meter *meter, size_t index);
VPMU_API uint64_t vpmu_meter_read(struct vpmu_meter *meter, size_t index);

/* Whether a sample is due. That can change wherever vpmu_interrupt() can. Cheap. */
VPMU_API bool vpmu_meter_due(const struct vpmu_meter *meter);

/*
 * Says where the vCPU is. Sets each event's weight to the events that a sample here stands for, or
 * to 0 if none is due or the event excludes it. Returns whether there is any sample.
 */
VPMU_API bool vpmu_meter_look(struct vpmu_meter *meter, struct vpmu_origin origin,
			      uint64_t *weights);

struct vpmu_meter_sample {
	size_t index;
	uint64_t weight;
	uint64_t address;
	struct vpmu_origin origin;
};

/*
 * perf source, after a poll and in place of vpmu_meter_look(): takes the next overflow as the
 * host's interrupt handler saw it. Only that can tell where in the host it came. False if none is
 * left.
 */
VPMU_API bool vpmu_meter_take_sample(struct vpmu_meter *meter, struct vpmu_meter_sample *sample);

/* Forgets the meter's branches, and keeps the latest from now on, but for excluded privileges. */
VPMU_API void vpmu_meter_record_branches(struct vpmu_meter *meter, uint32_t exclude);

/*
 * Gives up to VPMU_METER_BRANCHES, newest first, and returns how many. `from` is all ones if its
 * privilege is excluded, `cycles` stops at 65535, and `to_mode` and `interrupt` are not kept.
 */
VPMU_API size_t vpmu_meter_branches(struct vpmu_meter *meter, struct vpmu_branch *branches);

#ifdef __cplusplus
}
#endif

#endif
