/* SPDX-License-Identifier: MIT */
/* A PMU's life, and the way from a guest's access to its model's register table. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "vpmu/fail.h"
#include "vpmu/model.h"
#include "vpmu/source/source.h"
#include "vpmu/trace/record.h"

static void on_overflow(void *owner, uint64_t counters)
{
	struct vpmu *pmu = owner;

	pmu->model->overflow(pmu, counters);
}

struct vpmu *vpmu_create(const char *spec, struct vpmu_source *source, struct vpmu_error *error)
{
	struct vpmu *pmu = calloc(1, sizeof(*pmu));

	if (!pmu) {
		vpmu_fail(error, ENOMEM, "out of memory");
		return NULL;
	}
	vpmu_bank_init(&pmu->bank, source, on_overflow, pmu);
	pmu->ring.source = source;
	if (!vpmu_apply_spec(pmu, spec, error)) {
		vpmu_destroy(pmu);
		return NULL;
	}
	vpmu_reset(pmu);
	return pmu;
}

void vpmu_destroy(struct vpmu *pmu)
{
	if (!pmu)
		return;
	vpmu_trace_stop(pmu);
	vpmu_bank_finish(&pmu->bank);
	vpmu_ring_reset(&pmu->ring, 0);
	free(pmu);
}

const char *vpmu_spec(const struct vpmu *pmu)
{
	return pmu->spec;
}

const char *vpmu_model(const struct vpmu *pmu)
{
	return pmu->model->name;
}

uint64_t vpmu_events(const struct vpmu *pmu)
{
	return pmu->shape.events;
}

void vpmu_reset(struct vpmu *pmu)
{
	vpmu_record_operation(pmu, "reset");
	vpmu_bank_reset(&pmu->bank);
	vpmu_ring_reset(&pmu->ring, pmu->shape.branch_depth);
	memset(pmu->state, 0, sizeof(pmu->state));
	pmu->svm = VPMU_SVM_OFF;
	if (pmu->model->reset)
		pmu->model->reset(pmu);
	pmu->model->program(pmu);
	vpmu_source_commit(pmu->bank.source);
}

size_t vpmu_register_ranges(const struct vpmu *pmu, const struct vpmu_register_range **ranges)
{
	*ranges = pmu->model->ranges;
	return pmu->range_count;
}

static uint32_t row_count(const struct vpmu_register *row)
{
	return row->count ? row->count : 1;
}

static uint32_t row_stride(const struct vpmu_register *row)
{
	return row->stride ? row->stride : 1;
}

static const struct vpmu_register *find_register(const struct vpmu *pmu, uint32_t reg,
						 unsigned int *index)
{
	for (size_t i = 0; i < pmu->model->register_count; i++) {
		const struct vpmu_register *row = &pmu->model->registers[i];
		uint32_t offset = reg - row->first;

		if (offset >= row_count(row) * row_stride(row) || offset % row_stride(row))
			continue;
		*index = row->first_index + offset / row_stride(row);
		return !row->present || row->present(pmu, *index) ? row : NULL;
	}
	return NULL;
}

static enum vpmu_access refuse(const struct vpmu *pmu, uint32_t reg)
{
	for (size_t i = 0; i < pmu->range_count; i++)
		if (reg - pmu->model->ranges[i].first < pmu->model->ranges[i].count)
			return VPMU_ACCESS_FAULT;
	return VPMU_ACCESS_NOT_PMU;
}

static enum vpmu_access check_privilege(struct vpmu *pmu, uint32_t user_enables)
{
	if (!pmu->model->user_access || pmu->bank.source->mode == VPMU_MODE_KERNEL)
		return VPMU_ACCESS_OK;
	return pmu->model->user_access(pmu, user_enables);
}

static enum vpmu_access read_register(struct vpmu *pmu, uint32_t reg, uint64_t *value)
{
	unsigned int index = 0;
	const struct vpmu_register *row = find_register(pmu, reg, &index);
	enum vpmu_access access;

	pmu->accesses++;
	if (!row || !row->read)
		return refuse(pmu, reg);
	access = check_privilege(pmu, row->user_read_by_index ? 1U << index : row->user_read);
	if (access != VPMU_ACCESS_OK)
		return access;
	*value = row->read(pmu, index);
	vpmu_source_commit(pmu->bank.source);
	return VPMU_ACCESS_OK;
}

static enum vpmu_access write_register(struct vpmu *pmu, uint32_t reg, uint64_t value)
{
	unsigned int index = 0;
	const struct vpmu_register *row = find_register(pmu, reg, &index);
	enum vpmu_access access;

	pmu->accesses++;
	if (!row || !row->write)
		return refuse(pmu, reg);
	access = check_privilege(pmu, row->user_write);
	if (access != VPMU_ACCESS_OK)
		return access;
	if (!row->write(pmu, index, value))
		return VPMU_ACCESS_FAULT;
	vpmu_source_commit(pmu->bank.source);
	return VPMU_ACCESS_OK;
}

static const char *name_of(const struct vpmu_register *row, unsigned int index,
			   char buffer[VPMU_MAX_REGISTER_NAME])
{
	const char *mark = strchr(row->name, '#');

	if (!mark)
		return row->name;
	(void)snprintf(buffer, VPMU_MAX_REGISTER_NAME, "%.*s%u%s", (int)(mark - row->name),
		       row->name, row->first_name + index, mark + 1);
	return buffer;
}

const char *vpmu_register_name(const struct vpmu *pmu, uint32_t reg,
			       char buffer[VPMU_MAX_REGISTER_NAME])
{
	unsigned int index = 0;
	const struct vpmu_register *row = find_register(pmu, reg, &index);

	return row ? name_of(row, index - row->first_index, buffer) : NULL;
}

void vpmu_list_registers(struct vpmu *pmu, vpmu_register_visitor *visit, void *opaque)
{
	char name[VPMU_MAX_REGISTER_NAME];

	for (size_t i = 0; i < pmu->model->register_count; i++) {
		const struct vpmu_register *row = &pmu->model->registers[i];

		for (unsigned int n = 0; row->read && n < row_count(row); n++)
			if (!row->present || row->present(pmu, row->first_index + n))
				visit(opaque, name_of(row, n, name),
				      row->first + n * row_stride(row),
				      row->read(pmu, row->first_index + n));
	}
	vpmu_source_commit(pmu->bank.source);
}

bool vpmu_register_number(const struct vpmu *pmu, const char *name, uint32_t *reg)
{
	char full[VPMU_MAX_REGISTER_NAME];
	for (size_t i = 0; i < pmu->model->register_count; i++) {
		const struct vpmu_register *row = &pmu->model->registers[i];

		for (unsigned int index = 0; index < row_count(row); index++) {
			if (!strcasecmp(name_of(row, index, full), name)) {
				*reg = row->first + index * row_stride(row);
				return true;
			}
		}
	}
	return false;
}

static enum vpmu_access read_counter(struct vpmu *pmu, uint32_t index, uint64_t *value)
{
	pmu->accesses++;
	if (!pmu->model->rdpmc || !pmu->model->rdpmc(pmu, index, value))
		return VPMU_ACCESS_FAULT;
	vpmu_source_commit(pmu->bank.source);
	return VPMU_ACCESS_OK;
}

static inline enum vpmu_access make_access(struct vpmu *pmu, enum vpmu_trace_kind kind,
					   uint32_t target, uint64_t *value)
{
	const bool recorded = pmu->bank.source->recorder;
	enum vpmu_access access;

	if (recorded)
		vpmu_record_prepare(pmu);
	if (kind == VPMU_TRACE_WRITE)
		access = write_register(pmu, target, *value);
	else if (kind == VPMU_TRACE_READ)
		access = read_register(pmu, target, value);
	else
		access = read_counter(pmu, target, value);
	if (recorded)
		vpmu_record_access(
			pmu, kind, target,
			kind == VPMU_TRACE_WRITE || access == VPMU_ACCESS_OK ? *value : 0, access);
	return access;
}

enum vpmu_access vpmu_read(struct vpmu *pmu, uint32_t reg, uint64_t *value)
{
	return make_access(pmu, VPMU_TRACE_READ, reg, value);
}

enum vpmu_access vpmu_write(struct vpmu *pmu, uint32_t reg, uint64_t value)
{
	return make_access(pmu, VPMU_TRACE_WRITE, reg, &value);
}

enum vpmu_access vpmu_rdpmc(struct vpmu *pmu, uint32_t index, uint64_t *value)
{
	return make_access(pmu, VPMU_TRACE_RDPMC, index, value);
}

struct vpmu_sbi_result vpmu_sbi(struct vpmu *pmu, uint64_t function,
				const uint64_t arguments[VPMU_SBI_ARGUMENTS])
{
	struct vpmu_sbi_result result = { VPMU_SBI_ERR_NOT_SUPPORTED, 0 };

	if (!pmu->model->sbi)
		return result;
	if (pmu->bank.source->recorder)
		vpmu_record_prepare(pmu);
	pmu->accesses++;
	result = pmu->model->sbi(pmu, function, arguments);
	vpmu_source_commit(pmu->bank.source);
	vpmu_record_sbi(pmu, function, arguments, result);
	return result;
}

void vpmu_sbi_event(struct vpmu *pmu, uint32_t code)
{
	if (!pmu->model->sbi_event)
		return;
	/* A trace needs the event only if a counter runs that the source does not feed. */
	if (pmu->bank.running & ~pmu->bank.fed)
		vpmu_record_sbi_event(pmu, code);
	pmu->model->sbi_event(pmu, code);
}

void vpmu_cpuid(const struct vpmu *pmu, uint32_t leaf, uint32_t subleaf, uint32_t regs[4])
{
	if (pmu->model->cpuid)
		pmu->model->cpuid(pmu, leaf, subleaf, regs);
}

void vpmu_set_svm(struct vpmu *pmu, enum vpmu_svm svm)
{
	if (!pmu->model->svm_changed || svm == pmu->svm || (unsigned int)svm > VPMU_SVM_GUEST)
		return;
	if (pmu->bank.source->recorder)
		vpmu_record_svm(pmu, svm);
	pmu->svm = svm;
	pmu->model->svm_changed(pmu);
	vpmu_source_commit(pmu->bank.source);
}

bool vpmu_interrupt(struct vpmu *pmu)
{
	const bool level = pmu->model->interrupt(pmu);

	pmu->interrupts += level && (pmu->model->interrupt_is_edge || !pmu->interrupt_level);
	pmu->interrupt_level = level;
	if (pmu->bank.source->recorder)
		vpmu_record_interrupt(pmu, level);
	return level;
}

uint64_t vpmu_total(const struct vpmu *pmu, enum vpmu_event event)
{
	return (unsigned int)event < VPMU_EVENT_COUNT ? pmu->bank.totals[event] : 0;
}

uint64_t vpmu_accesses(const struct vpmu *pmu)
{
	return pmu->accesses;
}

uint64_t vpmu_interrupts_raised(const struct vpmu *pmu)
{
	return pmu->interrupts;
}
