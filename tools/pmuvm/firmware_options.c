/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/firmware_options.h"

#include "tools/pmuvm/option_entries.h"
#include "vmm/attach.h"

void firmware_options_add(GOptionContext *context, struct firmware_options *options,
			  const char *const *refused)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "firmware", 0, 0, text, &options->name,
		  "What boots a disk when there is no --kernel (default bios; uefi on arm64)",
		  "bios|uefi|FILE" },
		{ "firmware-vars", 0, 0, text, &options->variables,
		  "Where UEFI's variables are kept (default DISK.efivars)", "FILE|off" },
		{ "reboot", 0, 0, G_OPTION_ARG_NONE, &options->reboot,
		  "Restart the guest when it reboots, and do not end", NULL },
		{ "uuid", 0, 0, text, &options->uuid,
		  "The machine's UUID, which the guest finds in SMBIOS", "UUID" },
		{ 0 },
	};

	option_entries_add(context, entries, refused);
}

void firmware_options_clear(struct firmware_options *options)
{
	g_free(options->name);
	g_free(options->variables);
	g_free(options->uuid);
}

bool firmware_options_parse(const struct firmware_options *options, struct machine_config *config,
			    GError **error)
{
	config->reboots |= options->reboot;
	config->smbios = options->smbios;
	config->smbios.uuid = options->uuid ?: options->smbios.uuid;

	g_autoptr(GByteArray) tables = smbios_make_tables(&config->smbios, 1, 0, error);

	return tables;
}

/* A read-only disk may be many guests', and a device node is no place to leave a file beside. */
static const char *first_own_disk(const GPtrArray *attachments)
{
	for (guint i = 0; attachments && i < attachments->len; i++) {
		const struct attachment *disk = attachments->pdata[i];

		if (disk->kind == ATTACH_DISK && !disk->read_only && disk->path &&
		    g_file_test(disk->path, G_FILE_TEST_IS_REGULAR))
			return disk->path;
	}
	return NULL;
}

/* The name is not to be taken for a file's. A board that has a BIOS lists it first. */
static bool lacks_bios(const struct board *board, const char *name)
{
	return name && g_ascii_strcasecmp(name, "bios") == 0 &&
	       !g_str_equal(board->firmware->name, "bios");
}

bool firmware_options_open(const struct firmware_options *options,
			   const struct machine_config *config,
			   const struct snapshot_reader *snapshot, struct firmware **firmware,
			   GError **error)
{
	const struct firmware_request request = {
		.name = options->name,
		.variables = options->variables,
		.beside = first_own_disk(config->attachments),
		.is_shared = options->shares_variables,
	};

	if (snapshot)
		return firmware_open_saved(snapshot_options(snapshot), &request, firmware, error) &&
		       (*firmware || !options->name ||
			fail(error,
			     "the snapshot was saved without firmware; leave out --firmware"));
	if (!config->board->firmware)
		return fail_usage(error,
				  "%s guests have no firmware; name a kernel with --kernel FILE",
				  config->board->name);
	if (lacks_bios(config->board, options->name))
		return fail_usage(error, "%s guests have no BIOS; use --firmware uefi",
				  config->board->name);
	*firmware = firmware_open(config->board->firmware, &request, error);
	return *firmware;
}
