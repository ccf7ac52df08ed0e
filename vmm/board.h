/* SPDX-License-Identifier: MIT */
/* What an instruction set gives the VMM: a board with its devices, and glue for each engine. */
#ifndef VMM_BOARD_H
#define VMM_BOARD_H

#include "devices/state.h"
#include "vmm/boot/firmware.h"
#include "vmm/boot/image.h"

struct machine;
struct kvm_arch;
struct soft_isa;

/* What a guest boots from. The initrd and the command line may be NULL; with firmware, all are. */
struct boot_files {
	struct image *kernel;
	struct image *initrd;
	const char *command_line;
};

/* Room for a structure that the board defines. All zeros are its defaults. */
struct board_options {
	uint64_t room[4];
};

struct board {
	const char *name;	       /* as --arch takes it */
	const char *const *pmu_models; /* NULL-terminated; the first is the default */
	struct memory_layout memory;
	uint64_t max_memory;
	uint32_t max_cpus;
	const struct firmware_package
		*firmware; /* the first is the default; NULL if it boots none */

	/* Whether the kernel's header says that it is for this board. */
	bool (*recognizes)(const struct image *kernel);
	/* Adds every device, after the engine is made. It may set machine->board_data to something
	 * that g_free() releases. */
	bool (*create)(struct machine *machine, GError **error);
	/* Puts the files and the firmware's tables into RAM, for the engine's reset to start from.
	 */
	bool (*load)(struct machine *machine, const struct boot_files *files, GError **error);
	/*
	 * Saves, as a section, those of its options that the guest can tell. Loading refuses others
	 * than the machine has, or has a machine that awaits a snapshot take them. NULL if the
	 * board has no options.
	 */
	void (*transfer_options)(struct machine *machine, struct state_stream *stream);
	/* Whether the guest has the engine's own PMU, and so none of libvpmu. May be NULL. */
	bool (*has_engine_pmu)(const struct machine *machine);

	const struct profile_arch *profile;
	const struct kvm_arch *kvm;  /* NULL where KVM cannot trap this PMU */
	const struct soft_isa *soft; /* NULL if this build has no core for it */
};

/* The command line for a Linux guest: the user's, with this console unless it names one. */
char *linux_command_line(const struct boot_files *files, const char *console);

#endif
