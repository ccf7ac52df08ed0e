/* SPDX-License-Identifier: MIT */
/* Makes and unmakes a KVM virtual machine and its vCPUs. */
#include "vmm/kvm/kvm.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/dirty_log.h"

#define DEFAULT_DEVICE "/dev/kvm"
#define NS_PER_US      1000

bool kvm_call_named(int fd, unsigned long request, unsigned long argument, const char *name,
		    GError **error)
{
	return ioctl(fd, request, argument) >= 0 ||
	       fail(error, "the host's KVM refused %s (%s); see `pmuvm probe`", name,
		    g_strerror(errno));
}

int kvm_check_extension(const struct kvm_vm *vm, uint32_t capability)
{
	return ioctl(vm->fd, KVM_CHECK_EXTENSION, (unsigned long)capability);
}

bool kvm_enable_cap(const struct kvm_vm *vm, uint32_t capability, uint64_t argument, GError **error)
{
	const struct kvm_enable_cap cap = { .cap = capability, .args = { argument } };

	return kvm_call(vm->fd, KVM_ENABLE_CAP, &cap, error);
}

const char *kvm_device_path(void)
{
	const char *path = g_getenv(KVM_DEVICE_VARIABLE);

	return path && *path ? path : DEFAULT_DEVICE;
}

static bool open_vm(struct kvm_vm *vm, GError **error)
{
	const char *path = kvm_device_path();

	vm->system_fd = open(path, O_RDWR | O_CLOEXEC);
	if (vm->system_fd < 0 && !g_str_equal(path, DEFAULT_DEVICE))
		return fail(error, "cannot open %s (%s); correct or unset $" KVM_DEVICE_VARIABLE,
			    path, g_strerror(errno));
	if (vm->system_fd < 0)
		return fail(
			error, "cannot open %s (%s); %s", path, g_strerror(errno),
			errno == EACCES || errno == EPERM ?
				"join the group that owns it (sudo usermod -aG kvm $USER) and log in again" :
				"enable virtualization and load the kvm_intel or kvm_amd module");
	vm->fd = (int)TEMP_FAILURE_RETRY(ioctl(vm->system_fd, KVM_CREATE_VM, 0UL));
	if (vm->fd < 0)
		return fail(
			error,
			"%s cannot make a VM (%s); check that it is KVM's device and that no other hypervisor runs",
			path, g_strerror(errno));
	vm->run_size = (size_t)ioctl(vm->system_fd, KVM_GET_VCPU_MMAP_SIZE, 0UL);
	return true;
}

static bool map_memory(const struct kvm_vm *vm, uint32_t flags, GError **error)
{
	for (uint32_t i = 0; i < GUEST_MEMORY_MAX_REGIONS; i++) {
		const struct memory_region *region = &vm->machine->memory.regions[i];
		const struct kvm_userspace_memory_region slot = {
			.slot = i,
			.flags = flags,
			.guest_phys_addr = region->base,
			.memory_size = region->size,
			.userspace_addr = (uintptr_t)region->host,
		};

		if (region->size && !kvm_call(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot, error))
			return false;
	}
	return true;
}

static bool track_writes(struct machine *machine, bool on, GError **error)
{
	return map_memory(machine->engine_data, on ? KVM_MEM_LOG_DIRTY_PAGES : 0, error);
}

static bool collect_writes(struct machine *machine, GError **error)
{
	const struct kvm_vm *vm = machine->engine_data;
	const struct guest_memory *memory = &machine->memory;
	g_autofree uint64_t *pages = g_new0(uint64_t, dirty_log_words(memory));

	for (uint32_t i = 0; i < GUEST_MEMORY_MAX_REGIONS && memory->regions[i].size; i++) {
		const struct memory_region *region = &memory->regions[i];
		const struct kvm_dirty_log log = { .slot = i, .dirty_bitmap = pages };

		if (!kvm_call(vm->fd, KVM_GET_DIRTY_LOG, &log, error))
			return false;
		for (uint64_t page = 0; page < region->size >> GUEST_PAGE_SHIFT; page++)
			if (pages[page / PAGES_PER_WORD] >> page % PAGES_PER_WORD & 1)
				dirty_log_mark(memory, region->host + page * GUEST_PAGE_SIZE, 1);
	}
	return true;
}

/* A slot of size 0 is deleted. */
static bool rom_remapped(struct machine *machine, enum guest_rom rom, GError **error)
{
	const struct kvm_vm *vm = machine->engine_data;
	const struct memory_region *region = &machine->memory.roms[rom];
	const struct kvm_userspace_memory_region slot = {
		.slot = GUEST_MEMORY_MAX_REGIONS + rom,
		.flags = KVM_MEM_READONLY,
		.guest_phys_addr = region->base,
		.memory_size = machine->memory.rom_is_mapped[rom] ? region->size : 0,
		.userspace_addr = (uintptr_t)region->host,
	};

	return kvm_call(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot, error);
}

static uint64_t date(const struct machine *machine)
{
	return (uint64_t)g_get_real_time() * NS_PER_US;
}

static uint64_t now(const struct machine *machine)
{
	return (uint64_t)g_get_monotonic_time() * NS_PER_US;
}

static bool create_cpu(struct kvm_vm *vm, struct vcpu *vcpu, GError **error)
{
	struct kvm_cpu *cpu = g_new0(struct kvm_cpu, 1);

	vcpu->engine_data = cpu;
	cpu->vm = vm;
	cpu->vcpu = vcpu;
	cpu->fd = ioctl(vm->fd, KVM_CREATE_VCPU, (unsigned long)vcpu->index);
	if (cpu->fd < 0)
		return fail(error, "KVM cannot make vCPU %u (%s); lower --cpus", vcpu->index,
			    g_strerror(errno));

	void *run = mmap(NULL, vm->run_size, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->fd, 0);

	if (run == MAP_FAILED)
		return fail(error, "cannot map vCPU %u (%s); lower --cpus", vcpu->index,
			    g_strerror(errno));
	cpu->run = run;
	return vm->machine->config.board->kvm->create_cpu(cpu, error);
}

static bool create(struct machine *machine, GError **error)
{
	struct kvm_vm *vm = g_new(struct kvm_vm, 1);

	*vm = (struct kvm_vm){ .machine = machine, .system_fd = -1, .fd = -1 };
	machine->engine_data = vm;
	kvm_install_kick_handler();
	if (!open_vm(vm, error) || !map_memory(vm, 0, error) ||
	    !machine->config.board->kvm->create_vm(vm, error))
		return false;
	/* The clock source would count KVM's polling for an interrupt as the guest's cycles. */
	if (machine->config.source.kind == VPMU_SOURCE_CLOCK &&
	    !kvm_enable_cap(vm, KVM_CAP_HALT_POLL, 0, error))
		return false;
	for (uint32_t i = 0; i < machine->config.cpus; i++)
		if (!create_cpu(vm, &machine->vcpus[i], error))
			return false;
	return true;
}

static bool reset(struct machine *machine, GError **error)
{
	if (!kvm_return_to_power_on(machine->engine_data, error))
		return false;
	for (uint32_t i = 0; i < machine->config.cpus; i++)
		if (!machine->config.board->kvm->reset_cpu(machine->vcpus[i].engine_data, error))
			return false;
	return true;
}

static void set_irq(struct machine *machine, uint32_t number, bool level)
{
	const struct kvm_vm *vm = machine->engine_data;
	const struct kvm_irq_level line = { .irq = number, .level = level };
	GError *error = NULL;

	if (!kvm_call(vm->fd, KVM_IRQ_LINE, &line, &error))
		machine_fail(machine, error);
}

static bool assign_ioeventfd(struct machine *machine, uint64_t address, int eventfd, bool assigned)
{
	const struct kvm_vm *vm = machine->engine_data;
	const struct kvm_ioeventfd request = {
		.addr = address,
		.len = sizeof(uint16_t),
		.fd = eventfd,
		.flags = assigned ? 0 : KVM_IOEVENTFD_FLAG_DEASSIGN,
	};

	return kvm_call(vm->fd, KVM_IOEVENTFD, &request, NULL);
}

static const struct view_ops *view_ops(const struct board *board)
{
	return board->kvm->view_ops;
}

static void destroy(struct machine *machine)
{
	struct kvm_vm *vm = machine->engine_data;

	for (uint32_t i = 0; i < machine->config.cpus && machine->vcpus[i].engine_data; i++) {
		struct kvm_cpu *cpu = machine->vcpus[i].engine_data;

		if (cpu->run)
			munmap(cpu->run, vm->run_size);
		if (cpu->fd >= 0)
			close(cpu->fd);
		g_free(cpu->arch);
		g_free(cpu);
	}
	if (vm->fd >= 0)
		close(vm->fd);
	if (vm->system_fd >= 0)
		close(vm->system_fd);
	g_clear_pointer(&vm->power_on_state, g_byte_array_unref);
	g_free(vm->arch);
	g_free(vm);
}

const struct engine kvm_engine = {
	.name = "kvm",
	.has_irqchip = true,
	.signal = KVM_KICK_SIGNAL,
	.create = create,
	.reset = reset,
	.transfer = kvm_transfer,
	.run = kvm_cpu_run,
	.kick = kvm_cpu_kick,
	.set_irq = set_irq,
	.track_writes = track_writes,
	.collect_writes = collect_writes,
	.assign_ioeventfd = assign_ioeventfd,
	.rom_remapped = rom_remapped,
	.date = date,
	.now = now,
	.view_ops = view_ops,
	.destroy = destroy,
};
