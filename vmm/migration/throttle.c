/* SPDX-License-Identifier: MIT */
#include "vmm/migration/throttle.h"

#define PERIOD_US  20000
#define MIN_RUN_US 20

struct throttle {
	struct machine *machine;
	uint32_t run_us; /* of each period */
	guint source;
};

/* The guest runs again before the main loop goes on, so no client ever finds it paused. */
static gboolean hold_guest(gpointer opaque)
{
	const struct throttle *throttle = opaque;
	const uint32_t in_main_loop = throttle->run_us / G_TIME_SPAN_MILLISECOND;

	if (!in_main_loop)
		g_usleep(throttle->run_us);

	const bool was_running = machine_pause_vcpus(throttle->machine);

	g_usleep(PERIOD_US - throttle->run_us);
	if (was_running)
		machine_resume(throttle->machine);
	g_source_set_ready_time(g_main_current_source(),
				g_get_monotonic_time() + in_main_loop * G_TIME_SPAN_MILLISECOND);
	return G_SOURCE_CONTINUE;
}

static gboolean dispatch(GSource *source, GSourceFunc callback, gpointer opaque)
{
	return callback(opaque);
}

struct throttle *throttle_new(struct machine *machine)
{
	static GSourceFuncs at_ready_time = { .dispatch = dispatch };
	struct throttle *throttle = g_new(struct throttle, 1);
	g_autoptr(GSource) source = g_source_new(&at_ready_time, sizeof(GSource));

	g_source_set_callback(source, hold_guest, throttle, NULL);
	g_source_set_ready_time(source, 0);
	*throttle = (struct throttle){ machine, PERIOD_US, g_source_attach(source, NULL) };
	return throttle;
}

uint32_t throttle_tighten(struct throttle *throttle, double factor)
{
	throttle->run_us = (uint32_t)MAX(throttle->run_us / factor, MIN_RUN_US);
	return (PERIOD_US - throttle->run_us) * 100 / PERIOD_US;
}

void throttle_free(struct throttle *throttle)
{
	g_source_remove(throttle->source);
	g_free(throttle);
}
