/* SPDX-License-Identifier: MIT */
/* What a counter counts, in terms that belong to no architecture. */
#ifndef VPMU_EVENT_H
#define VPMU_EVENT_H

#include "vpmu/bits.h"
#include "vpmu/vpmu.h"

#define VPMU_EVENT_NONE VPMU_EVENT_COUNT
#define VPMU_ALL_EVENTS (VPMU_EVENT_BIT(VPMU_EVENT_COUNT) - 1)

#define VPMU_MODE_BIT(mode) (1U << (mode))
#define VPMU_ALL_MODES	    (VPMU_MODE_BIT(VPMU_MODE_KERNEL) | VPMU_MODE_BIT(VPMU_MODE_USER))

enum vpmu_vendor {
	VPMU_VENDOR_NONE,
	VPMU_VENDOR_INTEL,
	VPMU_VENDOR_AMD,
};

/* What moves a counter. */
enum vpmu_input {
	VPMU_INPUT_SOURCE,
	VPMU_INPUT_CHAIN,    /* each overflow of the counter below it */
	VPMU_INPUT_SOFTWARE, /* vpmu_bank_increment() */
	VPMU_INPUT_NOTHING,
};

struct vpmu_selector {
	enum vpmu_input input;
	uint8_t overflow_bits; /* it overflows when this many low bits wrap; 0 for all of them */
	uint8_t divider_shift; /* it counts once in 2^n events; only with a divider */

	enum vpmu_event event;	    /* VPMU_EVENT_NONE if the code means nothing that is offered */
	uint64_t added, subtracted; /* exact: sets whose net sum it counts, if `event` is none */
	uint32_t modes;		    /* the privilege filter: VPMU_MODE_BITs */
	uint8_t threshold; /* unless 0, count the cycles that have at least this many events */
	bool invert;	   /* with a threshold: count the other cycles */
	bool edge;	   /* count only where the condition becomes true */
	enum vpmu_vendor vendor; /* whose hardware may be given `code` as it is, if anyone's */
	uint64_t code;		 /* the guest's encoding, less its enable and privilege bits */
};

/* Finds the event whose name is the `length` bytes at `name`; VPMU_EVENT_NONE if there is none. */
enum vpmu_event vpmu_event_by_name(const char *name, size_t length);

#endif
