/* SPDX-License-Identifier: MIT */
#include "vpmu/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

static int linux_open(const struct vpmu_host *host, const struct perf_event_attr *attr,
		      pid_t thread, int signal)
{
	struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = thread };
	/* A sandbox can allow "this thread" without knowing any thread's number. */
	int fd = (int)syscall(SYS_perf_event_open, attr, thread == gettid() ? 0 : thread, -1, -1,
			      PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (signal && (fcntl(fd, F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, signal) ||
		       fcntl(fd, F_SETFL, O_ASYNC))) {
		int code = errno;

		close(fd);
		return -code;
	}
	return fd;
}

static void linux_close(const struct vpmu_host *host, int fd)
{
	close(fd);
}

static bool linux_read(const struct vpmu_host *host, int fd, uint64_t *count)
{
	return read(fd, count, sizeof(*count)) == sizeof(*count);
}

static void linux_enable(const struct vpmu_host *host, int fd, bool on)
{
	ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void linux_set_period(const struct vpmu_host *host, int fd, uint64_t period)
{
	ioctl(fd, PERF_EVENT_IOC_PERIOD, &period);
}

static struct perf_event_mmap_page *linux_map(const struct vpmu_host *host, int fd)
{
	void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

	return page == MAP_FAILED ? NULL : page;
}

static void linux_unmap(const struct vpmu_host *host, struct perf_event_mmap_page *page)
{
	munmap(page, getpagesize());
}

static uint64_t linux_nanoseconds(const struct vpmu_host *host, clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * VPMU_NS_PER_SECOND + now.tv_nsec;
}

static enum vpmu_vendor linux_vendor(const struct vpmu_host *host)
{
#if defined(__x86_64__) || defined(__i386__)
	unsigned int eax, ebx, ecx, edx;

	__cpuid(0, eax, ebx, ecx, edx);
	if (ebx == signature_INTEL_ebx)
		return VPMU_VENDOR_INTEL;
	if (ebx == signature_AMD_ebx)
		return VPMU_VENDOR_AMD;
#endif
	return VPMU_VENDOR_NONE;
}

const struct vpmu_host vpmu_linux_host = {
	.open = linux_open,
	.close = linux_close,
	.read = linux_read,
	.enable = linux_enable,
	.set_period = linux_set_period,
	.map = linux_map,
	.unmap = linux_unmap,
	.nanoseconds = linux_nanoseconds,
	.vendor = linux_vendor,
};
