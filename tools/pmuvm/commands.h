/* SPDX-License-Identifier: MIT */
/* pmuvm's subcommands. Each gets the arguments from its own name on, and returns the exit status.
 */
#ifndef TOOLS_PMUVM_COMMANDS_H
#define TOOLS_PMUVM_COMMANDS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

int command_compare(int argc, char **argv);
int command_measure(int argc, char **argv);
int command_exec(int argc, char **argv);
int command_fuzz(int argc, char **argv);
int command_domain(int argc, char **argv);
int command_probe(int argc, char **argv);
int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
int command_stat(int argc, char **argv);
int command_replay(int argc, char **argv);
int command_run(int argc, char **argv);

/* For a command that takes options only. */
bool parse_options(GOptionContext *context, int argc, char **argv, GError **error);

/* The text's place among the names. With no text it is the first. */
bool parse_choice(const char *option, const char *text, const char *const *names, uint32_t *choice,
		  GError **error);

/* Prints and frees the error, and returns the exit status that goes with it. */
int report_error(GError *error);

#endif
