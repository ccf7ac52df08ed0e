/* SPDX-License-Identifier: MIT */
#include "vmm/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "devices/virtio/fs/landlock.h"
#include "vmm/attach.h"
#include "vmm/kvm/kvm.h"
#include "vmm/terminal.h"

#define RESOLVER_SETTINGS "/etc/resolv.conf"

/* From 2.42, glibc sends TCGETS2 and TCSETS2. Their structure's header clashes with glibc's. */
#define TERMIOS2_SIZE 44
#define GET_TERMIOS2  _IOR('T', 0x2a, char[TERMIOS2_SIZE])
#define SET_TERMIOS2  _IOW('T', 0x2b, char[TERMIOS2_SIZE])

#define PERF_IOCTL_TYPE '$'
#define IOCTL_TYPE_MASK (_IOC_TYPEMASK << _IOC_TYPESHIFT)

/* By name, since no host has them all. */
static const char *const always[] = {
	/* memory, threads, time and signals */
	"brk",
	"munmap",
	"mremap",
	"madvise",
	"futex",
	"rseq",
	"set_robust_list",
	"sched_yield",
	"sched_getaffinity",
	"exit",
	"exit_group",
	"wait4",
	"getpid",
	"getpgrp",
	"gettid",
	"getuid",
	"geteuid",
	"getgid",
	"getegid",
	"getrandom",
	"getrusage",
	"sysinfo",
	"clock_gettime",
	"clock_nanosleep",
	"nanosleep",
	"gettimeofday",
	"time",
	"timer_create",
	"timer_settime",
	"timer_delete",
	"rt_sigaction",
	"rt_sigprocmask",
	"rt_sigreturn",
	"restart_syscall",
	"sigaltstack",
	/* descriptors that are already open */
	"read",
	"readv",
	"pread64",
	"preadv",
	"preadv2",
	"write",
	"writev",
	"pwrite64",
	"pwritev",
	"pwritev2",
	"lseek",
	"close",
	"dup",
	"fstat",
	"newfstatat",
	"statx",
	"fsync",
	"fdatasync",
	"ftruncate",
	"fallocate",
	"poll",
	"ppoll",
	"eventfd2",
	"accept4",
	"recvmsg",
	"recvfrom",
	"sendmsg",
	"sendto",
	"shutdown",
	NULL,
};

static const char *const for_files[] = {
	"openat", "openat2",  "rename", "renameat", "renameat2",
	"unlink", "unlinkat", "linkat", NULL,
};

static const char *const for_shares[] = {
	"getdents64", "readlinkat", "fstatfs",	"mkdirat",	     "mknodat",
	"symlinkat",  "fchmod",	    "fchmodat", "fchmodat2",	     "fchown",
	"fchownat",   "utimensat",  "chmod",	"name_to_handle_at", NULL,
};

static const char *const for_disks[] = { "fadvise64", NULL };

static const char *const for_user_network[] = {
	"connect",    "bind",	     "listen",	    "accept", "setsockopt",
	"getsockopt", "getsockname", "getpeername", NULL,
};

static void report_refusal(int number, siginfo_t *info, void *context)
{
	char line[128];
	const int length = snprintf(
		line, sizeof(line),
		"pmuvm: the sandbox refused system call %d; report this, and meanwhile use --sandbox off\n",
		info->si_syscall);

	terminal_restore();
	if (write(STDERR_FILENO, line, (size_t)length) < 0)
		_exit(VMM_ERROR_FAILED);
	_exit(VMM_ERROR_FAILED);
}

static int add_rules(scmp_filter_ctx filter, uint32_t action, const char *const *names)
{
	int result = 0;

	for (; *names && !result; names++) {
		const int number = seccomp_syscall_resolve_name(*names);

		if (number >= 0)
			result = seccomp_rule_add(filter, action, number, 0);
	}
	return result;
}

static int allow_if(scmp_filter_ctx filter, int call, unsigned int argument, uint64_t mask,
		    uint64_t value)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
				SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

static int allow_both(scmp_filter_ctx filter, int call, struct scmp_arg_cmp first,
		      struct scmp_arg_cmp second)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 2, first, second);
}

/* The kernel takes these arguments as an int, and ignores their upper half. */
static struct scmp_arg_cmp int_is(unsigned int argument, uint32_t value)
{
	return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value);
}

static int allow_ioctls_of(scmp_filter_ctx filter, uint32_t type)
{
	return allow_if(filter, SCMP_SYS(ioctl), 1, IOCTL_TYPE_MASK, type << _IOC_TYPESHIFT);
}

/* No new code, no new process, and no signal to another. */
static int allow_memory_and_threads(scmp_filter_ctx filter)
{
	int result = allow_if(filter, SCMP_SYS(mmap), 2, PROT_EXEC, 0);

	result = result ?: allow_if(filter, SCMP_SYS(mprotect), 2, PROT_EXEC, 0);
	result = result ?: allow_if(filter, SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD);
	/* A filter cannot see clone3's flags; libc falls back to clone. */
	result = result ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
	result = result ?: allow_if(filter, SCMP_SYS(tgkill), 0, UINT32_MAX, (uint64_t)getpid());
	return result ?: allow_if(filter, SCMP_SYS(prctl), 0, UINT32_MAX, PR_SET_NAME);
}

/*
 * Nothing that types into the terminal, or makes a descriptor send signals. O_ASYNC alone would:
 * a terminal then signals its foreground processes.
 */
static int allow_descriptor_controls(scmp_filter_ctx filter)
{
	static const uint32_t ioctls[] = { TCGETS,    TCSETS,	  GET_TERMIOS2, SET_TERMIOS2,
					   TIOCGPGRP, TIOCGWINSZ, FIONREAD,	FIONBIO };
	static const uint32_t fcntls[] = { F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL };
	int result = allow_both(filter, SCMP_SYS(fcntl), int_is(1, F_SETFL),
				SCMP_A2(SCMP_CMP_MASKED_EQ, O_ASYNC, 0));

	result = result ?:
			  allow_both(filter, SCMP_SYS(setsockopt), int_is(1, IPPROTO_TCP),
				     int_is(2, TCP_NODELAY));
	for (size_t i = 0; i < G_N_ELEMENTS(ioctls); i++)
		result = result ?: allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, ioctls[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(fcntls); i++)
		result = result ?: allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, fcntls[i]);
	return result;
}

/*
 * A vCPU's thread opens perf events on itself whenever its guest asks, and has them signal it.
 * F_SETOWN_EX names that thread behind a pointer, so only Landlock can keep such signals inside.
 */
static int allow_kvm_and_perf(scmp_filter_ctx filter)
{
	int result = allow_ioctls_of(filter, KVMIO);

	result = result ?: allow_ioctls_of(filter, PERF_IOCTL_TYPE);
	/* With another flag, the 0 would be a cgroup's descriptor and not the calling thread. */
	result = result ?:
			  allow_both(filter, SCMP_SYS(perf_event_open), int_is(1, 0),
				     int_is(4, PERF_FLAG_FD_CLOEXEC));
	result = result ?: allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETOWN_EX);
	result = result ?:
			  allow_both(filter, SCMP_SYS(fcntl), int_is(1, F_SETSIG),
				     int_is(2, KVM_KICK_SIGNAL));
	return result ?:
			allow_both(filter, SCMP_SYS(fcntl), int_is(1, F_SETFL), int_is(2, O_ASYNC));
}

static int allow_user_network(scmp_filter_ctx filter)
{
	int result = add_rules(filter, SCMP_ACT_ALLOW, for_user_network);

	result = result ?: allow_if(filter, SCMP_SYS(socket), 0, UINT32_MAX, AF_INET);
	result = result ?: allow_if(filter, SCMP_SYS(socket), 0, UINT32_MAX, AF_INET6);
	/* For a name server like fe80::1%eth0, libslirp calls if_nametoindex(), which tries these.
	 */
	result = result ?:
			  seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 1,
					   int_is(0, AF_UNIX));
	return result ?: allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, SIOCGIFINDEX);
}

/* A migration hands the images over. */
static int allow_disk_locks(scmp_filter_ctx filter)
{
	int result = add_rules(filter, SCMP_ACT_ALLOW, for_disks);

	result = result ?: allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, F_OFD_GETLK);
	return result ?: allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, F_OFD_SETLK);
}

struct needs {
	GArray *paths; /* of struct landlock_path */
	bool kvm, disks, shares, user_network;
	GError *error;
};

static int filter_system_calls(const struct needs *needs)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_TRAP);
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) : -ENOMEM;

	result = result ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
	result = result ?: add_rules(filter, SCMP_ACT_ALLOW, always);
	result = result ?: allow_memory_and_threads(filter);
	result = result ?: allow_descriptor_controls(filter);
	/* Libraries look for locale and settings files at odd moments, and do without them. */
	result = result ?:
			  add_rules(filter,
				    needs->paths->len ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EACCES),
				    for_files);
	if (needs->kvm)
		result = result ?: allow_kvm_and_perf(filter);
	if (needs->disks)
		result = result ?: allow_disk_locks(filter);
	if (needs->shares)
		result = result ?: add_rules(filter, SCMP_ACT_ALLOW, for_shares);
	if (needs->user_network)
		result = result ?: allow_user_network(filter);
	result = result ?: seccomp_load(filter);
	seccomp_release(filter);
	return result;
}

static void need_path(struct needs *needs, const char *path, bool read_only)
{
	g_array_append_vals(needs->paths, &(struct landlock_path){ path, read_only }, 1);
}

static void find_needs(const GPtrArray *attachments, struct needs *needs)
{
	for (guint i = 0; attachments && i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		needs->disks |= attachment->kind == ATTACH_DISK;
		needs->shares |= attachment->kind == ATTACH_SHARE;
		needs->user_network |= attachment->kind == ATTACH_NET_USER;
		if (attachment->kind == ATTACH_SHARE)
			need_path(needs, attachment->path, attachment->read_only);
	}
	if (needs->user_network && access(RESOLVER_SETTINGS, R_OK) == 0)
		need_path(needs, RESOLVER_SETTINGS, true);
}

/* Landlock binds only the thread that asks for it. NULL stands for the main one. */
static void confine_thread(struct vcpu *vcpu, void *opaque)
{
	struct needs *needs = opaque;

	if (!needs->error && (!vcpu || vcpu->index < vcpu->machine->threads))
		landlock_confine((const void *)needs->paths->data, needs->paths->len,
				 &needs->error);
}

bool sandbox_enter(struct machine *machine, const char *writable_folder, GError **error)
{
	const struct sigaction action = { .sa_sigaction = report_refusal, .sa_flags = SA_SIGINFO };
	g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct landlock_path));
	struct needs needs = { .paths = paths, .kvm = machine->config.engine == &kvm_engine };

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	return true; /* a sanitizer traces the process, reads /proc and opens its log */
#endif
	find_needs(machine->config.attachments, &needs);
	if (writable_folder)
		need_path(&needs, writable_folder, false);
	/* Otherwise the filter alone lets no file be opened and no signal out. */
	if (paths->len || needs.kvm) {
		machine_on_vcpus(machine, confine_thread, &needs);
		confine_thread(NULL, &needs);
	}
	if (needs.error) {
		g_propagate_error(error, needs.error);
		return false;
	}
	sigaction(SIGSYS, &action, NULL);

	const int result = filter_system_calls(&needs);

	return result == 0 ||
	       fail(error, "cannot filter system calls (%s); use --sandbox off to run without that",
		    g_strerror(-result));
}
