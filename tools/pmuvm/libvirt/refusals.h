/* SPDX-License-Identifier: MIT */
/*
 * What pmuvm lacks, in a domain's terms. libvirt is told that much of it exists, since its own
 * refusal would blame a QEMU, and name no cure.
 */
#ifndef TOOLS_PMUVM_LIBVIRT_REFUSALS_H
#define TOOLS_PMUVM_LIBVIRT_REFUSALS_H

#include "vmm/error.h"

/* The types that libvirt must find before it asks for such things, separated by spaces. */
extern const char refused_types[];

/* Whether this option gives the domain a screen. Many other devices come with one. */
bool is_graphics_option(const char *option, const char *argument);

/* Fails if the name is of an option, device, object or port that is known to be lacking. */
bool check_not_lacking(const char *name, GError **error);

#endif
