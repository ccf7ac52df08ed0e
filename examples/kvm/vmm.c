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

#define ENTRY 0x1000 /* where the Makefile links the guest */

static _Alignas(4096) char ram[0x10000];
static struct kvm_run *run;
static int vm, vcpu;

static int check(long result, const char *what)
{
	if (result == -1)
		err(1, "%s", what);
	return (int)result;
}
#define KVM(fd, request, argument) check(ioctl(fd, KVM_##request, argument), "KVM_" #request)

/* A counter may have overflowed. This ends KVM_RUN even if that has not yet begun. */
static void on_signal(int number)
{
	run->immediate_exit = 1;
}

static void create_vm(const char *guest)
{
	const struct kvm_userspace_memory_region slot = { 0, 0, 0, sizeof(ram), (uintptr_t)ram };
	const struct kvm_regs regs = { .rip = ENTRY, .rsp = ENTRY, .rflags = 2 };
	struct kvm_sregs sregs;

	check(read(check(open(guest, O_RDONLY), guest), ram + ENTRY, sizeof(ram) - ENTRY), guest);
	vm = KVM(check(open("/dev/kvm", O_RDWR), "/dev/kvm"), CREATE_VM, 0UL);
	KVM(vm, SET_TSS_ADDR, 0xfffbd000UL);
	KVM(vm, SET_USER_MEMORY_REGION, &slot);
	vcpu = KVM(vm, CREATE_VCPU, 0UL);
	KVM(vcpu, GET_SREGS, &sregs);
	sregs.cs.base = sregs.cs.selector = 0;
	KVM(vcpu, SET_SREGS, &sregs);
	KVM(vcpu, SET_REGS, &regs);
	run = mmap(NULL, 2 * 4096, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0); /* with I/O data */
	check((long)run, "mmap");
}

/* The guest finds the PMU in CPUID leaf 0xA, and its accesses to the PMU's MSRs come to us. */
static void attach_pmu(const struct vpmu *pmu)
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
	KVM(vm, ENABLE_CAP, &exits);
	KVM(vm, X86_SET_MSR_FILTER, &filter);

	vpmu_cpuid(pmu, 0xa, 0, leaf);
	const struct {
		uint32_t count, padding; /* struct kvm_cpuid2 */
		struct kvm_cpuid_entry2 entry;
	} cpuid = { 1, 0, { 0xa, .eax = leaf[0], leaf[1], leaf[2], leaf[3] } };
	KVM(vcpu, SET_CPUID2, &cpuid);
}

/* The guest never leaves ring 0, so there is no call of vpmu_source_set_mode(). */
static void run_until_halt(struct vpmu_source *source, struct vpmu *pmu)
{
	uint64_t *const data = (uint64_t *)&run->msr.data;

	while (run->exit_reason != KVM_EXIT_HLT) {
		if (ioctl(vcpu, KVM_RUN, 0UL) < 0) {
			check(errno == EINTR ? 0 : -1, "KVM_RUN");
			run->immediate_exit = 0;
			vpmu_source_poll(source);
		} else if (run->exit_reason == KVM_EXIT_X86_RDMSR) {
			run->msr.error = vpmu_read(pmu, run->msr.index, data) != VPMU_ACCESS_OK;
		} else if (run->exit_reason == KVM_EXIT_X86_WRMSR) {
			run->msr.error = vpmu_write(pmu, run->msr.index, *data) != VPMU_ACCESS_OK;
		} else if (run->exit_reason == KVM_EXIT_IO) {
			putchar(((char *)run)[run->io.data_offset]);
		} else if (run->exit_reason != KVM_EXIT_HLT) {
			errx(1, "unexpected exit %u", run->exit_reason);
		}
		if (vpmu_interrupt(pmu))
			KVM(vcpu, NMI, 0UL);
	}
}

int main(int argc, char **argv)
{
	struct vpmu_source_config config = { sizeof(config), VPMU_SOURCE_PERF, .signal = SIGUSR1 };
	struct vpmu_source *source = vpmu_source_open(&config, NULL);
	struct vpmu_error error;

	config.kind = VPMU_SOURCE_CLOCK; /* for a host with no PMU */
	source = source ? source : vpmu_source_open(&config, &error);
	struct vpmu *pmu = source ? vpmu_create("intel,counters=4", source, &error) : NULL;
	if (!pmu)
		errx(1, "%s", error.message);

	create_vm(argc > 1 ? argv[1] : "guest.bin");
	signal(SIGUSR1, on_signal);
	attach_pmu(pmu);
	run_until_halt(source, pmu);
	printf("vmm: %ju PMIs in %ju cycles, from the %s\n", (uintmax_t)vpmu_interrupts_raised(pmu),
	       (uintmax_t)vpmu_total(pmu, VPMU_EVENT_CYCLES), vpmu_source_describe(source));
	vpmu_destroy(pmu);
	vpmu_source_close(source);
	return 0;
}
