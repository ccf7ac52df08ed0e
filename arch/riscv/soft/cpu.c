/* SPDX-License-Identifier: MIT */
/* Wires RISC-V harts, their interrupts and their PLIC to the soft engine. */
#include "arch/riscv/board.h"
#include "arch/riscv/layout.h"
#include "arch/riscv/paging.h"
#include "arch/riscv/soft/soft.h"
#include "devices/irq/plic.h"

#define SCOUNTEREN_AT_START 7 /* cycle, time and instret, as OpenSBI leaves it */
#define FRM_MASK	    7
#define GUEST_STATUS                                                                         \
	(SSTATUS_SIE | SSTATUS_SPIE | SSTATUS_SPP | SSTATUS_FS | SSTATUS_SUM | SSTATUS_MXR | \
	 SSTATUS_SD)

_Static_assert(TIMEBASE_HZ == SOFT_CLOCK_HZ, "the time register is the engine's clock");

static bool create(struct soft *soft, GError **error)
{
	struct machine *machine = soft->machine;
	struct riscv_soft *riscv = g_new0(struct riscv_soft, 1);

	soft->arch = riscv;
	for (uint32_t i = 0; i < machine->config.cpus; i++)
		soft->cpus[i].arch = g_new0(struct riscv_hart, 1);
	riscv->regs = riscv_unicorn_attach(soft, error);
	return riscv->regs;
}

static void reset(struct soft *soft)
{
	const struct virt_entry *entry = virt_entry_of(soft->machine);

	for (uint32_t i = 0; i < soft->machine->config.cpus; i++)
		*riscv_hart(&soft->cpus[i]) = (struct riscv_hart){
			.timer = SOFT_NEVER,
			.state = i ? HART_STOPPED : HART_START_PENDING,
			.start_pc = entry->pc,
			.start_argument = entry->device_tree,
		};
}

static void start(struct soft *soft)
{
	struct unicorn *core = unicorn_of(soft);
	struct riscv_hart *hart = riscv_hart(soft->cpu);
	struct riscv_registers *regs = riscv_regs(soft);

	hart->state = HART_STARTED;
	if (!hart->start_pc)
		return;
	uc_context_restore(core->uc, core->reset_context);
	riscv_set_fflags(core->uc, regs, 0);
	hart->satp = 0;
	hart->scounteren = SCOUNTEREN_AT_START;
	if (soft->cpu->vcpu->pmu)
		vpmu_write(soft->cpu->vcpu->pmu, CSR_SCOUNTEREN, SCOUNTEREN_AT_START);
	regs->privilege = PRIV_S;
	regs->pc = hart->start_pc;
	regs->x[A0] = soft->cpu->vcpu->index;
	regs->x[A1] = hart->start_argument;
	soft_tlb_flush(soft);
}

static void before_switch(struct soft *soft, const struct soft_cpu *next)
{
	struct riscv_registers *regs = riscv_regs(soft);

	riscv_hart(soft->cpu)->fflags = riscv_get_fflags(unicorn_of(soft)->uc, regs);
	riscv_set_fflags(unicorn_of(soft)->uc, regs, riscv_hart(next)->fflags);
	if (next != soft->cpu)
		regs->reservation = NO_RESERVATION;
}

static void transfer_hart(void *opaque, struct state_stream *stream)
{
	struct soft *soft = opaque;
	struct riscv_hart *hart = riscv_hart(soft->cpu);
	struct riscv_registers *regs = riscv_regs(soft);
	uint64_t *const fields[] = { &regs->pc,		 &regs->privilege,     &regs->status,
				     &regs->stvec,	 &regs->sepc,	       &regs->scause,
				     &regs->stval,	 &regs->sscratch,      &regs->frm,
				     &regs->reservation, &regs->reserved_value };

	/* Unicorn leaves a hart that has never started in M-mode. */
	regs->privilege = regs->privilege == PRIV_U ? PRIV_U : PRIV_S;
	state_field(stream, regs->x);
	state_field(stream, regs->f);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		state_field(stream, *fields[i]);
	state_field(stream, hart->satp);
	state_field(stream, hart->sie);
	state_field(stream, hart->sip);
	state_field(stream, hart->scounteren);
	state_field(stream, hart->timer);
	state_field(stream, hart->fflags);
	state_field(stream, hart->state);
	state_field(stream, hart->start_pc);
	state_field(stream, hart->start_argument);
	if (!stream->loading)
		return;
	regs->x[ZERO] = 0;
	regs->privilege = regs->privilege == PRIV_U ? PRIV_U : PRIV_S;
	regs->status &= GUEST_STATUS;
	regs->frm &= FRM_MASK;
	riscv_set_fflags(unicorn_of(soft)->uc, regs, hart->fflags);
}

static void transfer_cpu(struct soft *soft, struct state_stream *stream)
{
	state_section(stream, "riscv", 1, transfer_hart, soft);
}

static uint64_t pc(const struct soft *soft)
{
	return riscv_regs(soft)->pc;
}

static enum vpmu_mode mode(const struct soft *soft)
{
	return riscv_in_user(soft) ? VPMU_MODE_USER : VPMU_MODE_KERNEL;
}

uint64_t riscv_pending_interrupts(const struct soft_cpu *cpu)
{
	return riscv_hart(cpu)->sip |
	       (plic_signals(virt_irqchip_of(cpu->soft->machine), cpu->vcpu->index) ?
			INTERRUPT_BIT(IRQ_S_EXTERNAL) :
			0);
}

static bool wakes(const struct soft_cpu *cpu)
{
	const struct riscv_hart *hart = riscv_hart(cpu);

	return hart->state == HART_START_PENDING ||
	       (hart->state != HART_STOPPED && riscv_pending_interrupts(cpu) & hart->sie);
}

static enum soft_interrupt interrupt(const struct soft *soft)
{
	if (!wakes(soft->cpu))
		return SOFT_INTERRUPT_NONE;
	return riscv_hart(soft->cpu)->state != HART_STARTED || riscv_in_user(soft) ||
			       riscv_regs(soft)->status & SSTATUS_SIE ?
		       SOFT_INTERRUPT_READY :
		       SOFT_INTERRUPT_MASKED;
}

static void take_interrupt(struct soft *soft)
{
	static const enum riscv_interrupt by_priority[] = { IRQ_S_EXTERNAL, IRQ_S_SOFTWARE,
							    IRQ_S_TIMER, IRQ_COUNTER_OVERFLOW };
	const uint64_t due = riscv_pending_interrupts(soft->cpu) & riscv_hart(soft->cpu)->sie;
	size_t i = 0;

	if (riscv_hart(soft->cpu)->state != HART_STARTED)
		return start(soft);
	while (i < G_N_ELEMENTS(by_priority) - 1 && !(due & INTERRUPT_BIT(by_priority[i])))
		i++;
	riscv_trap(soft, CAUSE_INTERRUPT | by_priority[i], 0);
}

static void set_pending(struct soft_cpu *cpu, enum riscv_interrupt number, bool level)
{
	struct riscv_hart *hart = riscv_hart(cpu);

	hart->sip = (hart->sip & ~INTERRUPT_BIT(number)) | (uint64_t)level << number;
}

static void set_pmu_interrupt(struct soft_cpu *cpu, bool level)
{
	set_pending(cpu, IRQ_COUNTER_OVERFLOW, level);
}

static void set_irq(struct soft *soft, uint32_t number, bool level)
{
	plic_set_input(virt_irqchip_of(soft->machine), number, level);
}

static uint64_t run_timers(struct soft_cpu *cpu, uint64_t now)
{
	const uint64_t timer = riscv_hart(cpu)->timer;

	set_pending(cpu, IRQ_S_TIMER, now >= timer);
	return now >= timer ? SOFT_NEVER : timer;
}

static const struct unicorn_isa unicorn_ops = {
	.unicorn_arch = UC_ARCH_RISCV,
	.unicorn_mode = UC_MODE_RISCV64,
	.unicorn_cpu = UC_CPU_RISCV64_SIFIVE_U54,
	.before_switch = before_switch,
	.pc = pc,
	.start_address = pc,
	.translate = riscv_soft_translate,
	.decode = riscv_soft_decode,
	.emulate = riscv_soft_emulate,
	.take_fault = riscv_take_fault,
};

const struct soft_isa riscv64_soft_isa = {
	.core = &unicorn_core,
	.core_ops = &unicorn_ops,
	.events = VPMU_BASIC_EVENTS,
	.view_ops = &riscv_view_ops,
	.create = create,
	.reset = reset,
	.transfer_cpu = transfer_cpu,
	.mode = mode,
	.interrupt = interrupt,
	.take_interrupt = take_interrupt,
	.wakes = wakes,
	.set_pmu_interrupt = set_pmu_interrupt,
	.set_irq = set_irq,
	.run_timers = run_timers,
};
