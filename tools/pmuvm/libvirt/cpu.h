/* SPDX-License-Identifier: MIT */
/* QEMU's x86 CPU models and features. Each list is of QEMU's names, separated by spaces. */
#ifndef TOOLS_PMUVM_LIBVIRT_CPU_H
#define TOOLS_PMUVM_LIBVIRT_CPU_H

#include "arch/x86/level.h"
#include "vmm/error.h"

/* The models that stand for a level of the soft engine. */
const char *cpu_models_of_level(enum x86_level level);
/* The one that `pmuvm domain` writes. */
const char *cpu_model_for_level(enum x86_level level);

/* What a host-model CPU has, in a new string, and what it lacks of the models. */
char *host_model_features(bool on_kvm);
const char *host_model_absent_features(bool on_kvm);

#endif
