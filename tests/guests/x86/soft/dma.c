// SPDX-License-Identifier: MIT
/* A disk read that lands on code which has already run. */
#include "tests/guests/x86/soft/disk.h"
#include "tests/guests/x86/soft/paging.h"

static __attribute__((noinline)) uint64_t eleven(void)
{
	return 11;
}

static __attribute__((noinline)) uint64_t twelve(void)
{
	return 12;
}

void guest_main(void)
{
	paging_init();
	start_disk();

	const uintptr_t code = (uintptr_t)cold_lines(SECTOR / LINE_SIZE);

	move_sector(DISK_WRITE, 0, (uintptr_t)eleven);
	move_sector(DISK_WRITE, 1, (uintptr_t)twelve);
	for (unsigned int round = 0; round < 4; round++) {
		move_sector(DISK_READ, round % 2, code);
		check_equal(((uint64_t(*)(void))code)(), 11 + round % 2,
			    "read %u replaces the code", round + 1);
	}
}
