libvmm_la_SOURCES += \
	arch/riscv/board.c arch/riscv/board.h \
	arch/riscv/cpu.h \
	arch/riscv/decode.c arch/riscv/decode.h \
	arch/riscv/device_tree.c \
	arch/riscv/layout.h \
	arch/riscv/paging.c arch/riscv/paging.h \
	arch/riscv/profile.c

if HAVE_UNICORN
libvmm_la_SOURCES += \
	arch/riscv/soft/cpu.c \
	arch/riscv/soft/csr.c \
	arch/riscv/soft/emulate.c \
	arch/riscv/soft/mmu.c \
	arch/riscv/soft/sbi.c \
	arch/riscv/soft/soft.h \
	arch/riscv/soft/trap.c \
	arch/riscv/soft/unicorn.c arch/riscv/soft/unicorn.h \
	arch/riscv/soft/view.c
endif
