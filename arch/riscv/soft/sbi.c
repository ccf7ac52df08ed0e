/* SPDX-License-Identifier: MIT */
/* pmuvm as the guest's firmware: the Supervisor Binary Interface, version 2.0. */
#include "arch/riscv/soft/soft.h"
#include "vmm/console.h"

#define SPEC_VERSION	  (2 << 24)
#define IMPLEMENTATION_ID 0x706d75 /* "pmu"; it has no registered number */

/* Beyond enum vpmu_sbi_error, since the PMU never gives these. */
enum {
	SBI_ERR_INVALID_ADDRESS = -5,
	SBI_ERR_ALREADY_AVAILABLE = -6,
};

enum {
	BASE_SPEC_VERSION,
	BASE_IMPL_ID,
	BASE_IMPL_VERSION,
	BASE_PROBE,
	BASE_MIMPID = 6
};
enum {
	RFENCE_FENCE_I,
	RFENCE_SFENCE_VMA,
	RFENCE_SFENCE_VMA_ASID
};
enum {
	HSM_START,
	HSM_STOP,
	HSM_GET_STATUS,
	HSM_SUSPEND
};
enum {
	SRST_SHUTDOWN,
	SRST_COLD_REBOOT,
	SRST_WARM_REBOOT
};
enum {
	DBCN_WRITE,
	DBCN_READ,
	DBCN_WRITE_BYTE
};

#define SUSPEND_RETENTIVE      0
#define SUSPEND_NON_RETENTIVE  0x80000000
#define SRST_SYSTEM_FAILURE    1
#define ALL_HARTS	       UINT64_MAX
#define FIRST_MODERN_EXTENSION 0x10
#define MAX_CONSOLE_TRANSFER   4096

struct call {
	struct soft *soft;
	uint64_t function;
	const uint64_t *a;
};

static struct vpmu_sbi_result answer(uint64_t value)
{
	return (struct vpmu_sbi_result){ VPMU_SBI_SUCCESS, value };
}

static struct vpmu_sbi_result refuse(int64_t error)
{
	return (struct vpmu_sbi_result){ error, 0 };
}

void riscv_count_firmware_event(struct soft_cpu *cpu, uint32_t event)
{
	if (cpu->vcpu->pmu)
		vpmu_sbi_event(cpu->vcpu->pmu, event);
}

static struct vpmu_sbi_result call_timer(const struct call *call)
{
	if (call->function)
		return refuse(VPMU_SBI_ERR_NOT_SUPPORTED);
	riscv_hart(call->soft->cpu)->timer = call->a[0];
	riscv_count_firmware_event(call->soft->cpu, FIRMWARE_SET_TIMER);
	return answer(0);
}

/* Sends to each hart that the mask and base in the first two arguments name. */
static struct vpmu_sbi_result send(const struct call *call, uint32_t event, uint64_t interrupts)
{
	struct soft *soft = call->soft;
	const uint64_t harts = soft->machine->config.cpus;
	const uint64_t mask = call->a[0];
	const uint64_t base = call->a[1];

	if (base != ALL_HARTS && mask && (base >= harts || mask >> (harts - base - 1) >> 1))
		return refuse(VPMU_SBI_ERR_INVALID_PARAM);
	for (uint64_t i = 0; i < harts; i++) {
		if ((base != ALL_HARTS && (i < base || !(mask >> (i - base) & 1))) ||
		    riscv_hart(&soft->cpus[i])->state == HART_STOPPED)
			continue;
		riscv_hart(&soft->cpus[i])->sip |= interrupts;
		riscv_count_firmware_event(soft->cpu, event);
		riscv_count_firmware_event(&soft->cpus[i], event + 1);
	}
	return answer(0);
}

static struct vpmu_sbi_result call_ipi(const struct call *call)
{
	return call->function ? refuse(VPMU_SBI_ERR_NOT_SUPPORTED) :
				send(call, FIRMWARE_IPI_SENT, INTERRUPT_BIT(IRQ_S_SOFTWARE));
}

/* Every other hart's TLB is flushed when its turn comes, and code is never stale. */
static struct vpmu_sbi_result call_fence(const struct call *call)
{
	if (call->function > RFENCE_SFENCE_VMA_ASID)
		return refuse(VPMU_SBI_ERR_NOT_SUPPORTED);
	if (call->function != RFENCE_FENCE_I)
		soft_tlb_flush(call->soft);
	return send(call, FIRMWARE_FENCE_I_SENT + 2 * (uint32_t)call->function, 0);
}

static struct vpmu_sbi_result start_later(const struct call *call, struct riscv_hart *hart,
					  enum hart_state state)
{
	if (!guest_memory_at(&call->soft->machine->memory, call->a[1], 2) || call->a[1] & 1)
		return refuse(SBI_ERR_INVALID_ADDRESS);
	hart->state = state;
	hart->start_pc = call->a[1];
	hart->start_argument = call->a[2];
	return answer(0);
}

static struct vpmu_sbi_result suspend(const struct call *call)
{
	const uint32_t type = (uint32_t)call->a[0];
	struct soft_cpu *cpu = call->soft->cpu;
	struct riscv_hart *hart = riscv_hart(cpu);
	struct vpmu_sbi_result result = refuse(VPMU_SBI_ERR_INVALID_PARAM);

	if (type == SUSPEND_NON_RETENTIVE) {
		result = start_later(call, hart, HART_SUSPENDED);
	} else if (type == SUSPEND_RETENTIVE) {
		hart->state = HART_SUSPENDED;
		hart->start_pc = 0;
		result = answer(0);
	}

	cpu->waiting = !result.error;
	return result;
}

static struct vpmu_sbi_result call_hart_state(const struct call *call)
{
	struct soft *soft = call->soft;

	if (call->function > HSM_SUSPEND)
		return refuse(VPMU_SBI_ERR_NOT_SUPPORTED);
	if (call->function == HSM_SUSPEND)
		return suspend(call);
	if (call->function == HSM_STOP) {
		riscv_hart(soft->cpu)->state = HART_STOPPED;
		riscv_hart(soft->cpu)->sie = 0;
		soft->cpu->waiting = true;
		return answer(0);
	}
	if (call->a[0] >= soft->machine->config.cpus)
		return refuse(VPMU_SBI_ERR_INVALID_PARAM);

	struct riscv_hart *target = riscv_hart(&soft->cpus[call->a[0]]);

	if (call->function == HSM_GET_STATUS)
		return answer(target->state);
	return target->state == HART_STOPPED ? start_later(call, target, HART_START_PENDING) :
					       refuse(SBI_ERR_ALREADY_AVAILABLE);
}

static struct vpmu_sbi_result call_reset(const struct call *call)
{
	const uint32_t type = (uint32_t)call->a[0];
	const uint32_t reason = (uint32_t)call->a[1];

	if (call->function)
		return refuse(VPMU_SBI_ERR_NOT_SUPPORTED);
	if (type > SRST_WARM_REBOOT || reason > SRST_SYSTEM_FAILURE)
		return refuse(VPMU_SBI_ERR_INVALID_PARAM);
	if (type == SRST_SHUTDOWN)
		machine_stop(call->soft->machine, STOP_POWER_OFF, (int)reason);
	else
		machine_stop(call->soft->machine, STOP_RESET, 0);
	return answer(0);
}

static void put_bytes(struct machine *machine, const uint8_t *bytes, size_t count)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);
	struct serial_line *line = console_line(machine->console);

	for (size_t i = 0; i < count; i++)
		line->put(line, bytes[i]);
}

static bool take_byte(struct machine *machine, uint8_t *byte)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->device_lock);
	struct serial_line *line = console_line(machine->console);

	if (!line->has_input(line))
		return false;
	*byte = line->take(line);
	return true;
}

static struct vpmu_sbi_result call_put_byte(const struct call *call)
{
	put_bytes(call->soft->machine, &(uint8_t){ (uint8_t)call->a[0] }, 1);
	return answer(0);
}

static struct vpmu_sbi_result call_get_byte(const struct call *call)
{
	uint8_t byte;

	return (struct vpmu_sbi_result){ take_byte(call->soft->machine, &byte) ? byte : -1, 0 };
}

static struct vpmu_sbi_result call_console(const struct call *call)
{
	struct machine *machine = call->soft->machine;
	const uint8_t *bytes = guest_memory_at(&machine->memory, call->a[1], call->a[0]);
	const size_t limit = MIN(call->a[0], MAX_CONSOLE_TRANSFER);
	size_t count = 0;

	if (call->function >= DBCN_WRITE_BYTE)
		return call->function == DBCN_WRITE_BYTE ? call_put_byte(call) :
							   refuse(VPMU_SBI_ERR_NOT_SUPPORTED);
	if (!bytes || call->a[2])
		return refuse(VPMU_SBI_ERR_INVALID_PARAM);
	if (call->function == DBCN_WRITE) {
		put_bytes(machine, bytes, limit);
		return answer(limit);
	}
	for (uint8_t byte; count < limit && take_byte(machine, &byte); count++)
		soft_write_physical(call->soft, call->a[1] + count, &byte, 1);
	return answer(count);
}

static struct vpmu_sbi_result call_shutdown(const struct call *call)
{
	machine_stop(call->soft->machine, STOP_POWER_OFF, 0);
	return answer(0);
}

static struct vpmu_sbi_result call_pmu(const struct call *call)
{
	return vpmu_sbi(call->soft->cpu->vcpu->pmu, call->function, call->a);
}

static struct vpmu_sbi_result call_base(const struct call *call);

static const struct extension {
	uint64_t id;
	struct vpmu_sbi_result (*call)(const struct call *call);
} extensions[] = {
	{ 0x00, call_timer },
	{ 0x01, call_put_byte },
	{ 0x02, call_get_byte },
	{ 0x08, call_shutdown },
	{ 0x10, call_base },
	{ 0x54494d45, call_timer },    /* TIME */
	{ 0x735049, call_ipi },	       /* sPI */
	{ 0x52464e43, call_fence },    /* RFNC */
	{ 0x48534d, call_hart_state }, /* HSM */
	{ 0x53525354, call_reset },    /* SRST */
	{ 0x4442434e, call_console },  /* DBCN */
	{ VPMU_SBI_EXTENSION, call_pmu },
};

static const struct extension *find_extension(const struct soft *soft, uint64_t id)
{
	for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++)
		if (extensions[i].id == id && (id != VPMU_SBI_EXTENSION || soft->cpu->vcpu->pmu))
			return &extensions[i];
	return NULL;
}

/* The hart's vendor, architecture and implementation are all 0, which is to say unnamed. */
static struct vpmu_sbi_result call_base(const struct call *call)
{
	switch (call->function) {
	case BASE_SPEC_VERSION:
		return answer(SPEC_VERSION);
	case BASE_IMPL_ID:
		return answer(IMPLEMENTATION_ID);
	case BASE_PROBE:
		return answer(find_extension(call->soft, call->a[0]) != NULL);
	default:
		return call->function <= BASE_MIMPID ? answer(0) :
						       refuse(VPMU_SBI_ERR_NOT_SUPPORTED);
	}
}

/* A legacy extension has no functions, and answers in a0 alone. */
void riscv_call_sbi(struct soft *soft)
{
	uint64_t *x = riscv_regs(soft)->x;
	const bool legacy = x[A7] < FIRST_MODERN_EXTENSION;
	const struct extension *extension = find_extension(soft, x[A7]);
	const struct vpmu_sbi_result result =
		extension ? extension->call(&(struct call){ soft, legacy ? 0 : x[A6], &x[A0] }) :
			    refuse(VPMU_SBI_ERR_NOT_SUPPORTED);

	x[A0] = (uint64_t)result.error;
	if (!legacy)
		x[A1] = result.value;
}
