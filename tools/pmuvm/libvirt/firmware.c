/* SPDX-License-Identifier: MIT */
/* What a domain's <os> and <sysinfo> ask for: firmware, and the SMBIOS tables. */
#include <stddef.h>
#include <string.h>

#include "tools/pmuvm/libvirt/parser.h"

#define OEM_STRINGS_PREFIX "type=11,value="

static const struct {
	const char *type, *key;
	size_t offset;
} smbios_fields[] = {
	{ "0", "vendor", offsetof(struct smbios, bios.vendor) },
	{ "0", "version", offsetof(struct smbios, bios.version) },
	{ "0", "date", offsetof(struct smbios, bios.date) },
	{ "0", "release", offsetof(struct smbios, bios.release) },
	{ "1", "manufacturer", offsetof(struct smbios, system.manufacturer) },
	{ "1", "product", offsetof(struct smbios, system.product) },
	{ "1", "version", offsetof(struct smbios, system.version) },
	{ "1", "serial", offsetof(struct smbios, system.serial) },
	{ "1", "sku", offsetof(struct smbios, system.sku) },
	{ "1", "family", offsetof(struct smbios, system.family) },
	{ "2", "manufacturer", offsetof(struct smbios, baseboard.manufacturer) },
	{ "2", "product", offsetof(struct smbios, baseboard.product) },
	{ "2", "version", offsetof(struct smbios, baseboard.version) },
	{ "2", "serial", offsetof(struct smbios, baseboard.serial) },
	{ "2", "asset", offsetof(struct smbios, baseboard.asset) },
	{ "2", "location", offsetof(struct smbios, baseboard.location) },
	{ "3", "manufacturer", offsetof(struct smbios, chassis.manufacturer) },
	{ "3", "version", offsetof(struct smbios, chassis.version) },
	{ "3", "serial", offsetof(struct smbios, chassis.serial) },
	{ "3", "asset", offsetof(struct smbios, chassis.asset) },
	{ "3", "sku", offsetof(struct smbios, chassis.sku) },
};

bool take_smbios(struct parser *parser, GHashTable *settings, GError **error)
{
	char *smbios = (char *)&parser->request->options.firmware.smbios;
	const char *type = settings_take(settings, "type") ?: "";

	for (size_t i = 0; i < G_N_ELEMENTS(smbios_fields); i++) {
		if (!g_str_equal(type, smbios_fields[i].type))
			continue;

		const char *value = settings_take(settings, smbios_fields[i].key);

		memcpy(smbios + smbios_fields[i].offset, (const void *)&value, sizeof(value));
	}
	return true;
}

/* All have the same key, so they cannot be settings. */
bool take_oem_strings(struct parser *parser, const char *argument)
{
	struct request *request = parser->request;

	if (!g_str_has_prefix(argument, OEM_STRINGS_PREFIX))
		return false;
	argument += strlen("type=11,");
	while (*argument) {
		g_autofree char *word = settings_next_word(&argument);

		g_ptr_array_add(request->oem_strings, keep(parser, (strchr(word, '=') ?: "=") + 1));
	}
	request->options.firmware.smbios.oem_strings = request->oem_strings;
	return true;
}

static bool find_flash(const struct parser *parser, const char *name, char **path, GError **error)
{
	const struct block_node *node = find_block_node(parser, name, error);

	if (!node)
		return false;
	*path = node->layer.path;
	return node->layer.format == DISK_FORMAT_RAW ||
	       fail_usage(error, "%s is not raw; give <loader> and <nvram> format='raw'", *path);
}

bool take_flash(struct parser *parser, GHashTable *settings, GError **error)
{
	struct firmware_options *firmware = &parser->request->options.firmware;
	const char *code = settings_take(settings, "pflash0");
	const char *variables = settings_take(settings, "pflash1");

	if (settings_take_flag(settings, "smm"))
		return fail_usage(
			error,
			"there is no SMM, which Secure Boot needs; give virt-install --boot uefi,firmware.feature0.name=secure-boot,firmware.feature0.enabled=no, and remove <smm>");
	if (!code)
		return true;
	/* libvirt sees to it that only a migration's two ends have them at once. */
	firmware->shares_variables = true;
	return find_flash(parser, code, &firmware->name, error) &&
	       (!variables || find_flash(parser, variables, &firmware->variables, error));
}

bool finish_firmware(struct parser *parser, GError **error)
{
	struct run_options *options = &parser->request->options;

	if (options->kernel && options->firmware.name) {
		leave_out(parser, "the firmware (the kernel is booted directly)");
		options->firmware.name = options->firmware.variables = NULL;
	}
	if (options->kernel)
		return true;
	options->firmware.variables = options->firmware.variables ?: keep(parser, "off");
	if (options->firmware.name)
		return true;
	options->firmware.name = keep(parser, "bios");
	return target_is_x86(parser->request->target) ||
	       fail_usage(
		       error,
		       "the domain has nothing to boot; give it a <kernel>, or <os firmware='efi'>");
}
