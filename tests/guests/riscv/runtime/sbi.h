/* SPDX-License-Identifier: MIT */
/* The Supervisor Binary Interface, version 2.0. */
#ifndef GUEST_RISCV_SBI_H
#define GUEST_RISCV_SBI_H

#include "tests/guests/riscv/runtime/asm.h"
#include "tests/guests/runtime/guest.h"

#define SBI_BASE   0x10
#define SBI_TIME   0x54494d45
#define SBI_IPI	   0x735049
#define SBI_RFENCE 0x52464e43
#define SBI_HSM	   0x48534d
#define SBI_SRST   0x53525354
#define SBI_DBCN   0x4442434e

enum {
	BASE_SPEC_VERSION,
	BASE_PROBE_EXTENSION = 3
};
enum {
	RFENCE_FENCE_I,
	RFENCE_SFENCE_VMA
};
enum {
	HSM_START,
	HSM_STOP,
	HSM_STATUS
};
enum {
	HART_STARTED,
	HART_STOPPED
};
enum {
	DBCN_WRITE,
	DBCN_READ
};
enum {
	PMU_NUM_COUNTERS,
	PMU_COUNTER_INFO,
	PMU_CONFIGURE,
	PMU_COUNTER_STOP = 4,
	PMU_FIRMWARE_READ
};

enum sbi_error {
	SBI_ERR_NOT_SUPPORTED = -2,
	SBI_ERR_INVALID_PARAM = -3,
	SBI_ERR_INVALID_ADDRESS = -5,
	SBI_ERR_ALREADY_AVAILABLE = -6,
};

#define PMU_CLEAR_VALUE BIT(1)
#define PMU_AUTO_START	BIT(2)
#define PMU_UINH	BIT(5)
#define PMU_SINH	BIT(6)
#define PMU_RESET	BIT(0)

#define EVENT_CYCLES		1
#define EVENT_INSTRUCTIONS	2
#define EVENT_BRANCHES		5
#define EVENT_RAW		0x20000
#define EVENT_FIRMWARE_TIMER	0xf0005
#define EVENT_FIRMWARE_IPI_SENT 0xf0006

struct sbi_result {
	int64_t error;
	uint64_t value;
};

struct sbi_call {
	uint64_t extension, function, arguments[5];
};

/* Inline, so that it adds no frame to a call chain. */
static inline __attribute__((always_inline)) struct sbi_result sbi_call(struct sbi_call call)
{
	register uint64_t a0 asm("a0") = call.arguments[0];
	register uint64_t a1 asm("a1") = call.arguments[1];
	register uint64_t a2 asm("a2") = call.arguments[2];
	register uint64_t a3 asm("a3") = call.arguments[3];
	register uint64_t a4 asm("a4") = call.arguments[4];
	register uint64_t a6 asm("a6") = call.function;
	register uint64_t a7 asm("a7") = call.extension;

	asm volatile("ecall"
		     : "+r"(a0), "+r"(a1)
		     : "r"(a2), "r"(a3), "r"(a4), "r"(a6), "r"(a7)
		     : "memory");
	return (struct sbi_result){ (int64_t)a0, a1 };
}

#define sbi(extension, function, ...) \
	sbi_call((struct sbi_call){ extension, function, { __VA_ARGS__ } })
#define set_timer(time) sbi(SBI_TIME, 0, time)
#define send_ipi(harts) sbi(SBI_IPI, 0, harts, 0)

#endif
