/* SPDX-License-Identifier: MIT */
/* pmuvm fuzz --target */
#ifndef TOOLS_PMUVM_FUZZ_TARGET_CAMPAIGN_H
#define TOOLS_PMUVM_FUZZ_TARGET_CAMPAIGN_H

#include "tools/pmuvm/fuzz/command.h"
#include "vmm/error.h"

struct target_options {
	const char *command;
	char **known_files; /* or NULL */
	double timeout;
	bool json;
};

/* The options' `output` is a folder. If a signal stops the run, it then ends this process. */
bool fuzz_target(const struct fuzz_options *options, const struct target_options *target,
		 bool *found_new, GError **error);

#endif
