/* SPDX-License-Identifier: MIT */
/* The source's end of a migration. */
#include <string.h>
#include <sys/socket.h>

#include "vmm/attach.h"
#include "vmm/dirty_log.h"
#include "vmm/migration/internal.h"
#include "vmm/migration/throttle.h"

#define MAX_RUN_PAGES 256
/* So little is sent at once, whatever a slow connection's round trips make it seem to cost. */
#define FEW_PAGES 64
/* Another round is worth its time only if the pause would otherwise be longer than this. */
#define SHORT_PAUSE_US 3000
#define MAX_REFUSAL    1024

/* A destination that has heard nothing lets go of the disks after LINK_PAUSED_TIMEOUT_MS. */
#define RESTART_TRIES	 150
#define RESTART_DELAY_US 100000

struct sender {
	struct migration *migration;
	struct link *link;
	const struct guest_memory *memory;
	uint64_t *pages; /* a bit for each that is yet to be sent */
	GByteArray *state;
	bool was_running;
	int64_t stopped_at;
	int64_t may_send_at; /* to keep within the bandwidth */
};

static uint64_t count_pages(const struct sender *sender)
{
	uint64_t count = 0;

	for (size_t i = 0; i < dirty_log_words(sender->memory); i++)
		count += (uint64_t)__builtin_popcountll(sender->pages[i]);
	return count;
}

static bool check_guest_is_on(const struct machine *machine, GError **error)
{
	return !machine->powered_off ||
	       fail(error, "the guest has powered off, so there is nothing to migrate");
}

static bool begin(struct migration *migration, void *opaque, GError **error)
{
	struct machine *machine = migration->setup.machine;
	struct sender *sender = opaque;
	const bool was_running = machine_pause_vcpus(machine);

	sender->state = migration_make_offer(machine, error);

	const bool began = sender->state && dirty_log_start(machine, error);

	if (was_running)
		machine_resume(machine);
	return began;
}

static bool take_dirty_pages(struct migration *migration, void *opaque, GError **error)
{
	struct machine *machine = migration->setup.machine;
	const bool was_running = machine_pause_vcpus(machine);
	const bool taken = dirty_log_take(machine, ((struct sender *)opaque)->pages, error);

	if (was_running)
		machine_resume(machine);
	return taken && check_guest_is_on(machine, error);
}

static bool slow_guest(struct migration *migration, void *factor, GError **error)
{
	migration->throttle = migration->throttle ?: throttle_new(migration->setup.machine);
	migration->progress.held_percent =
		throttle_tighten(migration->throttle, *(const double *)factor);
	return true;
}

static bool stop_guest(struct migration *migration, void *opaque, GError **error)
{
	const struct migration_observer *observer = &migration->setup.observer;
	struct machine *machine = migration->setup.machine;
	struct sender *sender = opaque;
	struct state_stream stream = { .bytes = g_byte_array_set_size(sender->state, 0) };

	g_clear_pointer(&migration->throttle, throttle_free);
	migration->holds_guest = true;
	sender->stopped_at = g_get_monotonic_time();
	sender->was_running = observer->stop_guest(observer->opaque);
	if (machine->guest_has_asked)
		return fail(error, "the guest has just reset or powered off; try again");
	if (!check_guest_is_on(machine, error))
		return false;
	machine_transfer(machine, &stream);
	if (stream.problem)
		return fail(error, "cannot migrate this VM, because of %s", stream.problem);
	return dirty_log_take(machine, sender->pages, error) &&
	       attachments_release_disks(machine, error);
}

static bool restart_guest(struct migration *migration, void *unused, GError **error)
{
	const struct migration_observer *observer = &migration->setup.observer;

	return observer->start_guest(observer->opaque, error);
}

static bool ask(const struct sender *sender, struct message request, const void *data,
		GError **error)
{
	struct link *link = sender->link;
	struct message answer;

	if (!link_send(link, request, data) || !link_flush(link) ||
	    !link_read(link, &answer, sizeof(answer)))
		return migration_fail_link(sender->migration, error);
	if (answer.kind == MESSAGE_DONE)
		return true;

	char reason[MAX_REFUSAL + 1] = "";

	link_read(link, reason, MIN(answer.size, MAX_REFUSAL));

	g_autofree char *printable = g_strescape(reason, "\"");

	return fail(error, "the destination refused: %s", printable);
}

static bool offer_state(const struct sender *sender, enum message_kind kind, GError **error)
{
	return ask(sender, (struct message){ kind, sender->state->len, 0 }, sender->state->data,
		   error);
}

static void keep_within_bandwidth(struct sender *sender, uint64_t size)
{
	const uint64_t rate = sender->migration->setup.limits->bytes_per_second;
	const int64_t now = g_get_monotonic_time();

	if (!rate || sender->migration->holds_guest)
		return;
	sender->may_send_at = MAX(sender->may_send_at, now - G_TIME_SPAN_MILLISECOND) +
			      (int64_t)(size * G_USEC_PER_SEC / rate);
	if (sender->may_send_at - now > G_TIME_SPAN_MILLISECOND && link_flush(sender->link))
		wait_for_descriptor(-1, 0, sender->link->cancel,
				    (int)((sender->may_send_at - now) / G_TIME_SPAN_MILLISECOND));
}

static bool is_due(const struct sender *sender, uint64_t page)
{
	return page < sender->memory->size >> GUEST_PAGE_SHIFT &&
	       sender->pages[page / PAGES_PER_WORD] >> page % PAGES_PER_WORD & 1;
}

/* Sends pages from this one on that are all zero or all not, and says how many. */
static uint32_t send_run(struct sender *sender, uint64_t first)
{
	struct migration_progress *progress = &sender->migration->progress;
	const uint64_t rate = sender->migration->setup.limits->bytes_per_second;
	const uint8_t *data = sender->memory->host + first * GUEST_PAGE_SIZE;
	const bool is_zero = guest_page_is_zero(data);
	const uint64_t most =
		rate && !is_zero ? MIN(rate / GUEST_PAGE_SIZE, MAX_RUN_PAGES) : MAX_RUN_PAGES;
	uint32_t count = 1;

	while (count < most && is_due(sender, first + count) &&
	       guest_page_is_zero(data + count * GUEST_PAGE_SIZE) == is_zero)
		count++;

	const struct message run = { is_zero ? MESSAGE_ZEROS : MESSAGE_PAGES,
				     count << GUEST_PAGE_SHIFT, first * GUEST_PAGE_SIZE };

	link_send(sender->link, run, is_zero ? NULL : data);
	*(is_zero ? &progress->zero_pages : &progress->data_pages) += count;
	progress->bytes_sent = sender->link->bytes_sent;
	progress->bytes_left -= run.size;
	if (!is_zero)
		keep_within_bandwidth(sender, run.size);
	return count;
}

static void send_pages(struct sender *sender)
{
	const size_t words = dirty_log_words(sender->memory);

	sender->migration->progress.bytes_left = count_pages(sender) * GUEST_PAGE_SIZE;
	sender->migration->progress.rounds++;
	for (uint64_t page = 0; page < words * PAGES_PER_WORD && !sender->link->problem;)
		if (!sender->pages[page / PAGES_PER_WORD])
			page = align_up(page + 1, PAGES_PER_WORD);
		else
			page += is_due(sender, page) ? send_run(sender, page) : 1;
	memset(sender->pages, 0, words * sizeof(uint64_t));
}

/* Each round ends with an answer, so its time is the connection's and not that of a buffer. */
static bool copy_while_running(struct sender *sender, GError **error)
{
	struct migration *migration = sender->migration;
	const struct migration_progress *progress = &migration->progress;

	for (uint64_t sent = count_pages(sender), dirty;; sent = dirty) {
		const int64_t began = g_get_monotonic_time();
		const uint64_t data_before = progress->data_pages;

		send_pages(sender);
		if (!ask(sender, (struct message){ MESSAGE_ROUND_END, 0, 0 }, NULL, error))
			return false;

		const double page_us = (double)(g_get_monotonic_time() - began) /
				       (double)MAX(progress->data_pages - data_before, 1);

		if (!migration_on_main(migration, take_dirty_pages, sender, error))
			return false;
		dirty = count_pages(sender);

		const double pause_us = page_us * (double)dirty;
		const double limit_us = (double)migration->setup.limits->downtime_ms * 1000;
		const bool shrinks = dirty < sent / 3 * 2;

		if (dirty <= FEW_PAGES ||
		    (pause_us <= limit_us && (!shrinks || pause_us < SHORT_PAUSE_US)))
			return true;

		/* A guest that has rewritten all that was sent may be far faster still. */
		double factor = dirty < sent / 10 * 9 ? 2 : 4;

		if (!shrinks && !migration_on_main(migration, slow_guest, &factor, error))
			return false;
	}
}

static bool send_rest(struct sender *sender, GError **error)
{
	if (!migration_on_main(sender->migration, stop_guest, sender, error))
		return false;
	sender->link->timeout_ms = LINK_PAUSED_TIMEOUT_MS;
	send_pages(sender);
	return offer_state(sender, MESSAGE_STATE, error);
}

static void go_on_here(const struct sender *sender, GError **error)
{
	g_autoptr(GError) cause = NULL;

	shutdown(sender->link->fd, SHUT_RDWR);
	for (uint32_t tries = 0; sender->was_running && tries < RESTART_TRIES; tries++) {
		g_clear_error(&cause);
		if (migration_on_main(sender->migration, restart_guest, NULL, &cause) ||
		    sender->migration->setup.machine->state == RUN_STATE_STOPPED)
			return;
		g_usleep(RESTART_DELAY_US);
	}
	if (cause)
		g_prefix_error(error, "the guest stays paused (%s), after this: ", cause->message);
}

/*
 * The destination runs the guest only if it gets the last message, and the source only if that was
 * never sent. So the guest never runs twice.
 */
static bool hand_over(struct sender *sender, GError **error)
{
	if (!send_rest(sender, error)) {
		go_on_here(sender, error);
		return false;
	}
	sender->link->cancel = -1;

	const bool confirmed =
		ask(sender, (struct message){ MESSAGE_START, 0, sender->was_running }, NULL, NULL);

	sender->migration->progress.downtime_us =
		(uint64_t)(g_get_monotonic_time() - sender->stopped_at);
	return confirmed ||
	       fail(error,
		    "the destination has all of the guest, but did not confirm its start, so it stays paused here; send cont if it does not run there");
}

static bool send_machine(struct migration *migration, void *unused, GError **error)
{
	const struct guest_memory *memory = &migration->setup.machine->memory;
	const uint64_t page_count = memory->size >> GUEST_PAGE_SHIFT;
	g_autofree uint64_t *pages = g_new0(uint64_t, dirty_log_words(memory));
	struct sender sender = { migration, &migration->link, memory, .pages = pages };

	for (uint64_t page = 0; page < page_count; page++)
		pages[page / PAGES_PER_WORD] |= UINT64_C(1) << page % PAGES_PER_WORD;
	migration->progress.bytes_left = memory->size;

	const bool sent = migration_open_link(migration, error) &&
			  migration_on_main(migration, begin, &sender, error) &&
			  offer_state(&sender, MESSAGE_OFFER, error) &&
			  copy_while_running(&sender, error) && hand_over(&sender, error);

	g_clear_pointer(&sender.state, g_byte_array_unref);
	return sent;
}

struct migration *migration_send(const struct migration_setup *setup)
{
	return migration_start(setup, send_machine);
}
