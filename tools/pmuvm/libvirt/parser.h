/* SPDX-License-Identifier: MIT */
/* What the parts of the command line's parser share. */
#ifndef TOOLS_PMUVM_LIBVIRT_PARSER_H
#define TOOLS_PMUVM_LIBVIRT_PARSER_H

#include "tools/pmuvm/libvirt/request.h"
#include "tools/pmuvm/libvirt/settings.h"

struct block_node {
	struct disk_layer layer; /* its strings are the request's */
	const struct block_node *backing;
	bool read_only, discard;
};

struct parser {
	struct request *request;
	GHashTable *fd_sets;	 /* a set's number to its descriptor's, both as text */
	GHashTable *block_nodes; /* by name */
	GHashTable *taps;	 /* a network's id to its descriptor */
	const char *driver;	 /* of the device that is being taken */
	GArray *addresses;	 /* of uint32_t, rising: where libvirt put each attachment */
	bool pmu_off;
};

/* How to understand an option, or a kind of device. */
struct rule {
	const char *names;							   /* patterns */
	bool (*take)(struct parser *parser, GHashTable *settings, GError **error); /* or NULL */
	const char *harmless;  /* patterns for the settings that may be left over */
	const char *left_out;  /* what the log is to say that the guest does without, or NULL */
	const char *first_key; /* for settings_parse() */
};

/* arguments.c */
bool rule_apply(const struct rule *rule, struct parser *parser, const char *name,
		GHashTable *settings, GError **error);
void leave_out(struct parser *parser, const char *what);
/* A copy that lasts as long as the request. */
char *keep(const struct parser *parser, const char *text);

/* chardevs.c */
bool parse_fd(const char *text, int *fd, GError **error);
/* The one that the settings name. */
struct chardev *find_chardev(const struct parser *parser, GHashTable *settings, GError **error);
bool take_fd_set(struct parser *parser, GHashTable *settings, GError **error);
bool take_chardev(struct parser *parser, GHashTable *settings, GError **error);
bool take_monitor(struct parser *parser, GHashTable *settings, GError **error);
bool take_qmp(struct parser *parser, GHashTable *settings, GError **error);
bool take_serial(struct parser *parser, GHashTable *settings, GError **error);

/* cpu.c */
bool take_cpu(struct parser *parser, GHashTable *settings, GError **error);

/* devices.c */
struct attachment *attach_in_order(struct parser *parser, GHashTable *settings,
				   enum attachment_kind kind);
struct attachment *attach_last(struct parser *parser, GHashTable *settings,
			       enum attachment_kind kind);
bool take_netdev(struct parser *parser, GHashTable *settings, GError **error);
bool take_device(struct parser *parser, GHashTable *settings, GError **error);

/* disks.c */
const struct block_node *find_block_node(const struct parser *parser, const char *name,
					 GError **error);
bool take_blockdev(struct parser *parser, GHashTable *settings, GError **error);
bool take_disk(struct parser *parser, GHashTable *settings, GError **error);
bool take_cd_drive(struct parser *parser, GHashTable *settings, GError **error);

/* firmware.c */
bool take_smbios(struct parser *parser, GHashTable *settings, GError **error);
/* False if this argument of -smbios is of another type. */
bool take_oem_strings(struct parser *parser, const char *argument);
/* From the settings of -machine. */
bool take_flash(struct parser *parser, GHashTable *settings, GError **error);
/* After the last option. */
bool finish_firmware(struct parser *parser, GError **error);

#endif
