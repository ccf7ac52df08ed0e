/* SPDX-License-Identifier: MIT */
/* What only an x86 machine is configured with. It lies in the machine_config's board_options. */
#ifndef ARCH_X86_OPTIONS_H
#define ARCH_X86_OPTIONS_H

#include "arch/x86/level.h"
#include "vmm/kvm/abilities.h"
#include "vmm/machine.h"

/* How --pmu names KVM's own PMU. */
#define KVM_PMU_NAME "kvm"

struct __attribute__((may_alias)) x86_options {
	enum rdpmc_method rdpmc; /* the host's choice, so no snapshot holds it */
	bool kvm_pmu;		 /* the guest has KVM's in-kernel PMU, and config.pmu is NULL */
	uint8_t level;		 /* the soft engine's, an enum x86_level */
	bool level_was_chosen;	 /* by the user, so a guest that comes must have it; not saved */
	bool nested;		 /* the guest may be a hypervisor */
};

/* Gives the defaults for another board's configuration. */
const struct x86_options *x86_options(const struct machine_config *config);
/* Only for the x86 board's. */
struct x86_options *x86_edit_options(struct machine_config *config);

/* The section in a snapshot's first part. */
void x86_options_transfer(struct x86_options *options, struct state_stream *stream);

/* For struct board. */
void x86_transfer_machine_options(struct machine *machine, struct state_stream *stream);
bool x86_has_kvm_pmu(const struct machine *machine);

#endif
