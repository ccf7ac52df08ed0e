/* SPDX-License-Identifier: MIT */
/*
 * An engine runs guest code and traps its PMU accesses. The machine calls create, then reset, then
 * run on each of its threads, and last destroy, which also follows a create that failed.
 */
#ifndef VMM_ENGINE_H
#define VMM_ENGINE_H

#include "devices/state.h"
#include "vmm/memory.h"

struct board;
struct machine;
struct vcpu;

/* Where an engine that steps its guest puts the branches that it sees. */
struct branch_sink {
	struct vpmu_source *source;
	bool (*is_full)(const struct branch_sink *sink);
	void (*empty)(const struct branch_sink *sink); /* after a gap */
};

struct engine {
	const char *name;
	bool emulates;	  /* the CPU is one in software, which feeds the source its events */
	bool one_thread;  /* only the first vCPU's thread calls run, for all of them */
	bool has_irqchip; /* it provides the interrupt controllers, so the board adds none */
	int signal;	  /* what a host source sends to a vCPU's thread at an overflow */

	/* Every vCPU has its PMU by now. */
	bool (*create)(struct machine *machine, GError **error);
	/* Puts the vCPUs at the entry point that the board has loaded. */
	bool (*reset)(struct machine *machine, GError **error);
	/* Saves or loads the vCPUs, and whatever of the board the engine holds, as a section. */
	void (*transfer)(struct machine *machine, struct state_stream *stream);
	/* Runs the guest until machine_should_run() is false. */
	void (*run)(struct vcpu *vcpu);
	/* From any thread: makes run check machine_should_run() soon. */
	void (*kick)(struct vcpu *vcpu);
	/* Drives an input of the interrupt controller, with the device lock held. */
	void (*set_irq)(struct machine *machine, uint32_t number, bool level);
	/* A device has written to RAM, with the device lock held. NULL if the engine need not know.
	 */
	void (*dma_written)(struct machine *machine, uint64_t address, uint64_t size);
	/* A ROM has been mapped or unmapped, perhaps by the running vCPU's access to it. */
	bool (*rom_remapped)(struct machine *machine, enum guest_rom rom, GError **error);
	/*
	 * For the dirty log, while the vCPUs are paused. After the second, all that they have
	 * written is marked, and whatever they write next will be marked again.
	 */
	bool (*track_writes)(struct machine *machine, bool on, GError **error);
	bool (*collect_writes)(struct machine *machine, GError **error);
	/* As in struct ioeventfds. NULL if disks and shares must do their I/O on the vCPU. */
	bool (*assign_ioeventfd)(struct machine *machine, uint64_t address, int eventfd,
				 bool assigned);
	/* The guest's, in nanoseconds since 1970. */
	uint64_t (*date)(const struct machine *machine);
	/* For the board's interrupt controllers: who is accessing one, and when, in nanoseconds. */
	uint32_t (*running_vcpu)(const struct machine *machine);
	uint64_t (*now)(const struct machine *machine);
	/* As in struct timebase. NULL if the guest's time is the host's. */
	void (*clock_polled)(struct machine *machine);
	const struct view_ops *(*view_ops)(const struct board *board);
	void (*destroy)(struct machine *machine);
};

#endif
