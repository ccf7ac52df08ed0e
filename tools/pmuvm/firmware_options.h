/* SPDX-License-Identifier: MIT */
/* The options that say which firmware boots a guest, and what the guest is told about its machine.
 */
#ifndef TOOLS_PMUVM_FIRMWARE_OPTIONS_H
#define TOOLS_PMUVM_FIRMWARE_OPTIONS_H

#include "vmm/machine.h"
#include "vmm/snapshot.h"

struct firmware_options {
	char *name, *variables, *uuid;
	gboolean reboot;

	/* The command's to set. */
	struct smbios smbios;
	bool shares_variables; /* as in struct firmware_request */
};

void firmware_options_add(GOptionContext *context, struct firmware_options *options,
			  const char *const *refused);
void firmware_options_clear(struct firmware_options *options);

/* Fills in the SMBIOS and whether the guest reboots. The configuration borrows from the options. */
bool firmware_options_parse(const struct firmware_options *options, struct machine_config *config,
			    GError **error);

/* Opens the board's firmware, or the snapshot's if that is not NULL, which may have none. */
bool firmware_options_open(const struct firmware_options *options,
			   const struct machine_config *config,
			   const struct snapshot_reader *snapshot, struct firmware **firmware,
			   GError **error);

#endif
