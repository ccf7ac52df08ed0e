/* SPDX-License-Identifier: MIT */
#include "vpmu/precise.h"

#include "vpmu/model.h"
#include "vpmu/source/source.h"
#include "vpmu/trace/record.h"

bool vpmu_precise_due(const struct vpmu *pmu)
{
	return pmu->model->precise_due && pmu->model->precise_due(pmu);
}

void vpmu_finish_precise(struct vpmu *pmu, const struct vpmu_precise_result *result)
{
	if (!vpmu_precise_due(pmu))
		return;
	vpmu_record_precise(pmu, result);
	if (result->outcome == VPMU_PRECISE_LOST)
		vpmu_source_raise(
			pmu->bank.source, VPMU_NOTICE_PRECISE_LOST,
			"the guest loses precise samples, since its buffer for them is full or not mapped");
	pmu->model->finish_precise(pmu, result);
	vpmu_source_commit(pmu->bank.source);
}

void vpmu_store_precise(struct vpmu *pmu, const struct vpmu_precise_sample *sample,
			const struct vpmu_memory *memory)
{
	struct vpmu_precise_result result = { .outcome = VPMU_PRECISE_LOST };

	if (!vpmu_precise_due(pmu))
		return;
	pmu->model->store_precise(pmu, sample, memory, &result);
	vpmu_finish_precise(pmu, &result);
}
