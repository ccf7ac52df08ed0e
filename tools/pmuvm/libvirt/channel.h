/* SPDX-License-Identifier: MIT */
/* A domain's <channel>, such as the guest agent's: a virtio port whose clients come and go. */
#ifndef TOOLS_PMUVM_LIBVIRT_CHANNEL_H
#define TOOLS_PMUVM_LIBVIRT_CHANNEL_H

#include "tools/pmuvm/libvirt/serial.h"

struct channel {
	const struct chardev *chardev;
	struct serial *serial;
	atomic_bool is_open; /* in the guest */
	bool announced_open;
	int64_t quiet_until;
	GSource *announcer;
	struct monitor *monitor;
};

/* Before the machine is made: opens the host's end, and wires the chardev's port to it. */
struct channel *channel_open(const struct chardev *chardev, GError **error);
/* From now on, tells the monitor's clients when the guest opens and closes the port. */
void channel_announce_to(struct channel *channel, struct monitor *monitor);
/* After the machine has been freed. */
void channel_close(struct channel *channel);

#endif
