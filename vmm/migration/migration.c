/* SPDX-License-Identifier: MIT */
/* A migration's thread, and how it has the main thread do what only that one may. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "vmm/dirty_log.h"
#include "vmm/migration/internal.h"
#include "vmm/migration/throttle.h"

static gboolean take_step(gpointer opaque)
{
	struct migration *migration = opaque;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&migration->lock);

	migration->step_result =
		migration->step(migration, migration->step_opaque, migration->step_error);
	migration->step = NULL;
	migration->waker = 0;
	g_cond_signal(&migration->step_done);
	return G_SOURCE_REMOVE;
}

bool migration_on_main(struct migration *migration, migration_step *step, void *opaque,
		       GError **error)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&migration->lock);

	migration->step = step;
	migration->step_opaque = opaque;
	migration->step_error = error;
	if (!migration->abandoned)
		migration->waker = g_idle_add_full(G_PRIORITY_HIGH, take_step, migration, NULL);
	while (migration->step && !migration->abandoned)
		g_cond_wait(&migration->step_done, &migration->lock);
	return migration->step ? fail(error, "the VM has ended") : migration->step_result;
}

bool migration_fail_link(const struct migration *migration, GError **error)
{
	return fail(error,
		    "the migration's connection broke (%s); check the network, and try again",
		    migration->link.problem);
}

bool migration_open_link(struct migration *migration, GError **error)
{
	struct migration_setup *setup = &migration->setup;
	const bool is_greeted = setup->fd < 0;

	if (setup->fd < 0)
		setup->fd = migration->uri ? broker_connect(setup->broker, migration->uri,
							    migration->cancel, error) :
					     broker_accept(setup->broker, migration->cancel, error);
	if (setup->fd < 0)
		return false;
	link_open(&migration->link, setup->fd, migration->cancel);
	return is_greeted || link_greet(&migration->link, error);
}

static void leave_guest_alone(struct migration *migration)
{
	struct machine *machine = migration->setup.machine;

	g_clear_pointer(&migration->throttle, throttle_free);
	if (!machine->memory.dirty_pages)
		return;

	const bool was_running = machine_pause_vcpus(machine);

	dirty_log_stop(machine);
	if (was_running)
		machine_resume(machine);
}

static gboolean report_end(gpointer opaque)
{
	struct migration *migration = opaque;
	const struct migration_observer *observer = &migration->setup.observer;

	g_thread_join(g_steal_pointer(&migration->thread));
	migration->waker = 0;
	migration->holds_guest = false;
	leave_guest_alone(migration);
	observer->ended(observer->opaque, migration->error);
	return G_SOURCE_REMOVE;
}

static gpointer run_thread(gpointer opaque)
{
	struct migration *migration = opaque;
	GError *error = NULL;

	migration->run(migration, NULL, &error);
	link_close(&migration->link);
	if (migration->setup.fd >= 0)
		close(migration->setup.fd);

	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&migration->lock);

	migration->error = error;
	if (!migration->abandoned)
		migration->waker = g_idle_add_full(G_PRIORITY_HIGH, report_end, migration, NULL);
	return NULL;
}

struct migration *migration_start(const struct migration_setup *setup, migration_step *run)
{
	struct migration *migration = g_new0(struct migration, 1);

	migration->setup = *setup;
	migration->uri = g_strdup(setup->uri);
	migration->run = run;
	migration->cancel = eventfd(0, EFD_CLOEXEC);
	migration->thread = g_thread_new("migration", run_thread, migration);
	return migration;
}

const struct migration_progress *migration_progress(const struct migration *migration)
{
	return &migration->progress;
}

bool migration_holds_guest(const struct migration *migration)
{
	return migration->holds_guest;
}

void migration_cancel(struct migration *migration)
{
	eventfd_write(migration->cancel, 1);
}

void migration_free(struct migration *migration)
{
	g_mutex_lock(&migration->lock);
	migration->abandoned = true;
	g_clear_handle_id(&migration->waker, g_source_remove);
	g_cond_signal(&migration->step_done);
	g_mutex_unlock(&migration->lock);
	migration_cancel(migration);
	g_clear_pointer(&migration->thread, g_thread_join);
	leave_guest_alone(migration);
	close(migration->cancel);
	g_clear_error(&migration->error);
	g_free(migration->uri);
	g_free(migration);
}
