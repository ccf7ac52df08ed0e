/* SPDX-License-Identifier: MIT */
/*
 * What `pmuvm exec` and its guest's init say to each other. Both are built together, for one
 * architecture, so the messages are plain structures and have no version.
 *
 *   guest: READY
 *   host:  before a snapshot, any number of PREPARE_SHARE, and PREPARE, which is answered by READY
 *   host:  any number of HIDE, SHARE, ARGUMENT and VARIABLE; then FOLDER, GROUPS and START
 *   guest: STARTED, any number of STDOUT and STDERR
 *   guest: for each of a JIT's symbol files, JIT_FILE, any number of JIT_DATA, and JIT_END
 *   guest: ENDED
 *   host:  meanwhile SIGNAL, RESIZE and READER_GONE; after ENDED it stops the machine
 *
 * A measured guest uses the engine's calls (vmm/soft/calls.h) in place of the ports. It sends no
 * READY, STARTED or JIT files, and gets nothing after START.
 */
#ifndef TOOLS_PMUVM_EXEC_PROTOCOL_H
#define TOOLS_PMUVM_EXEC_PROTOCOL_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <termios.h>
#include <time.h>

/* Input has a port to itself, so that a command that reads none cannot hold up a signal. */
#define EXEC_MESSAGE_PORT "pmuvm.messages"
#define EXEC_INPUT_PORT	  "pmuvm.input"
#define EXEC_ROOT_TAG	  "pmuvm.root"

/* On the kernel's command line, which makes it one of init's variables. */
#define EXEC_MEASURED_VARIABLE "pmuvm_measured"

/*
 * A measured guest never learns the current folder's path. It has that folder here, beneath the
 * host's nearest parents of it. The parent N levels up has the tag EXEC_PARENT_TAG and the digit N.
 */
#define EXEC_FIXED_TOP	   "/up3"
#define EXEC_FIXED_FOLDER  EXEC_FIXED_TOP "/up2/up1/work"
#define EXEC_FIXED_PARENTS 3
#define EXEC_PARENT_TAG	   "pmuvm.up"

/* In the initramfs: the modules, whose names sort in the order of loading. */
#define EXEC_MODULE_FOLDER "modules"

/* Twice Linux's limit on one argument with 4K pages, and room for its limit on groups. */
#define MESSAGE_MAX_SIZE (256 * 1024)

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND	127
#define EXIT_BY_SIGNAL	128

enum message_type {
	MESSAGE_READY,
	MESSAGE_PREPARE_SHARE, /* struct exec_share, with no path */
	MESSAGE_PREPARE,
	MESSAGE_HIDE,	  /* text: a file of the host's that the command must not find */
	MESSAGE_SHARE,	  /* struct exec_share */
	MESSAGE_ARGUMENT, /* text */
	MESSAGE_VARIABLE, /* text: NAME=VALUE */
	MESSAGE_FOLDER,	  /* text */
	MESSAGE_GROUPS,	  /* gid_t[] */
	MESSAGE_START,	  /* struct exec_settings */
	MESSAGE_STARTED,
	MESSAGE_STDOUT,	     /* bytes */
	MESSAGE_STDERR,	     /* bytes */
	MESSAGE_SIGNAL,	     /* int: its number */
	MESSAGE_RESIZE,	     /* struct winsize */
	MESSAGE_READER_GONE, /* int: 1 or 2 */
	MESSAGE_JIT_FILE,    /* text: its path */
	MESSAGE_JIT_DATA,    /* bytes */
	MESSAGE_JIT_END,
	MESSAGE_ENDED, /* struct exec_outcome */
};

struct exec_share {
	char tag[40];
	char path[PATH_MAX];
	bool read_only;
};

/* What the command gets as a standard stream. */
enum stream_kind {
	STREAM_NULL,
	STREAM_PIPE,
	STREAM_FILE, /* a stdout that must not look like a pipe */
	STREAM_TERMINAL,
	STREAM_ON_DEMAND, /* a measured command's stdin */
	STREAM_AS_STDOUT, /* a stderr that is the same file, and so must keep its order with it */
};

#define STANDARD_STREAMS 3

struct exec_settings {
	uid_t uid;
	gid_t gid;
	mode_t umask;
	struct rlimit limits[RLIMIT_NLIMITS];
	struct timespec date;
	char host_name[HOST_NAME_MAX + 1];
	bool has_user_network;
	bool has_kvm;
	enum stream_kind streams[STANDARD_STREAMS];
	struct termios terminal_modes;
	struct winsize window;
};

/* What the guest's kernel logged about any process, since a parent such as perf may hide it. */
enum exec_trouble {
	TROUBLE_OUT_OF_MEMORY = 1 << 0,
};

enum discard_kind {
	DISCARD_NEW,
	DISCARD_CHANGE,
	DISCARD_REMOVAL
};

#define DISCARD_EXAMPLES 3

/* What the command did to files outside the shares. */
struct exec_discards {
	uint32_t count;
	struct discard {
		uint32_t kind;
		uint32_t folder_length; /* of the path's start that is a folder to share, or 0 */
		char path[PATH_MAX];
	} examples[DISCARD_EXAMPLES];
};

#define KERNEL_RELEASE_SIZE 65

struct exec_outcome {
	uint8_t status; /* as a shell gives it */
	uint8_t troubles;
	uint8_t signal; /* that killed the command, or 0 */
	char kernel_release[KERNEL_RELEASE_SIZE];
	struct exec_discards discards;
};

struct message {
	uint32_t type;
	uint32_t size;
	union {
		char text[MESSAGE_MAX_SIZE + 1]; /* the receiver adds the NUL */
		int number;
		struct winsize window;
		struct exec_share share;
		struct exec_settings settings;
		struct exec_outcome outcome;
	};
};

/* Where perf looks for a process's symbol map. */
#define JIT_MAP_FOLDER "/tmp"
/* The last line of each map that exec has copied to the host. To perf it is an empty symbol. */
#define JIT_MAP_MARK "0 0 [copied by pmuvm exec]\n"

/* The PID in the name of a symbol map, perf-PID.map, or 0 if it is no such name. */
pid_t jit_map_pid(const char *name);
/* The same for a jitdump file, jit-PID.dump. */
pid_t jit_dump_pid(const char *name);

/* Writes it all, even to a descriptor that does not block. False with errno. */
bool write_fully(int fd, const void *data, size_t size);

/* How messages travel. At first they are written to and read from their descriptor. */
struct message_transport {
	bool (*write)(int fd, const void *data, size_t size);
	bool (*read)(int fd, void *data, size_t size);
};

void message_set_transport(struct message_transport transport);

/* From any thread. */
bool message_send(int fd, enum message_type type, const void *data, size_t size);
/* The same, with bytes that wait in a pipe. It moves their pages, and copies nothing. */
bool message_splice(int fd, enum message_type type, int pipe, size_t size);

/* False at the end of the stream, or for a message that is too long. */
bool message_receive(int fd, struct message *message);

#endif
