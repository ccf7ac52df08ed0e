/* SPDX-License-Identifier: MIT */
/* The options that attach devices, as the user typed them. */
#ifndef TOOLS_PMUVM_DEVICE_OPTIONS_H
#define TOOLS_PMUVM_DEVICE_OPTIONS_H

#include "vmm/attach.h"

struct device_options {
	char **disks, **cdroms, **shares, **nets;
	gboolean rng, balloon;
	bool discards_only_if_asked; /* the command's choice, not the user's */
	GPtrArray *attachments;	     /* empty until they are parsed */
};

void device_options_add(GOptionContext *context, struct device_options *options,
			const char *const *refused);
void device_options_clear(struct device_options *options);

/* Adds to the options' attachments: disks, CDs, shares, networks, rng, balloon. Opens nothing. */
bool device_options_parse(const struct device_options *options, GError **error);

#endif
