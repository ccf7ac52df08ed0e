/* SPDX-License-Identifier: MIT */
/* Saves and loads the soft engine. Translations are not state: they are made again. */
#include "vmm/soft/engine.h"
#include "vmm/soft/soft.h"

static void transfer_predictor(void *opaque, struct state_stream *stream)
{
	struct predictor *predictor = opaque;

	state_field(stream, predictor->history);
	state_field(stream, predictor->return_top);
	state_field(stream, predictor->counters);
	state_field(stream, predictor->targets);
	state_field(stream, predictor->returns);
}

static void transfer_cache(void *opaque, struct state_stream *stream)
{
	struct data_cache *cache = opaque;

	for (uint32_t set = 0; set < CACHE_SETS; set++)
		state_field(stream, cache->tags[set]);
}

static void transfer_cpu(void *opaque, struct state_stream *stream)
{
	struct soft_cpu *cpu = opaque;

	state_flag(stream, &cpu->waiting);
	state_field(stream, cpu->pmi_due);
	state_section(stream, "predictor", 1, transfer_predictor, &cpu->predictor);
	state_section(stream, "cache", 1, transfer_cache, &cpu->cache);
	soft_switch_to(cpu->soft, cpu);
	cpu->soft->isa->transfer_cpu(cpu->soft, stream);
}

static void transfer_polling(void *opaque, struct state_stream *stream)
{
	struct polling *polling = opaque;

	state_field(stream, polling->first);
	state_field(stream, polling->last);
	state_field(stream, polling->reads);
	state_field(stream, polling->delay);
}

static void transfer_turns(void *opaque, struct state_stream *stream)
{
	struct soft *soft = opaque;
	const uint32_t cpus = soft->machine->config.cpus;
	struct clock_rate rate = soft->rate;

	state_field(stream, rate.sharers);
	state_field(stream, rate.remainder);
	state_flag(stream, &rate.runs_alone);
	state_field(stream, rate.lag);
	if (state_require(stream,
			  rate.remainder < rate.sharers && rate.sharers <= cpus &&
				  rate.lag <= soft->clock,
			  "a bad rate of the clock"))
		soft->rate = rate;
	for (uint32_t i = 0; i < cpus; i++) {
		state_flag(stream, &soft->cpus[i].is_spinning);
		state_flag(stream, &soft->cpus[i].is_working);
		state_field(stream, soft->cpus[i].own_time);
		state_field(stream, soft->cpus[i].last_branch_at);
	}
}

/* A snapshot from before the timing model is flat. The user's choice goes before a snapshot's. */
static bool transfer_timing(struct soft *soft, struct state_stream *stream)
{
	struct machine_config *config = &soft->machine->config;
	bool models_timing = !stream->loading && config->models_timing;

	if (stream->version > 1)
		state_flag(stream, &models_timing);
	if (stream->loading && !config->timing_was_chosen)
		config->models_timing =
			models_timing && soft_engine_can_model_timing(config->board);
	if (!models_timing)
		return false;
	state_field(stream, soft->unseen_instructions);
	for (uint32_t i = 0; i < config->cpus; i++)
		state_flag(stream, &soft->cpus[i].is_modelled);
	return true;
}

static void transfer_engine(void *opaque, struct state_stream *stream)
{
	struct machine *machine = opaque;
	struct soft *soft = machine->engine_data;
	uint32_t running = soft->cpu->vcpu->index;
	uint64_t lines[] = { soft->irq_levels, soft->irq_rises, soft->irq_changes };

	if (stream->loading)
		soft_reset(machine, NULL);
	state_field(stream, soft->clock);
	state_field(stream, soft->turn_ends);
	state_field(stream, soft->random_state);
	state_field(stream, lines);
	state_field(stream, running);
	soft->irq_levels = lines[0];
	soft->irq_rises = lines[1];
	soft->irq_changes = lines[2];
	soft_transfer_date(soft, stream);
	if (transfer_timing(soft, stream))
		state_section(stream, "timing", 1, timing_transfer, &soft->timing);
	if (stream->version >= 2)
		state_section(stream, "turns", 1, transfer_turns, soft);
	else
		soft_skip_clock_to(soft, soft->clock);
	if (machine->config.firmware)
		state_section(stream, "polling", 1, transfer_polling, &soft->polling);
	for (uint32_t i = 0; i < machine->config.cpus; i++)
		state_numbered_section(stream, "cpu", i, 1, transfer_cpu, &soft->cpus[i]);
	if (state_require(stream, running < machine->config.cpus, "a bad vCPU number"))
		soft_switch_to(soft, &soft->cpus[running]);
}

void soft_transfer(struct machine *machine, struct state_stream *stream)
{
	state_section(stream, "soft", 2, transfer_engine, machine);
}
