/* SPDX-License-Identifier: MIT */
/*
 * Finds the file and function of the guest's code with no help from the guest. Each page of a
 * program reaches the guest's RAM through a share, which tells what it put where.
 */
#ifndef TOOLS_PMUVM_MEASURE_CODE_FILES_H
#define TOOLS_PMUVM_MEASURE_CODE_FILES_H

#include "devices/virtio/fs/server.h"
#include "vmm/profile/call_tree.h"

#define UNKNOWN_FUNCTION "[unknown]"

/* Both are printable UTF-8, and no two functions have the same pair. */
struct function_name {
	const char *name, *file;
};

struct code_files;

/* Files below this folder are named relative to it. */
struct code_files *code_files_new(const char *folder);
void code_files_free(struct code_files *files);

/* The two must be called on one thread. */
const struct share_observer *code_files_observer(const struct code_files *files);
struct code_locator code_files_locator(struct code_files *files);

/* Functions are numbered from 0, as their code first runs. */
uint32_t code_files_function_count(const struct code_files *files);
const struct function_name *code_files_function(const struct code_files *files, uint32_t function);

#endif
