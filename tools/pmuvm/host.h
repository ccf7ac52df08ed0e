/* SPDX-License-Identifier: MIT */
/* What this host can give a guest, and the choice of engine and source that follows from it. */
#ifndef TOOLS_PMUVM_HOST_H
#define TOOLS_PMUVM_HOST_H

#include "arch/x86/level.h"
#include "vmm/kvm/abilities.h"
#include "vmm/machine.h"

enum engine_choice {
	ENGINE_AUTO,
	ENGINE_KVM,
	ENGINE_SOFT
};
enum source_choice {
	SOURCE_AUTO,
	SOURCE_PERF,
	SOURCE_CLOCK,
	SOURCE_EXACT
};

/* NULL-terminated, in the order of their enums. */
extern const char *const engine_choice_names[];
extern const char *const source_choice_names[];
extern const char *const rdpmc_method_names[];

struct host_options {
	enum engine_choice engine;
	enum source_choice source;
	enum rdpmc_method rdpmc;
	bool has_level; /* or else the default serves */
	enum x86_level level;
	bool runs_host_tools; /* which the guest's CPU must be known to */
	bool expects_soft;    /* so falling back to that engine needs no remark */
	bool restoring;	      /* so the guest has long since seen its CPU */
};

struct source_report {
	uint64_t events;				      /* 0 if the source cannot be had */
	char text[sizeof(((struct vpmu_error *)0)->message)]; /* what is behind it, or why not */
};

struct source_report host_try_source(enum vpmu_source_kind kind);

/* The model that --pmu host stands for. */
const char *host_pmu_model(GError **error);

/* With the default CPU. Fails if this build or host has no core for the board. */
bool host_use_soft_engine(struct machine_config *config, GError **error);

/* Fills in the engine and the source of a configuration that has its board and PMU. */
bool host_choose(const struct host_options *requested, struct machine_config *config, char **remark,
		 GError **error);

#endif
