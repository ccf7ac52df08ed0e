/* SPDX-License-Identifier: MIT */
/*
 * The x86-64 core: a translator from the guest's instructions to the same ones on the host.
 *
 * Blocks of translated code do only what is common and cannot go wrong: each access is checked in a
 * software TLB, and anything else leaves the block before its instruction has had any effect. The
 * stepper of arch/x86/soft then runs that one instruction with all of the architecture's rules.
 */
#ifndef ARCH_X86_JIT_JIT_H
#define ARCH_X86_JIT_JIT_H

#include "arch/x86/jit/core.h"
#include "arch/x86/jit/emit.h"
#include "arch/x86/jit/frame.h"
#include "arch/x86/jit/timing.h"

/* A block starts only with this much budget, so that its flags can be made true before it ends. */
#define BLOCK_MARGIN (2 * MAX_BLOCK_OPS)

#define TLB_ENTRIES  65536
#define ROOT_ENTRIES 512
#define JUMP_ENTRIES 65536
#define JUMP_PROBES  2
#define PAGE_BUCKETS 4096

#define MAX_CODE_PAGES (1 << 18)
#define MAX_SITES      (1 << 22)
#define MAX_BUDGET     ((1 << BUDGET_SHIFT) - 1)
/* Of instructions between two readings of the logs. */
#define MAX_LOGGED_BUDGET 16000

/* What a block assumes. Its lowest bits are an enum x86_privilege. */
#define MODE_PRIVILEGE	    3U
#define MODE_UNIT_SHIFT	    2 /* 0 for none; or from UNIT_SSE on, the last that may be used */
#define MODE_32_BIT	    (1U << 4)
#define MODE_LOGS_BRANCHES  (1U << 5)
#define MODE_LOGS_ACCESSES  (1U << 6)
#define MODE_KEEPS_FLAGS    (1U << 7)
#define MODE_TIMED	    (1U << 8)
#define MODE_TRACES_CALLS   (1U << 9)  /* it logs the branches that may leave a function */
#define MODE_UNDOABLE	    (1U << 10) /* the timing model may find that it ran too far */
#define MODES		    2048
#define MODE_HAS_BRANCH_LOG (MODE_LOGS_BRANCHES | MODE_TRACES_CALLS)
/* When more modes than this have been used, all code is dropped. */
#define MAX_JUMP_TABLES 32

/* The tags are a page's address. An empty one is that of a page in another slot. */
struct tlb_entry {
	uint64_t read_tag, write_tag;
	uint8_t *host;
	uint32_t listed; /* a bit for each list of filled entries that has it */
	uint32_t physical_page;
};

enum lifetime {
	UNTIL_CR3_WRITE,
	GLOBAL,
	LIFETIMES
};

/* The blocks of a page of RAM in one mode. They run at whichever address it is mapped at now. */
struct code_page {
	uint64_t address;     /* not canonical while it is not mapped */
	struct ram_code *ram; /* NULL once its blocks are dropped */
	struct code_page *next_mode, *next_in_bucket;
	uint16_t mode;
	uint8_t listed;
};

struct ram_code {
	const uint8_t *host;
	struct code_page *pages;
	uint32_t data_writes;
	uint64_t version;			   /* less its data writes */
	uint64_t translated[GUEST_PAGE_SIZE / 64]; /* a bit for each byte */
};

struct ram_page {
	struct ram_code *code;
	uint16_t writers[2]; /* the only TLB slots that may let it be written */
};

enum site_kind {
	SITE_ACCESS,	    /* a check missed the TLB */
	SITE_SHARED_ACCESS, /* the same, of one check for several accesses */
	SITE_STEP,	    /* the stepper must run this instruction */
	SITE_STRADDLE, /* an instruction ends in the page `operand`, which is not mapped after its
			  own */
	SITE_STOP,     /* the budget is nearly spent */
	SITE_LINK,     /* a jump within the page has no target yet */
	SITE_FAR_LINK, /* a direct jump to another page has none, or a wrong one */
	SITE_FAR_JCC,  /* a conditional one, until it is first taken */
	SITE_BRANCH,   /* in the log, or a jump that the table lacks */
};

/* A place where a block can be left, with what it takes to find the guest's state there. */
struct site {
	uint32_t code; /* offsets in the buffer: where it is, or is tried again, */
	uint32_t jump; /* and the displacement of the jump that leaves */
	uint32_t page : 23;
	uint32_t record_words : 9; /* the size of the record that its block has begun, or 0 */
	int32_t operand; /* an access's size; where a branch goes in the page, or what it adds to
			    RSP */
	uint16_t offset; /* of the guest's instruction */
	uint16_t dead_flags; /* those that may not be true */
	uint8_t kind;
	uint8_t uncounted;	     /* instructions before it that the budget has yet to lose */
	uint8_t size : 4;	     /* of a branch */
	uint8_t branch : 4;	     /* an enum vpmu_branch_kind */
	uint8_t logged_accesses : 2; /* of its instruction so far */
	bool writes : 1, has_saved_flags : 1, has_changed_flags : 1;
	bool writes_first : 1; /* only then may a shared check mark its page dirty */
};

/* The upper byte of a site's number: whether a logged branch was taken, or a jump has probed twice.
 */
#define SITE_MARK (1U << 24)
/* In the log, for any branch but a JCC. */
#define SITE_UNCONDITIONAL (1U << 23)

struct branch_entry {
	uint32_t site;
	union {
		uint32_t budget;
		/* Of a JCC, in place of the count of branches, unless calls are traced. */
		uint16_t end_in_page;
	};
};

/* Entries are kept small, since the log passes through the host's first-level cache. */
struct branch_log {
	struct branch_entry entries[MAX_LOGGED_BUDGET];
	uint64_t targets[MAX_LOGGED_BUDGET]; /* of the indirect ones */
};

struct access_entry {
	const uint8_t *host;
	uint32_t loads : 1, stores : 1;
};

/* Translated code names all of this by absolute address, so it lies in the lowest 2 GiB. */
struct low_memory {
	struct tlb_entry tlbs[X86_PRIVILEGES][TLB_ENTRIES];
	const uint8_t *jumps[MAX_JUMP_TABLES][JUMP_PROBES][JUMP_ENTRIES];
	struct jit_frame frame;
	struct code_page pages[MAX_CODE_PAGES];
	struct timed_block timed_blocks[MAX_TIMED_BLOCKS];
};

/* The code that every block of a mode shares. */
struct mode_code {
	uint8_t *dispatch, *mismatch; /* NULL until the mode is first used */
	uint32_t table;
};

/* Where a jump leaves the guest's arithmetic flags, or a block expects them. */
enum flags_place {
	FLAGS_IN_HOST = 1,
	FLAGS_IN_FRAME = 2,
	FLAGS_ANYWHERE = FLAGS_IN_HOST | FLAGS_IN_FRAME, /* in both; or a block needs none */
};

static inline enum flags_place flags_place_of(bool are_saved, bool are_changed)
{
	return (are_saved ? FLAGS_IN_FRAME : 0) | (are_changed ? 0 : FLAGS_IN_HOST);
}

struct block_entry {
	uint8_t *code;
	enum flags_place flags;
};

struct stepped_op {
	uint8_t bytes[X86_MAX_INSTRUCTION_SIZE], width;
	const uint8_t *code; /* of a KIND_COPY that has run */
	struct x86_op op;
	struct timing_op timing; /* with no uops until it is asked for */
};

#define STEPPED_OPS 8192

#define HEAD_SLOT_BITS 13
/* An instruction's bytes are read 8 at a time. */
#define DECODED_BYTES (X86_MAX_INSTRUCTION_SIZE + sizeof(uint64_t))

struct decoded_heads {
	uint64_t keys[1 << HEAD_SLOT_BITS];
	struct x86_op ops[1 << HEAD_SLOT_BITS];
};

struct jit {
	struct soft soft;
	enum x86_level level;
	struct low_memory *low;
	struct ram_page *ram;

	/* tlb.c */
	GArray *filled[LIFETIMES]; /* of uint32_t, each an index into all TLBs together */
	uint64_t large_regions[1024];
	uint64_t global_roots[ROOT_ENTRIES]; /* the PML4 entries that led to global pages, or 0 */
	bool has_mixed_globals;		     /* some were found in another way */
	uint64_t fetch_tag;
	const uint8_t *fetch_host;

	/* pages.c */
	uint32_t page_count;
	uint64_t unmapped_address;
	uint64_t last_version;
	GPtrArray *mapped[LIFETIMES];
	struct code_page *buckets[PAGE_BUCKETS];

	/* cache.c. The buffer is mapped twice, and all pointers into it are to the writable one. */
	uint8_t *buffer;
	const uint8_t *executable;
	struct emitter hot, cold;
	uint8_t *exit;
	struct site *sites;
	uint32_t site_count, table_count;
	size_t window_end; /* the footprint at which the writable mapping next drops its pages */
	size_t memory_budget;
	GHashTable *entries; /* the ways into blocks */
	struct mode_code modes[MODES];
	struct stepped_op *stepped;

	/* traps.c */
	int trap; /* the vector of the host's exception that ended the code, or -1 */
	uint32_t trap_code;
	void *signal_stack;

	struct decoded_heads heads;
	struct jit_timing timing;

	/* run.c */
	bool is_exact; /* the budget must be used up to its last instruction */
	uint32_t junk_flags;
	bool kernel_uses_fpu;
	struct branch_log *branch_log;
	struct access_entry *access_log;
};

static inline struct jit *jit_of(const struct soft *soft)
{
	return (struct jit *)soft;
}

static inline uint32_t tlb_index(uint64_t address)
{
	return address >> GUEST_PAGE_SHIFT & (TLB_ENTRIES - 1);
}

static inline struct ram_page *ram_page_of(const struct jit *jit, const uint8_t *host)
{
	return &jit->ram[guest_memory_place(&jit->soft.machine->memory, host) >> GUEST_PAGE_SHIFT];
}

static inline const void *executable_of(const struct jit *jit, const uint8_t *code)
{
	return jit->executable + (code - jit->buffer);
}

static inline enum x86_unit unit_of_mode(uint32_t mode)
{
	const uint32_t level = mode >> MODE_UNIT_SHIFT & 3;

	return level ? UNIT_SSE + level - 1 : UNIT_NONE;
}

/* tlb.c */
void jit_tlb_init(struct jit *jit);
/* Notes a large page, so that INVLPG finds all of its pieces, and how a global one was found. */
void jit_tlb_note_page(const struct x86_cpu *cpu, uint64_t address, const struct x86_page *page);
void jit_tlb_hand_over(struct soft *soft, struct soft_cpu *next);
/* Enters a page for a block's access. False if the walk would fault. */
bool jit_tlb_fill(struct x86_cpu *cpu, uint64_t address, enum soft_access access,
		  enum x86_privilege privilege);
/* Takes back the right to write to this page of RAM. */
void jit_tlb_protect(struct jit *jit, const uint8_t *host);
void jit_tlb_protect_all(struct soft *soft);

/* pages.c */
void jit_pages_init(struct jit *jit);
/* Maps the page of code at RIP. NULL if it cannot have blocks, and so is for the stepper. */
struct code_page *jit_map_code(struct x86_cpu *cpu, uint32_t mode);
/* The same for the page after one that is mapped. */
struct code_page *jit_map_next_code(struct jit *jit, const struct code_page *page);
void jit_drop_code(struct jit *jit, struct ram_code *code);
void jit_unmap_code(struct jit *jit, enum lifetime lifetime);
void jit_unmap_code_at(struct jit *jit, uint64_t address);
void jit_note_translated(struct code_page *page, uint32_t start, uint32_t end);
void jit_ram_written(struct soft *soft, uint64_t address, uint64_t size);
uint64_t jit_code_version(const struct soft *soft, uint64_t physical);
void jit_drop_pages(struct jit *jit);

/* cache.c */
bool jit_cache_create(struct jit *jit, GError **error);
void jit_cache_destroy(struct jit *jit);
void jit_cache_flush(struct jit *jit);
/* For one more block, page and mode. */
bool jit_cache_has_room(const struct jit *jit);
/* Drops all code unless it has. Says whether it did. */
bool jit_cache_make_room(struct jit *jit);
bool jit_cache_holds(const struct jit *jit, uintptr_t host_pc);
/* Before a block is written. */
void jit_cache_grow(struct jit *jit);
/* The last site at or before this offset in the buffer. */
const struct site *jit_site_before(const struct jit *jit, uint32_t code);

/* entries.c. Each translates the block that it needs, unless it says otherwise. */
const struct mode_code *jit_mode_code(struct jit *jit, uint32_t mode);
/* Where a jump within the page enters this block. */
uint8_t *jit_block_at(struct jit *jit, struct code_page *page, uint32_t offset,
		      enum flags_place flags);
/* The same if there is such a place, or else NULL. */
uint8_t *jit_known_block(const struct jit *jit, const struct code_page *page, uint32_t offset,
			 enum flags_place flags);
/* One in which each access has a check of its own. It expects the flags in the frame. */
uint8_t *jit_unshared_block_at(struct jit *jit, struct code_page *page, uint32_t offset);
/* Makes the jump tables lead to this block from the address that it has now. */
void jit_publish_block(struct jit *jit, struct code_page *page, uint32_t offset);
/* Jumps to the guest's address in REG_ADDRESS, with the flags in the frame. */
void jit_emit_table_jump(const struct jit *jit, struct emitter *out, uint32_t mode, uint32_t probe);
/* At jit->hot: the site's jump to another page. It is taken only while that lies where it must. */
void jit_emit_far_link(struct jit *jit, struct site *site, const uint8_t *exit);
/* Makes it lead to this page, and returns the block. */
uint8_t *jit_link_far(struct jit *jit, struct site *site, struct code_page *page);

/* sites.c. Both change REG_SCRATCH. */
void emit_save_flags(struct emitter *out, const struct jit_frame *frame);
void emit_restore_flags(struct emitter *out, const struct jit_frame *frame);

/* decoded.c: as x86_decode_op(). There must be DECODED_BYTES to read, whatever the size. */
bool jit_decode(struct decoded_heads *heads, const uint8_t *code, size_t size,
		enum x86_code_width width, enum x86_level level, struct x86_op *op);

/* translate.c */
/*
 * Writes a block at jit->hot. If that expects the flags in the frame and they come in the host's,
 * code that saves them goes first. If they come in the frame, nothing does.
 */
struct block_entry jit_translate(struct jit *jit, struct code_page *page, uint32_t offset,
				 enum flags_place flags, bool shares_checks);
/* Makes a shared check that has failed go on in a block without any. Returns where to resume. */
uint8_t *jit_unshare(struct jit *jit, const struct site *site);

/* copy.c */
bool jit_is_spilled(int reg);
struct host_operand jit_gpr(const struct jit_frame *frame, int reg);
/* Whether jit_emit_copy() leaves REG_ADDRESS as it was. */
bool jit_copy_keeps_address(const struct x86_op *op);
/* A KIND_COPY, whose memory operand is at REG_ADDRESS plus the displacement. */
void jit_emit_copy(struct emitter *out, const struct jit_frame *frame, const struct x86_op *op,
		   int32_t displacement);

/* traps.c */
/* On the vCPU's thread, before it runs any translated code. */
void jit_catch_traps(struct jit *jit);

/* branch_log.c: empties it. `held_back` is the engine's budget beyond that of the blocks. */
void jit_read_branch_log(struct jit *jit, uint32_t mode, int32_t held_back);

/* blocks.c */
/* Runs code with the vCPU's registers. It uses the vector state only if `with_fpu`. */
void jit_run_code(struct x86_cpu *cpu, const uint8_t *code, bool with_fpu);
/* Runs blocks from RIP on, and counts them. Returns whether the stepper must run what comes next.
 */
bool jit_run_blocks(struct x86_cpu *cpu, uint32_t mode);

/* run.c */
void jit_run(struct soft *soft);

#endif
