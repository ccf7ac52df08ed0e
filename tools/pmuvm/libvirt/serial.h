/* SPDX-License-Identifier: MIT */
/*
 * The host's end of a domain's serial port or channel. Its reader may come and go. While there is
 * none, a serial port's output goes only to the files, and a channel's waits.
 */
#ifndef TOOLS_PMUVM_LIBVIRT_SERIAL_H
#define TOOLS_PMUVM_LIBVIRT_SERIAL_H

#include "tools/pmuvm/libvirt/request.h"

struct serial;

struct serial *serial_open(const struct chardev *chardev, GError **error);
/* For the machine's console or port, in both directions. */
int serial_console_fd(const struct serial *serial);
/* The path of its terminal, or NULL. */
const char *serial_pty(const struct serial *serial);

/* Starts the thread that carries the bytes. */
void serial_start(struct serial *serial);
/* Once the console has finished. Writes out what is left. */
void serial_close(struct serial *serial);

#endif
