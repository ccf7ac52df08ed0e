/* SPDX-License-Identifier: MIT */
/* The options that describe a VM, as the user typed them, and the machine that they add up to. */
#ifndef TOOLS_PMUVM_RUN_OPTIONS_H
#define TOOLS_PMUVM_RUN_OPTIONS_H

#include "tools/pmuvm/device_options.h"
#include "tools/pmuvm/firmware_options.h"
#include "tools/pmuvm/host.h"
#include "vmm/monitor/monitor.h"
#include "vmm/ram_image.h"
#include "vmm/snapshot.h"

struct run_options {
	char *kernel, *initrd, *append;
	char *memory, *cpus, *cpu, *arch;
	char *engine, *pmu, *source, *rdpmc;
	gboolean nested;
	char *skid, *repeatable, *timing, *threads;
	char *trace;
	char *timeout, *sandbox;
	char *qmp, *snapshot_dir, *restore, *incoming;
	struct firmware_options firmware;
	struct device_options devices;

	/* The command's to set. */
	bool profiled, expects_soft, runs_host_tools;
	bool defers_kernel;	    /* the plan goes without it, and `arch` names its board */
	const char *const *refused; /* names that its --help leaves out, or NULL */
};

void run_options_add(GOptionContext *context, struct run_options *options);
void run_options_clear(struct run_options *options);

/* An option that was given and that only the soft engine has, or NULL. */
const char *run_options_soft_only(const struct run_options *options);

/* Takes this engine, unless the user or a snapshot has chosen one or a source. */
void run_options_prefer(struct run_options *options, enum engine_choice engine);

/* The board of this name, or with no name the one that the kernel is for; with neither, x86-64. */
const struct board *find_board(const char *arch, const struct image *kernel, GError **error);

/* The board, memory, vCPUs and PMU, without asking the host. Given --arch, it needs no kernel. */
bool run_options_parse_machine(const struct run_options *options, const struct image *kernel,
			       struct machine_config *config, struct host_options *requested,
			       GError **error);

struct run_plan {
	struct machine_config config;
	struct boot_files files;
	struct firmware *firmware; /* what config.firmware points to */
	uint32_t timeout_ms;
	char *remark;	 /* why the host gives less than it might, or NULL */
	char *saved_pmu; /* what config.pmu points to, if it came from a snapshot */
	struct snapshot_reader *snapshot; /* to resume, or NULL */
	const struct ram_image *ram;	  /* that snapshot's, if it has none of its own */
	bool awaits_snapshot;		  /* the monitor will be given one */
	const char *incoming_uri; /* where that comes from, if the monitor is not to be told */
	bool sandbox;
	bool has_monitor;
	const char *trace_path;	     /* or NULL */
	const char *qmp_path;	     /* where the monitor listens, or NULL */
	const char *snapshot_folder; /* where it may write, or NULL */
};

/* Checks the options, reads the files and asks the host. The plan borrows from the options. */
bool run_plan_make(const struct run_options *options, struct run_plan *plan, GError **error);
void run_plan_drop_files(struct run_plan *plan);
/* Also after run_plan_make() has failed. */
void run_plan_clear(struct run_plan *plan);

#endif
