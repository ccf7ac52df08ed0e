/* SPDX-License-Identifier: MIT */
/* The destination's end of a migration. */
#include <string.h>

#include "vmm/attach.h"
#include "vmm/migration/internal.h"

static bool check_offer(struct migration *migration, void *offer, GError **error)
{
	return migration_check_offer(migration->setup.machine, offer, error);
}

static bool load_state(struct migration *migration, void *state, GError **error)
{
	struct machine *machine = migration->setup.machine;
	struct state_stream stream = { .bytes = state, .loading = true };

	if (!attachments_acquire_disks(machine, error))
		return false;
	machine_transfer(machine, &stream);
	return !stream.problem ||
	       fail(error,
		    "the VM does not fit the destination, because of %s; start that with the source's options and devices",
		    stream.problem);
}

static bool start_guest(struct migration *migration, void *was_running, GError **error)
{
	const struct migration_observer *observer = &migration->setup.observer;
	struct machine *machine = migration->setup.machine;

	if (migration->setup.broker)
		broker_forbid_listening(migration->setup.broker);
	machine->awaits_snapshot = false;
	return !*(const uint64_t *)was_running || machine->config.starts_paused ||
	       observer->start_guest(observer->opaque, error);
}

static bool answer(struct migration *migration, const GError *refusal)
{
	const struct message reply = { refusal ? MESSAGE_REFUSAL : MESSAGE_DONE,
				       refusal ? (uint32_t)strlen(refusal->message) : 0, 0 };

	return link_send(&migration->link, reply, refusal ? refusal->message : NULL) &&
	       link_flush(&migration->link);
}

static bool expect(struct migration *migration, const struct message *message,
		   enum message_kind kind, GError **error)
{
	if (message->kind != kind)
		migration->link.problem = migration->link.problem ?: "a message is out of place";
	return !migration->link.problem || migration_fail_link(migration, error);
}

/* Has the main thread take a message's body, and tells the source what came of that. */
static bool take_body(struct migration *migration, const struct message *message,
		      migration_step *step, GError **error)
{
	g_autoptr(GByteArray) body = link_read_body(&migration->link, message);

	if (!body)
		return migration_fail_link(migration, error);

	const bool taken = migration_on_main(migration, step, body, error);

	return (answer(migration, *error) || !taken || migration_fail_link(migration, error)) &&
	       taken;
}

/* Reading a page that was never touched takes no memory, and writing one would. */
static void clear_pages(uint8_t *pages, uint32_t size)
{
	for (uint8_t *page = pages; page < pages + size; page += GUEST_PAGE_SIZE)
		if (!guest_page_is_zero(page))
			memset(page, 0, GUEST_PAGE_SIZE);
}

static void receive_run(struct migration *migration, const struct message *run)
{
	const struct guest_memory *memory = &migration->setup.machine->memory;

	if ((run->value | run->size) & GUEST_PAGE_OFFSET || run->value > memory->size ||
	    run->size > memory->size - run->value)
		migration->link.problem = "it names pages outside RAM";
	else if (run->kind == MESSAGE_PAGES)
		link_read(&migration->link, memory->host + run->value, run->size);
	else
		clear_pages(memory->host + run->value, run->size);
}

/* Leaves the first message that is not about RAM. */
static void receive_ram(struct migration *migration, struct message *message)
{
	while (link_read(&migration->link, message, sizeof(*message))) {
		if (message->kind == MESSAGE_ROUND_END)
			answer(migration, NULL);
		else if (message->kind == MESSAGE_PAGES || message->kind == MESSAGE_ZEROS)
			receive_run(migration, message);
		else
			return;
	}
}

static bool receive_machine(struct migration *migration, void *unused, GError **error)
{
	struct link *link = &migration->link;
	struct message message = { 0 };

	if (!migration_open_link(migration, error))
		return false;
	link_read(link, &message, sizeof(message));
	if (!expect(migration, &message, MESSAGE_OFFER, error) ||
	    !take_body(migration, &message, check_offer, error))
		return false;
	receive_ram(migration, &message);
	if (!expect(migration, &message, MESSAGE_STATE, error) ||
	    !take_body(migration, &message, load_state, error))
		return false;
	link->timeout_ms = LINK_PAUSED_TIMEOUT_MS;
	link_read(link, &message, sizeof(message));
	if (!expect(migration, &message, MESSAGE_START, error) ||
	    !migration_on_main(migration, start_guest, &message.value, error))
		return false;
	answer(migration, NULL);
	return true;
}

struct migration *migration_receive(const struct migration_setup *setup)
{
	return migration_start(setup, receive_machine);
}
