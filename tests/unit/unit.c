/* SPDX-License-Identifier: MIT */
#include "tests/unit/unit.h"

char *source_path(const char *relative)
{
	const char *srcdir = g_getenv("srcdir");

	return g_build_filename(srcdir ? srcdir : ".", relative, NULL);
}

struct vpmu_source *open_exact(void)
{
	struct vpmu_source_config config = { .size = sizeof(config),
					     .branch_features = VPMU_BRANCHES_ALL };
	struct vpmu_source *source = vpmu_source_open(&config, NULL);

	ck_assert_ptr_nonnull(source);
	return source;
}

struct vpmu *create_pmu(const char *spec, struct vpmu_source *source)
{
	struct vpmu_error error = { 0 };
	struct vpmu *pmu = vpmu_create(spec, source, &error);

	ck_assert_msg(pmu, "%s: %s", spec, error.message);
	return pmu;
}

void write_reg(struct vpmu *pmu, uint32_t reg, uint64_t value)
{
	ck_assert_int_eq(vpmu_write(pmu, reg, value), VPMU_ACCESS_OK);
}

uint64_t read_reg(struct vpmu *pmu, uint32_t reg)
{
	uint64_t value = 0;

	ck_assert_int_eq(vpmu_read(pmu, reg, &value), VPMU_ACCESS_OK);
	return value;
}

GBytes *save_pmu(struct vpmu *pmu)
{
	size_t size = vpmu_save(pmu, NULL, 0);
	void *state = g_malloc(size);

	vpmu_save(pmu, state, size);
	return g_bytes_new_take(state, size);
}

void handle_pmi(struct vpmu *pmu, uint64_t period, uint64_t global_ctrl)
{
	uint64_t count;

	write_reg(pmu, GLOBAL_CTRL, 0);
	ck_assert_uint_eq(read_reg(pmu, GLOBAL_STATUS), 1);
	ck_assert_int_eq(vpmu_rdpmc(pmu, 0, &count), VPMU_ACCESS_OK);
	write_reg(pmu, PMC0, -period);
	write_reg(pmu, GLOBAL_STATUS_RESET, 1);
	ck_assert_uint_eq(read_reg(pmu, GLOBAL_STATUS), 0);
	write_reg(pmu, GLOBAL_CTRL, global_ctrl);
}
