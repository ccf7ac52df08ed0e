/* SPDX-License-Identifier: MIT */
/* The hart, the board and Sv39, as a guest in S-mode sees them. */
#ifndef GUEST_RISCV_CPU_H
#define GUEST_RISCV_CPU_H

#include "tests/guests/riscv/runtime/sbi.h"

#define RAM	  UINT64_C(0x80000000)
#define PAGE_SIZE 4096

#define UART	    0x10000000
#define UART_IER    (UART + 1)
#define UART_SOURCE 10

#define PLIC		      0x0c000000
#define PLIC_PRIORITY(source) (PLIC + 4 * (source))
#define PLIC_ENABLE(hart)     (PLIC + 0x2000 + 0x80 * (hart))
#define PLIC_THRESHOLD(hart)  (PLIC + 0x200000 + 0x1000 * (hart))
#define PLIC_CLAIM(hart)      (PLIC_THRESHOLD(hart) + 4)

enum {
	IRQ_SOFTWARE = 1,
	IRQ_TIMER = 5,
	IRQ_EXTERNAL = 9,
	IRQ_OVERFLOW = 13
};

#define CAUSE_INTERRUPT(irq) (BIT(63) | (irq))

#define csr_read(name)                                                    \
	({                                                                \
		uint64_t value_;                                          \
		asm volatile("csrr %0, " #name : "=r"(value_)::"memory"); \
		value_;                                                   \
	})
#define csr_change(operation, name, value) \
	asm volatile(operation " " name ", %0" : : "r"((uint64_t)(value)) : "memory")
#define csr_write(name, value) csr_change("csrw", #name, value)
#define csr_set(name, bits)    csr_change("csrs", #name, bits)
#define csr_clear(name, bits)  csr_change("csrc", #name, bits)
#define read_scountovf()       csr_read(0xda0)

typedef uint64_t code_t(uint64_t argument);

/*
 * The last trap. An interrupt is then disabled in sie, an instruction that faults is skipped, and
 * code that cannot be fetched returns. With a handler, nothing is disabled or skipped.
 */
extern volatile struct trap {
	uint64_t count, cause, pc, value;
	void (*handler)(void);
} trap;

extern uint64_t boot_hart;
extern const uint32_t *device_tree;

/* The code must not use the stack once paging is on. */
uint64_t run_in_user(code_t *code, uint64_t argument);
/* The hart stops when the work returns. */
int64_t start_hart(uint64_t hart, void (*work)(uint64_t hart));

enum {
	PTE_V = 1,
	PTE_R = 2,
	PTE_W = 4,
	PTE_X = 8,
	PTE_U = 16,
	PTE_A = 64,
	PTE_D = 128
};

/* With paging, RAM and devices stay where they are, and U-mode sees RAM at user_alias more. */
#define WINDOW	  UINT64_C(0x40000000)
#define SUPERPAGE UINT64_C(0x200000)

extern uint64_t user_alias;

void start_paging(void);
/* These map WINDOW and WINDOW + SUPERPAGE, and return the entry. */
volatile uint64_t *map_page(uintptr_t physical, uint64_t permissions);
volatile uint64_t *map_superpage(uintptr_t physical, uint64_t permissions);

#endif
