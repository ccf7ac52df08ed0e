/* SPDX-License-Identifier: MIT */
#include "vpmu/vpmu.h"

bool vpmu_excludes(uint32_t exclude, struct vpmu_origin origin)
{
	return exclude &
		       (origin.mode == VPMU_MODE_USER ? VPMU_EXCLUDE_USER : VPMU_EXCLUDE_KERNEL) ||
	       exclude & (origin.in_guest ? VPMU_EXCLUDE_GUEST : VPMU_EXCLUDE_HOST);
}
