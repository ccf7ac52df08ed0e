/* SPDX-License-Identifier: MIT */
/* Gives the PMU the registers and the memory that a PEBS record needs. */
#include <string.h>

#include "arch/x86/soft/cpu.h"

/* Where the next bytes are, up to the end of their page. Of size 0 unless they are in RAM. */
struct piece {
	uint8_t *host;
	uint64_t physical;
	size_t size;
};

static struct piece find_piece(const struct x86_cpu *cpu, uint64_t address, size_t size,
			       enum soft_access access)
{
	const uint64_t offset = address & GUEST_PAGE_OFFSET;
	struct x86_page page;

	if (!x86_try_walk(cpu, address, access, X86_AS_KERNEL, &page) || !page.host)
		return (struct piece){ 0 };
	return (struct piece){ page.host + offset, page.physical + offset,
			       MIN(size, GUEST_PAGE_SIZE - offset) };
}

static bool read_linear(void *cpu, uint64_t address, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const struct piece piece = find_piece(cpu, address + done, size - done, SOFT_READ);

		if (!piece.size)
			return false;
		memcpy((uint8_t *)data + done, piece.host, piece.size);
		done += piece.size;
	}
	return true;
}

static bool write_linear(void *opaque, uint64_t address, const void *data, size_t size)
{
	const struct x86_cpu *cpu = opaque;

	for (size_t done = 0; done < size;) {
		const struct piece piece = find_piece(cpu, address + done, size - done, SOFT_WRITE);

		if (!piece.size || !soft_write_physical(cpu->soft, piece.physical,
							(const uint8_t *)data + done, piece.size))
			return false;
		done += piece.size;
	}
	return true;
}

void x86_store_precise(struct soft *soft)
{
	struct x86_cpu *cpu = x86_cpu(soft->cpu);
	struct vpmu_precise_sample sample = {
		.instruction = soft->retired,
		.tsc = x86_tsc(cpu),
		.rflags = cpu->rflags,
		.rip = x86_pc(cpu),
	};

	memcpy(sample.gprs, cpu->gprs, sizeof(sample.gprs));
	memcpy(sample.xmm, x86_component(cpu, COMPONENT_SSE), sizeof(sample.xmm));
	vpmu_store_precise(soft->cpu->vcpu->pmu, &sample,
			   &(const struct vpmu_memory){ read_linear, write_linear, cpu });
}
