/* SPDX-License-Identifier: MIT */
/*
 * One virtual machine. The main thread calls machine_new(), machine_boot() or snapshot_load(),
 * machine_run() and machine_free(), in that order. Each vCPU has a thread, unless the engine wants
 * one for all.
 */
#ifndef VMM_MACHINE_H
#define VMM_MACHINE_H

#include <pthread.h>
#include <stdatomic.h>

#include "devices/bus.h"
#include "devices/platform/rtc.h"
#include "devices/timebase.h"
#include "vmm/board.h"
#include "vmm/boot/smbios.h"
#include "vmm/engine.h"
#include "vpmu/vpmu.h"

#define SOFT_MAX_THREADS 8

struct machine_config {
	const struct board *board;
	struct board_options board_options;
	const struct engine *engine;
	uint64_t memory_size;
	uint32_t cpus;
	const char *pmu; /* NULL for none */
	/* It gives way to a saved PMU whose specification begins so. NULL if the user chose it all.
	 */
	const char *replaceable_pmu;
	bool profiled; /* it needs a source even with no PMU */
	struct vpmu_source_config source;
	bool repeatable;	/* the guest gets neither the host's entropy nor its time */
	bool models_timing;	/* the soft engine's cycles come from its timing model */
	bool timing_was_chosen; /* by the user, and so not by a snapshot */
	uint32_t skid;		/* the soft engine delays each PMI by up to this many cycles */
	uint32_t threads; /* the most that the soft engine may use; 0 for one on each host CPU */
	GPtrArray *attachments; /* of struct attachment: the devices that the user asked for; or
				   NULL */
	const struct firmware *firmware; /* NULL if a kernel is booted directly */
	struct smbios smbios;
	int console_in; /* descriptors; -1 for none */
	int console_out;

	/* For a machine that a monitor rules. */
	bool starts_paused;
	bool disks_start_released; /* until attachments_acquire_disks() */
	bool reboots;		   /* the guest's reset boots it again, and does not stop it */
	bool outlives_guest;	   /* the guest's power-off only pauses it */
};

enum stop_reason {
	STOP_POWER_OFF, /* the status is the guest's */
	STOP_RESET,
	STOP_TIMEOUT,
	STOP_SIGNAL, /* the status is the signal */
	STOP_QUIT,
	STOP_ERROR,
};

struct machine_stop {
	enum stop_reason reason;
	int status;
};

enum run_state {
	RUN_STATE_PAUSED,
	RUN_STATE_RUNNING,
	RUN_STATE_STOPPED,
};

struct vcpu {
	struct machine *machine;
	uint32_t index;
	pthread_t thread;
	GCond wanted; /* wakes this vCPU's thread alone; with the state lock */
	struct vpmu_source *source;
	struct vpmu *pmu; /* NULL with --pmu off, as the source is unless a profile needs it */
	struct vcpu_profile *profile; /* or NULL */
	void *engine_data;
};

struct vcpu_work {
	struct vcpu *vcpu; /* NULL once it is done */
	void (*work)(struct vcpu *vcpu, void *opaque);
	void *opaque;
};

/* Told on the main thread when the machine stops, or goes on after the guest's power-off or reset.
 */
struct machine_observer {
	void (*stopped)(void *opaque, enum stop_reason reason);
	void *opaque;
};

struct machine {
	struct machine_config config;
	struct guest_memory memory;
	struct vcpu *vcpus;
	void *engine_data;
	void *board_data;

	/* The main thread's. */
	const struct boot_files
		*boot_files; /* set before the first boot, if there may be another */
	struct machine_observer observer;
	bool powered_off;
	bool awaits_snapshot;

	GMutex device_lock;
	bool devices_running;
	struct device *power_button; /* or NULL */
	GPtrArray *devices;
	struct bus ports;
	struct bus mmio;
	struct console *console;

	GMutex state_lock;     /* guards what follows; taken after the device lock */
	GCond threads_changed; /* wakes the main thread */
	_Atomic enum run_state state;
	uint32_t threads;
	uint32_t parked_threads;
	struct vcpu_work job;
	bool ending;
	atomic_bool awaits_reader; /* the guest has ended, and its last output is yet to be read */
	atomic_bool guest_has_asked; /* for what `stop` says, and the main loop has yet to answer */
	struct machine_stop stop;
	GError *error;
	GHashTable *notices_given;
};

struct machine *machine_new(const struct machine_config *config, GError **error);
bool machine_boot(struct machine *machine, const struct boot_files *files, GError **error);

/* Runs the guest and GLib's main loop until the machine stops, or for `timeout_ms` if not 0. */
bool machine_run(struct machine *machine, uint32_t timeout_ms, struct machine_stop *stop,
		 GError **error);
void machine_free(struct machine *machine);

/* From the main loop. When a pause returns, nothing runs; it says whether anything did. */
bool machine_pause(struct machine *machine);
/* The same for the vCPUs alone, so it does not wait for a slow disk. */
bool machine_pause_vcpus(struct machine *machine);
void machine_resume(struct machine *machine);

/* While paused: does the work for each vCPU in turn, on that vCPU's thread. */
void machine_on_vcpus(struct machine *machine, void (*work)(struct vcpu *vcpu, void *opaque),
		      void *opaque);
/* While paused: saves or loads all but RAM, which must be loaded first. */
void machine_transfer(struct machine *machine, struct state_stream *stream);
/* The part of that which is the engine's and the PMUs'. Only the vCPUs need be paused. */
void machine_transfer_vcpus(struct machine *machine, struct state_stream *stream);
/* False if the board has none. */
bool machine_press_power_button(struct machine *machine);

/* From any thread. The first reason stands. */
void machine_stop(struct machine *machine, enum stop_reason reason, int status);

/* Stops the machine with an error for machine_run() to return, and takes the error. */
void machine_fail(struct machine *machine, GError *error);
/* The guest faulted while it could not take a fault, which resets a real machine. */
void machine_triple_fault(struct machine *machine);

static inline bool machine_should_run(const struct machine *machine)
{
	return machine->state == RUN_STATE_RUNNING;
}

/* Tells the user, once however often the guest gives cause. */
void machine_notice(struct machine *machine, const char *text);

/* Before saved state is loaded: makes the PMUs those that it needs, as far as the user allows. */
void machine_adopt_pmu(struct machine *machine, const char *spec);

void vcpu_pass_notice_on(struct vcpu *vcpu, struct vpmu_source *source);

/* Whether the vCPU's PMU has an interrupt for it, as vpmu_interrupt() says. Passes notices on. */
bool vcpu_pmu_interrupt(struct vcpu *vcpu);

/* For boards. The machine owns the device, and resets it at boot. */
void machine_add_device(struct machine *machine, struct bus *bus, uint64_t base, uint64_t size,
			struct device *device);
struct irq_line machine_irq_line(struct machine *machine, uint32_t number);
/* Whose access a device is serving. Only for an engine that has no irqchip. */
uint32_t machine_running_vcpu(const struct machine *machine);
struct calendar machine_calendar(struct machine *machine);
struct timebase machine_timebase(struct machine *machine);
struct dma machine_dma(struct machine *machine);
struct ioeventfds machine_ioeventfds(struct machine *machine); /* if the engine has them */
struct power_switch machine_power_switch(struct machine *machine);

/* For engines: a guest's access to one of the machine's buses. */
uint64_t machine_bus_read(struct machine *machine, const struct bus *bus, uint64_t address,
			  uint32_t size);
void machine_bus_write(struct machine *machine, const struct bus *bus, uint64_t address,
		       uint32_t size, uint64_t value);

#endif
