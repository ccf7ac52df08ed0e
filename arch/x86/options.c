/* SPDX-License-Identifier: MIT */
#include "arch/x86/options.h"

#include "arch/x86/board.h"

G_STATIC_ASSERT(sizeof(struct x86_options) <= sizeof(struct board_options));

const struct x86_options *x86_options(const struct machine_config *config)
{
	static const struct x86_options defaults;

	return config->board == &x86_board ? (const void *)&config->board_options : &defaults;
}

struct x86_options *x86_edit_options(struct machine_config *config)
{
	g_assert(config->board == &x86_board);
	return (void *)&config->board_options;
}

static void transfer_fields(void *opaque, struct state_stream *stream)
{
	struct x86_options *options = opaque;

	state_flag(stream, &options->kvm_pmu);
	state_flag(stream, &options->nested);
	if (stream->version > 1)
		state_field(stream, options->level);
	else
		options->level = X86_LEVEL_V2;
	state_require(stream, options->level < X86_LEVELS, "an unknown CPU level");
}

void x86_options_transfer(struct x86_options *options, struct state_stream *stream)
{
	state_section(stream, "x86-options", 2, transfer_fields, options);
}

void x86_transfer_machine_options(struct machine *machine, struct state_stream *stream)
{
	const struct x86_options *present = x86_options(&machine->config);
	struct x86_options saved = *present;

	x86_options_transfer(&saved, stream);
	/* Whoever started a machine that waits for a snapshot could not know that one's level. */
	if (stream->loading && machine->awaits_snapshot && !present->level_was_chosen &&
	    machine->config.engine->emulates &&
	    state_require(stream, saved.level <= x86_host_level(),
			  "a CPU level that this host lacks") &&
	    !stream->problem)
		x86_edit_options(&machine->config)->level = saved.level;
	state_require(stream, saved.nested == present->nested, "another choice of --nested");
	state_require(stream, saved.level == present->level, "another --cpu");
	state_require(stream, saved.kvm_pmu == present->kvm_pmu, "another PMU");
}

bool x86_has_kvm_pmu(const struct machine *machine)
{
	return x86_options(&machine->config)->kvm_pmu;
}
