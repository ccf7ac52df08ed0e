/* SPDX-License-Identifier: MIT */
/* The least that gives a KVM guest a PMU: one vCPU in real mode, whose PMIs are NMIs. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vpmu.h>

#define RAM_SIZE    0x10000
#define ENTRY	    0x1000 /* where the Makefile links the guest */
#define TSS_ADDRESS 0xfffbd000UL

#define CHECKED(call) checked(call, #call)

static struct kvm_run *run;

static int checked(int result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

static void *map(size_t size, int flags, int fd)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

/* A counter may have overflowed. This ends KVM_RUN even if that has not yet begun. */
static void on_signal(int number)
{
	run->immediate_exit = 1;
}

static int create_vcpu(int kvm, int vm, const char *guest)
{
	char *ram = map(RAM_SIZE, MAP_ANONYMOUS, -1);
	const struct kvm_userspace_memory_region slot = { .memory_size = RAM_SIZE,
							  .userspace_addr = (uintptr_t)ram };
	const struct kvm_regs regs = { .rip = ENTRY, .rsp = ENTRY, .rflags = 2 };
	const int vcpu = CHECKED(ioctl(vm, KVM_CREATE_VCPU, 0UL));
	struct kvm_sregs sregs;

	checked((int)read(checked(open(guest, O_RDONLY), guest), ram + ENTRY, RAM_SIZE - ENTRY),
		guest);
	CHECKED(ioctl(vm, KVM_SET_TSS_ADDR, TSS_ADDRESS));
	CHECKED(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &slot));
	CHECKED(ioctl(vcpu, KVM_GET_SREGS, &sregs));
	sregs.cs.base = sregs.cs.selector = 0;
	CHECKED(ioctl(vcpu, KVM_SET_SREGS, &sregs));
	CHECKED(ioctl(vcpu, KVM_SET_REGS, &regs));
	run = map(CHECKED(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0UL)), 0, vcpu);
	return vcpu;
}

/* The guest finds the PMU in CPUID leaf 0xA, and its accesses to the PMU's MSRs come to us. */
static void attach_pmu(int vm, int vcpu, const struct vpmu *pmu)
{
	static uint8_t deny_all[0x600]; /* as large as KVM lets a range's bitmap be */
	const struct kvm_enable_cap exits = { KVM_CAP_X86_USER_SPACE_MSR,
					      .args = { KVM_MSR_EXIT_REASON_FILTER } };
	struct kvm_msr_filter filter = { .flags = KVM_MSR_FILTER_DEFAULT_ALLOW };
	const struct vpmu_register_range *ranges;
	const size_t count = vpmu_register_ranges(pmu, &ranges);
	uint32_t leaf[4] = { 0 };

	if (count > KVM_MSR_FILTER_MAX_RANGES)
		errx(1, "this PMU has more ranges of MSRs than KVM's filter; merge them");
	for (size_t i = 0; i < count; i++)
		filter.ranges[i] =
			(struct kvm_msr_filter_range){ KVM_MSR_FILTER_READ | KVM_MSR_FILTER_WRITE,
						       ranges[i].count, ranges[i].first, deny_all };
	CHECKED(ioctl(vm, KVM_ENABLE_CAP, &exits));
	CHECKED(ioctl(vm, KVM_X86_SET_MSR_FILTER, &filter));

	vpmu_cpuid(pmu, 0xa, 0, leaf);
	const struct {
		uint32_t count, padding; /* struct kvm_cpuid2 */
		struct kvm_cpuid_entry2 entry;
	} cpuid = { 1, 0, { 0xa, .eax = leaf[0], leaf[1], leaf[2], leaf[3] } };
	CHECKED(ioctl(vcpu, KVM_SET_CPUID2, &cpuid));
}

/* The guest never leaves ring 0, so there is no call of vpmu_source_set_mode(). */
static void run_until_halt(int vcpu, struct vpmu_source *source, struct vpmu *pmu)
{
	for (;;) {
		if (ioctl(vcpu, KVM_RUN, 0UL) < 0) {
			if (errno != EINTR)
				err(1, "KVM_RUN");
			run->immediate_exit = 0;
			vpmu_source_poll(source);
		} else if (run->exit_reason == KVM_EXIT_X86_RDMSR) {
			run->msr.error = vpmu_read(pmu, run->msr.index,
						   (uint64_t *)&run->msr.data) != VPMU_ACCESS_OK;
		} else if (run->exit_reason == KVM_EXIT_X86_WRMSR) {
			run->msr.error =
				vpmu_write(pmu, run->msr.index, run->msr.data) != VPMU_ACCESS_OK;
		} else if (run->exit_reason == KVM_EXIT_IO) {
			putchar(((char *)run)[run->io.data_offset]);
		} else if (run->exit_reason == KVM_EXIT_HLT) {
			return;
		} else {
			errx(1, "unexpected exit %u", run->exit_reason);
		}
		if (vpmu_interrupt(pmu))
			CHECKED(ioctl(vcpu, KVM_NMI, 0UL));
	}
}

int main(int argc, char **argv)
{
	struct vpmu_source_config config = { sizeof(config), VPMU_SOURCE_PERF, .signal = SIGUSR1 };
	struct vpmu_source *source = vpmu_source_open(&config, NULL);
	struct vpmu_error error;

	if (argc != 2)
		errx(2, "name the guest: %s guest.bin", argv[0]);
	config.kind = VPMU_SOURCE_CLOCK; /* for a host with no PMU */
	source = source ? source : vpmu_source_open(&config, &error);
	struct vpmu *pmu = source ? vpmu_create("intel,counters=4", source, &error) : NULL;
	if (!pmu)
		errx(1, "%s", error.message);

	const int kvm = CHECKED(open("/dev/kvm", O_RDWR));
	const int vm = CHECKED(ioctl(kvm, KVM_CREATE_VM, 0UL));
	const int vcpu = create_vcpu(kvm, vm, argv[1]);

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART },
		  NULL);
	attach_pmu(vm, vcpu, pmu);
	run_until_halt(vcpu, source, pmu);
	printf("vmm: %ju PMIs in %ju cycles, from the %s\n", (uintmax_t)vpmu_interrupts_raised(pmu),
	       (uintmax_t)vpmu_total(pmu, VPMU_EVENT_CYCLES), vpmu_source_describe(source));
	vpmu_destroy(pmu);
	vpmu_source_close(source);
	return 0;
}
