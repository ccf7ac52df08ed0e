/* SPDX-License-Identifier: MIT */
#include "vmm/terminal.h"

#include <glib.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

/* Signal handlers need these. */
static volatile sig_atomic_t raw_fd = -1;
static volatile sig_atomic_t restores_wrapping;
static struct termios saved;

void terminal_restore(void)
{
	static const char wrap_lines[] = "\033[?7h";

	if (raw_fd >= 0 && restores_wrapping &&
	    write(raw_fd, wrap_lines, sizeof(wrap_lines) - 1) < 0)
		restores_wrapping = false;
	if (raw_fd >= 0)
		tcsetattr(raw_fd, TCSANOW, &saved);
	raw_fd = -1;
}

void terminal_restore_wrapping_too(void)
{
	restores_wrapping = true;
}

static void restore_and_die(int number)
{
	terminal_restore();
	raise(number);
}

static void catch_fatal_signals(void)
{
	static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGILL,	 SIGTRAP, SIGABRT,
				     SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
				     SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS };
	const struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++) {
		struct sigaction old;

		if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, NULL);
	}
}

bool terminal_make_raw(int fd)
{
	if (tcgetattr(fd, &saved) != 0 || tcgetpgrp(fd) != getpgrp())
		return false;

	struct termios raw = saved;

	cfmakeraw(&raw);
	raw.c_oflag = saved.c_oflag; /* pmuvm's own lines still need their carriage returns */
	raw_fd = fd;
	catch_fatal_signals();
	return tcsetattr(fd, TCSANOW, &raw) == 0;
}
