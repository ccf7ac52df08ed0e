/* SPDX-License-Identifier: MIT */
/* What the library tells a source's recorder. */
#ifndef VPMU_TRACE_RECORD_H
#define VPMU_TRACE_RECORD_H

#include "vpmu/bank.h"
#include "vpmu/trace/trace.h"

/* Takes in what the host has counted, so that the access to come finds nothing more. */
void vpmu_record_prepare(struct vpmu *pmu);
void vpmu_record_access(struct vpmu *pmu, enum vpmu_trace_kind kind, uint32_t target,
			uint64_t value, enum vpmu_access access);
void vpmu_record_sbi(struct vpmu *pmu, uint64_t function,
		     const uint64_t arguments[VPMU_SBI_ARGUMENTS], struct vpmu_sbi_result result);
void vpmu_record_sbi_event(struct vpmu *pmu, uint32_t code);
void vpmu_record_svm(struct vpmu *pmu, enum vpmu_svm svm);
void vpmu_record_precise(struct vpmu *pmu, const struct vpmu_precise_result *result);
void vpmu_record_interrupt(struct vpmu *pmu, bool level);
/* An operation that has no operands, as its line reads. */
void vpmu_record_operation(struct vpmu *pmu, const char *line);

/* These are for a source that has a recorder. */
void vpmu_record_count(struct vpmu_source *source, enum vpmu_event event, uint64_t n);
void vpmu_record_batch(struct vpmu_source *source, const uint64_t *counts, size_t kinds,
		       bool overflow);
void vpmu_record_reading(const struct vpmu_counter *counter, uint64_t n);
void vpmu_record_branch(struct vpmu_source *source, const struct vpmu_branch *branch);

#endif
