# Bare-metal guests. They take none of the host's flags: no CFLAGS, sanitizers or libc.
GUEST_CFLAGS = -std=gnu11 -O2 -g $(WARNING_CFLAGS) -I$(top_srcdir) -ffreestanding -fno-pie \
	-fno-stack-protector -fno-asynchronous-unwind-tables
GUEST_RUNTIME = tests/guests/runtime/check.c tests/guests/runtime/print.c
GUEST_INCLUDES = tests/guests/runtime/guest.h

X86_GUEST_CFLAGS = $(GUEST_CFLAGS) $(X86_UAPI_CFLAGS) -mno-red-zone -mgeneral-regs-only \
	-fcf-protection=none
X86_GUEST_SCRIPT = tests/guests/x86/runtime/guest.ld
X86_GUEST_RUNTIME = $(GUEST_RUNTIME) \
	tests/guests/x86/runtime/apic.c \
	tests/guests/x86/runtime/boot.S \
	tests/guests/x86/runtime/cpu.c \
	tests/guests/x86/runtime/entry.S \
	tests/guests/x86/runtime/pmu.c \
	tests/guests/x86/runtime/smp.c \
	tests/guests/x86/runtime/trap.c
X86_GUEST_INCLUDES = $(GUEST_INCLUDES) \
	tests/guests/x86/runtime/apic.h \
	tests/guests/x86/runtime/cpu.h \
	tests/guests/x86/runtime/layout.h \
	tests/guests/x86/runtime/lbr.h \
	tests/guests/x86/runtime/pmu.h
X86_GUEST_OBJS = $(X86_GUEST_RUNTIME:%=%.x86.o)

X86_GUESTS = \
	tests/guests/x86/counters.multiboot \
	tests/guests/x86/faults.multiboot \
	tests/guests/x86/gp_handlers.multiboot \
	tests/guests/x86/known_counts.multiboot \
	tests/guests/x86/kvm_state.multiboot \
	tests/guests/x86/lbr_steps.multiboot \
	tests/guests/x86/no_pmu.multiboot \
	tests/guests/x86/overflow.multiboot \
	tests/guests/x86/privilege.multiboot \
	tests/guests/x86/profiled/chains.multiboot \
	tests/guests/x86/profiled/loops.multiboot \
	tests/guests/x86/profiled/vectors.multiboot \
	tests/guests/x86/rdpmc.multiboot \
	tests/guests/x86/rdpmc_first.multiboot \
	tests/guests/x86/rdpmc_moved.multiboot \
	tests/guests/x86/resume.multiboot \
	tests/guests/x86/smp_counters.multiboot \
	tests/guests/x86/smp_faults.multiboot \
	tests/guests/x86/tiny_period.multiboot

%.x86.o: % $(X86_GUEST_INCLUDES)
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(X86_GUEST_CC) $(X86_GUEST_CFLAGS) -c -o $@ $<

# Multiboot loaders want ELF32. The ELF64 file stays beside it, for debuggers.
%.multiboot: $(X86_GUEST_SCRIPT) %.c.x86.o $(X86_GUEST_OBJS)
	$(AM_V_CCLD)$(X86_GUEST_CC) -nostdlib -static -no-pie \
		-Wl,--build-id=none,-z,max-page-size=4096 -o $*.elf -T $^
	$(AM_V_at)$(X86_GUEST_OBJCOPY) --strip-debug -O elf32-i386 $*.elf $@

tests/guests/x86/gp_handlers.multiboot: tests/guests/x86/gp_handlers.S.x86.o
tests/guests/x86/profiled/chains.multiboot: tests/guests/x86/profiled/chains.S.x86.o
tests/guests/x86/profiled/chains.c.x86.o: private X86_GUEST_CFLAGS += -fno-omit-frame-pointer \
	-fno-shrink-wrap
X86_GUEST_ASSEMBLY = tests/guests/x86/gp_handlers.S tests/guests/x86/profiled/chains.S
EXTRA_DIST += $(X86_GUEST_ASSEMBLY)
CLEANFILES += $(X86_GUEST_ASSEMBLY:=.x86.o)

# Firmware loads these from a disk.
FIRMWARE_GUESTS = tests/guests/x86/firmware/boot_counter.bin tests/guests/x86/firmware/boot_sector.bin
$(FIRMWARE_GUESTS): %.bin: %.S.x86.o
	$(AM_V_GEN)$(X86_GUEST_OBJCOPY) -j .text -O binary $< $@
check_DATA += $(FIRMWARE_GUESTS)
EXTRA_DIST += $(FIRMWARE_GUESTS:.bin=.S)
CLEANFILES += $(FIRMWARE_GUESTS) $(FIRMWARE_GUESTS:.bin=.S.x86.o)

.PRECIOUS: %.x86.o
.PHONY: guests
guests: $(X86_GUESTS)

check_DATA += $(X86_GUESTS)
EXTRA_DIST += $(X86_GUEST_RUNTIME) $(X86_GUEST_INCLUDES) $(X86_GUEST_SCRIPT) \
	$(X86_GUESTS:.multiboot=.c)
CLEANFILES += $(X86_GUESTS) $(X86_GUESTS:.multiboot=.elf) $(X86_GUESTS:.multiboot=.c.x86.o) \
	$(X86_GUEST_OBJS)

include tests/guests/x86/soft/local.mk
include tests/guests/arm/local.mk
include tests/guests/riscv/local.mk

# One source for every architecture.
SPRAWL_GUESTS = tests/guests/sprawl.multiboot $(call if_arm64,tests/guests/sprawl.a64) \
	$(call if_riscv64,tests/guests/sprawl.rv64)
guests: $(SPRAWL_GUESTS)
check_DATA += $(SPRAWL_GUESTS)
EXTRA_DIST += tests/guests/sprawl.c
CLEANFILES += $(SPRAWL_GUESTS) tests/guests/sprawl.elf tests/guests/sprawl.c.x86.o
