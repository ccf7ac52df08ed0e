/* SPDX-License-Identifier: MIT */
/* The QMP commands that only libvirt needs. Each is given a struct emulator. */
#ifndef TOOLS_PMUVM_LIBVIRT_QUERIES_H
#define TOOLS_PMUVM_LIBVIRT_QUERIES_H

#include "tools/pmuvm/libvirt/channel.h"

struct emulator {
	struct request request;
	bool monitor_is_open;
	struct serial *serial; /* or NULL */
	GPtrArray *channels;
	pid_t *idle_threads; /* one for each vCPU that shares the first one's thread; or NULL */
};

/* What the emulator can do, */
extern const struct qmp_command capability_queries[];
/* what a running domain has, */
extern const struct qmp_command domain_queries[];
/* the properties of its vCPUs and balloon, */
extern const struct qmp_command property_queries[];
/* and what it cannot do. */
extern const struct qmp_command refused_commands[];

json_t *query_schema(const struct qmp_call *call, GError **error);
json_t *answer_empty_list(const struct qmp_call *call, GError **error);

#endif
