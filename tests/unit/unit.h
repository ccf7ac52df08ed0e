/* SPDX-License-Identifier: MIT */
/* What the unit suites share. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>
#include <glib.h>

#include "vpmu/vpmu.h"

#define PMC0		    0xc1
#define EVTSEL0		    0x186
#define DEBUGCTL	    0x1d9
#define FIXED_CTR_CTRL	    0x38d
#define GLOBAL_STATUS	    0x38e
#define GLOBAL_CTRL	    0x38f
#define GLOBAL_STATUS_RESET 0x390
#define LBR_CTL		    0x14ce
#define LBR_DEPTH	    0x14cf
#define LBR_FROM	    0x1500

#define FREEZE_LBRS_ON_PMI    0x800
#define FREEZE_PERFMON_ON_PMI 0x1000

#define USR	     0x10000
#define OS	     0x20000
#define INT	     0x100000
#define EN	     0x400000
#define CYCLES	     0x3c
#define INSTRUCTIONS 0xc0

/* Each suite's file defines this, and adds its tests. */
void unit_suite(TCase *tests);

/* A path in the source tree. Free it with g_free(). */
char *source_path(const char *relative);

/* These fail the test unless they succeed. */
struct vpmu_source *open_exact(void);
struct vpmu *create_pmu(const char *spec, struct vpmu_source *source);
void write_reg(struct vpmu *pmu, uint32_t reg, uint64_t value);
uint64_t read_reg(struct vpmu *pmu, uint32_t reg);
GBytes *save_pmu(struct vpmu *pmu);

/* What Linux does at an Intel PMI from counter 0. */
void handle_pmi(struct vpmu *pmu, uint64_t period, uint64_t global_ctrl);

#endif
