# The VMM, and the pmuvm program on top of it.
VMM_CFLAGS = $(GLIB_CFLAGS) $(JANSSON_CFLAGS) $(LIBELF_CFLAGS) $(LIBARCHIVE_CFLAGS) $(SECCOMP_CFLAGS) $(UNICORN_CFLAGS)
VMM_LIBS = libvmm.la libvpmu-core.la $(GLIB_LIBS) $(JANSSON_LIBS) $(LIBELF_LIBS) \
	$(LIBARCHIVE_LIBS) $(ZYDIS_LIBS) $(LIBFDT_LIBS) $(SECCOMP_LIBS) $(ZLIB_LIBS) $(UNICORN_LIBS)

noinst_LTLIBRARIES += libvmm.la
libvmm_la_CPPFLAGS = $(AM_CPPFLAGS) $(VMM_CFLAGS)
libvmm_la_LIBTOOLFLAGS = --tag=disable-shared
libvmm_la_SOURCES = \
	arch/arm/board.c arch/arm/board.h \
	arch/arm/device_tree.c \
	arch/arm/encodings.h \
	arch/arm/layout.h \
	arch/arm/paging.c arch/arm/paging.h \
	arch/arm/profile.c arch/arm/profile.h \
	arch/arm/uefi.c arch/arm/uefi.h \
	arch/boards.c arch/boards.h \
	arch/x86/acpi.c arch/x86/acpi.h \
	arch/x86/apics.c arch/x86/apics.h \
	arch/x86/board.c arch/x86/board.h \
	arch/x86/boot.c arch/x86/boot.h \
	arch/x86/boot_linux.c \
	arch/x86/boot_multiboot.c \
	arch/x86/cpu.h \
	arch/x86/cpuid.c arch/x86/cpuid.h \
	arch/x86/decode.c arch/x86/decode.h \
	arch/x86/descriptor.h \
	arch/x86/dsdt_blob.S \
	arch/x86/lapic.c arch/x86/lapic.h \
	arch/x86/layout.h \
	arch/x86/level.c arch/x86/level.h \
	arch/x86/multiboot.h \
	arch/x86/options.c arch/x86/options.h \
	arch/x86/paging.c arch/x86/paging.h \
	arch/x86/pc.c arch/x86/pc.h \
	arch/x86/profile.c arch/x86/profile.h \
	arch/x86/soft/isa.h \
	arch/x86/xsave.c arch/x86/xsave.h \
	devices/platform/acpi_pm.c devices/platform/acpi_pm.h \
	devices/bus.c devices/bus.h \
	devices/device.h \
	devices/irq/i8259.c devices/irq/i8259.h \
	devices/platform/cmos.c devices/platform/cmos.h \
	devices/platform/i8254.c devices/platform/i8254.h \
	devices/platform/table_loader.c devices/platform/table_loader.h \
	devices/timebase.h \
	devices/platform/flash.c devices/platform/flash.h \
	devices/platform/fw_cfg.c devices/platform/fw_cfg.h \
	devices/irq/gicv2.c devices/irq/gicv2.h \
	devices/irq/ioapic.c devices/irq/ioapic.h \
	devices/entropy.h \
	devices/serial/pl011.c devices/serial/pl011.h \
	devices/platform/rtc.c devices/platform/rtc.h \
	devices/platform/vmgenid.c devices/platform/vmgenid.h \
	devices/irq/plic.c devices/irq/plic.h \
	devices/platform/power_port.c devices/platform/power_port.h \
	devices/state.c devices/state.h \
	devices/serial/uart16550.c devices/serial/uart16550.h \
	vmm/board.c vmm/board.h \
	vmm/console.c vmm/console.h \
	vmm/boot/device_tree.c vmm/boot/device_tree.h \
	vmm/engine.h \
	vmm/error.h \
	vmm/files.c vmm/files.h \
	vmm/boot/firmware.c vmm/boot/firmware.h \
	vmm/boot/firmware_devices.c vmm/boot/firmware_devices.h \
	vmm/boot/smbios.c vmm/boot/smbios.h \
	vmm/boot/image.c vmm/boot/image.h \
	vmm/kvm/abilities.h \
	vmm/kvm/kvm.h \
	vmm/kvm/pacer.c vmm/kvm/pacer.h \
	vmm/kvm/run.c \
	vmm/kvm/state.c \
	vmm/kvm/vm.c \
	vmm/machine.c vmm/machine.h \
	vmm/machine_state.c \
	vmm/memory.c vmm/memory.h \
	vmm/ram_image.c vmm/ram_image.h \
	vmm/dirty_log.c vmm/dirty_log.h \
	vmm/migration/address.c vmm/migration/address.h \
	vmm/migration/broker.c vmm/migration/broker.h \
	vmm/migration/internal.h \
	vmm/migration/link.c vmm/migration/link.h \
	vmm/migration/migration.c vmm/migration/migration.h \
	vmm/migration/offer.c \
	vmm/migration/receive.c \
	vmm/migration/send.c \
	vmm/migration/throttle.c vmm/migration/throttle.h \
	vmm/monitor/migrate.c \
	vmm/monitor/migrate_settings.c \
	vmm/unix_socket.c vmm/unix_socket.h \
	vmm/monitor/connection.c \
	vmm/monitor/control.c \
	vmm/monitor/dispatch.c \
	vmm/monitor/internal.h \
	vmm/monitor/monitor.h \
	vmm/monitor/stats.c \
	vmm/profile/call_tree.c vmm/profile/call_tree.h \
	vmm/profile/profile.c vmm/profile/profile.h \
	vmm/profile/unwind.c vmm/profile/unwind.h \
	vmm/profile/view.c vmm/profile/view.h \
	vmm/run_state.c vmm/run_state.h \
	vmm/sandbox.c vmm/sandbox.h \
	vmm/snapshot.c vmm/snapshot.h \
	vmm/snapshot_file.c vmm/snapshot_file.h \
	vmm/snapshot_v1.c vmm/snapshot_v1.h \
	vmm/startup_pages.c vmm/startup_pages.h \
	vmm/soft/branches.c \
	vmm/soft/call_stacks.c vmm/soft/call_stacks.h \
	vmm/soft/call_tracer.c \
	vmm/soft/calls.c vmm/soft/calls.h \
	vmm/soft/clock.c \
	vmm/soft/core.h \
	vmm/soft/engine.c vmm/soft/engine.h \
	vmm/soft/events.c \
	vmm/soft/isa.h \
	vmm/soft/measurement.c vmm/soft/measurement.h vmm/soft/measuring.h \
	vmm/soft/page_users.c \
	vmm/soft/regions.c \
	vmm/soft/requests.c \
	vmm/soft/scheduler.c \
	vmm/soft/simulation.c vmm/soft/simulation.h \
	vmm/soft/skid.c \
	vmm/soft/soft.h \
	vmm/soft/state.c \
	vmm/soft/threads.c vmm/soft/threads.h \
	vmm/soft/turns.c \
	vmm/soft/modelled.c \
	vmm/soft/timing/caches.c \
	vmm/soft/timing/core.h \
	vmm/soft/timing/counts.c \
	vmm/soft/timing/layout.h \
	vmm/soft/timing/op.h \
	vmm/soft/timing/parameters.h \
	vmm/soft/timing/pipeline.c \
	vmm/soft/timing/predictor.c \
	vmm/soft/timing/sharing.c \
	vmm/soft/timing/timing.c vmm/soft/timing/timing.h \
	vmm/terminal.c vmm/terminal.h \
	vmm/boot/virt_board.c vmm/boot/virt_board.h \
	vmm/wiring.c

if X86_HOST
libvmm_la_SOURCES += \
	arch/x86/kvm/branches.c \
	arch/x86/kvm/cpuid.c \
	arch/x86/kvm/cpuid_table.c arch/x86/kvm/cpuid_table.h \
	arch/x86/kvm/debug.c arch/x86/kvm/debug.h \
	arch/x86/kvm/exits.c \
	arch/x86/kvm/predict.c arch/x86/kvm/predict.h \
	arch/x86/kvm/operands.c arch/x86/kvm/operands.h \
	arch/x86/kvm/kvm.h \
	arch/x86/kvm/msrs.c \
	arch/x86/kvm/rdpmc.h \
	arch/x86/kvm/rdpmc_catch.c \
	arch/x86/kvm/rdpmc_displaced.c \
	arch/x86/kvm/rdpmc_emulate.c \
	arch/x86/kvm/registers.c \
	arch/x86/kvm/self_test.c arch/x86/kvm/self_test.h \
	arch/x86/kvm/self_test_guest.S \
	arch/x86/kvm/setup.c \
	arch/x86/kvm/state.c \
	arch/x86/kvm/view.c \
	arch/x86/jit/access.c \
	arch/x86/jit/blocks.c \
	arch/x86/jit/branch_log.c \
	arch/x86/jit/branches.c \
	arch/x86/jit/builder.h \
	arch/x86/jit/cache.c \
	arch/x86/jit/copy.c \
	arch/x86/jit/core.c arch/x86/jit/core.h \
	arch/x86/jit/decoded.c \
	arch/x86/jit/emit.c arch/x86/jit/emit.h \
	arch/x86/jit/entries.c \
	arch/x86/jit/frame.h \
	arch/x86/jit/jit.h \
	arch/x86/jit/native.S \
	arch/x86/jit/pages.c \
	arch/x86/jit/run.c \
	arch/x86/jit/sites.c \
	arch/x86/jit/stepped.c \
	arch/x86/jit/timing.h \
	arch/x86/jit/timing_code.c \
	arch/x86/jit/timing_log.c \
	arch/x86/jit/timing_routines.S arch/x86/jit/timing_routines.h \
	arch/x86/jit/timing_run.c \
	arch/x86/soft/uops.c arch/x86/soft/uops.h \
	arch/x86/jit/tlb.c \
	arch/x86/jit/translate.c \
	arch/x86/jit/traps.c \
	arch/x86/soft/allow_list.c \
	arch/x86/soft/control.c \
	arch/x86/soft/cpu.h \
	arch/x86/soft/debug.c \
	arch/x86/soft/deliver.c \
	arch/x86/soft/emulate.c arch/x86/soft/emulate.h \
	arch/x86/soft/far.c \
	arch/x86/soft/features.c \
	arch/x86/soft/flags.c \
	arch/x86/soft/fpu.c arch/x86/soft/fpu.h \
	arch/x86/soft/fpu_images.c \
	arch/x86/soft/instruction.c arch/x86/soft/instruction.h \
	arch/x86/soft/intercept.c \
	arch/x86/soft/isa.c \
	arch/x86/soft/legacy.c \
	arch/x86/soft/masks.c \
	arch/x86/soft/memory.c arch/x86/soft/memory.h \
	arch/x86/soft/mmu.c \
	arch/x86/soft/msr.c \
	arch/x86/soft/precise.c \
	arch/x86/soft/segments.c arch/x86/soft/segments.h \
	arch/x86/soft/state.c \
	arch/x86/soft/step.c \
	arch/x86/soft/strings.c \
	arch/x86/soft/svm.c arch/x86/soft/svm.h \
	arch/x86/soft/system_calls.c \
	arch/x86/soft/tables.c \
	arch/x86/soft/tasks.c \
	arch/x86/soft/view.c \
	arch/x86/soft/vmcb.c arch/x86/soft/vmcb.h \
	arch/x86/soft/world.c
endif

if HAVE_UNICORN
libvmm_la_SOURCES += \
	arch/arm/soft/a32.c \
	arch/arm/soft/a32_decode.c \
	arch/arm/soft/a64.c \
	arch/arm/soft/a64_decode.c \
	arch/arm/soft/cpu.c \
	arch/arm/soft/psci.c \
	arch/arm/soft/soft.h \
	arch/arm/soft/state.c \
	arch/arm/soft/sysregs.c \
	arch/arm/soft/trng.c \
	arch/arm/soft/timer.c \
	arch/arm/soft/unicorn.c arch/arm/soft/unicorn.h \
	arch/arm/soft/view.c \
	vmm/soft/unicorn/core.c vmm/soft/unicorn/core.h \
	vmm/soft/unicorn/counting.c \
	vmm/soft/unicorn/isa.h \
	vmm/soft/unicorn/blocks.c \
	vmm/soft/unicorn/code.h \
	vmm/soft/unicorn/execute.c \
	vmm/soft/unicorn/internals.c \
	vmm/soft/unicorn/tlb.c
endif

# Unicorn's archive has its own functions under GLib's names, so all but its API is made local.
# Its other instruction sets are never asked for, and their tables would cost each VM 2 MiB.
unused_unicorn_isas = m68k mips mipsel mips64 mips64el ppc ppc64 riscv32 s390x sparc \
	sparc64 tricore x86_64
unused_unicorn_symbols = $(foreach isa,$(unused_unicorn_isas), \
	uc_init_$(isa) reg_read_$(isa) reg_write_$(isa))
if STATIC_UNICORN
EXTRA_libvmm_la_DEPENDENCIES = unicorn-sealed.o
unicorn-sealed.o: $(UNICORN_ARCHIVE) Makefile
	$(AM_V_GEN)$(LD) -r -S --require-defined=uc_open \
		$(unused_unicorn_symbols:%=--defsym=%=uc_version) \
		-o $@.tmp $(UNICORN_ARCHIVE) && \
		$(OBJCOPY) --wildcard -G 'uc_*' \
		--redefine-sym mmap64=soft_unicorn_mmap --redefine-sym exit=soft_unicorn_exit \
		$@.tmp $@ && rm $@.tmp
CLEANFILES += unicorn-sealed.o
endif

include arch/riscv/local.mk
include devices/virtio/local.mk
include devices/virtio/fs/local.mk

bin_PROGRAMS += pmuvm
pmuvm_CPPFLAGS = $(AM_CPPFLAGS) $(VMM_CFLAGS)
pmuvm_LDFLAGS = $(AM_LDFLAGS)
pmuvm_LDADD = $(VMM_LIBS)
pmuvm_SOURCES = \
	tools/pmuvm/commands.h \
	tools/pmuvm/device_options.c tools/pmuvm/device_options.h \
	tools/pmuvm/firmware_options.c tools/pmuvm/firmware_options.h \
	tools/pmuvm/host.c tools/pmuvm/host.h \
	tools/pmuvm/launch.c tools/pmuvm/launch.h \
	tools/pmuvm/main.c \
	tools/pmuvm/option_entries.h \
	tools/pmuvm/probe.c \
	tools/pmuvm/probe_cpuid.c tools/pmuvm/probe_cpuid.h \
	tools/pmuvm/replay.c \
	tools/pmuvm/run.c \
	tools/pmuvm/run_files.c tools/pmuvm/run_files.h \
	tools/pmuvm/trace_files.c tools/pmuvm/trace_files.h \
	tools/pmuvm/selftest_cache.c tools/pmuvm/selftest_cache.h \
	tools/pmuvm/run_options.c tools/pmuvm/run_options.h

if THREAD_SANITIZER
pmuvm_SOURCES += tools/pmuvm/tsan_glib.c
pmuvm_LDFLAGS += \
	-Wl,--wrap=g_mutex_lock,--wrap=g_mutex_trylock,--wrap=g_mutex_unlock \
	-Wl,--wrap=g_cond_wait,--wrap=g_cond_wait_until,--wrap=g_unix_fd_add
endif

include tools/pmuvm/exec/local.mk
include tools/pmuvm/measure/local.mk
include tools/pmuvm/profile/local.mk

# In a variable, so that automake keeps its own rule for the object.
DSDT_OBJECT = arch/x86/libvmm_la-dsdt_blob.lo
$(DSDT_OBJECT): arch/x86/dsdt.aml arch/x86/firmware_dsdt.aml
arch/x86/dsdt.aml: arch/x86/dsdt.asl
	$(AM_V_GEN)$(MKDIR_P) arch/x86 && $(IASL) -we -vs -p arch/x86/dsdt $< >/dev/null
arch/x86/firmware_dsdt.aml: arch/x86/dsdt.asl
	$(AM_V_GEN)$(MKDIR_P) arch/x86 && \
		$(IASL) -we -vs -D FIRMWARE -p arch/x86/firmware_dsdt $< >/dev/null
EXTRA_DIST += arch/x86/dsdt.asl
CLEANFILES += arch/x86/dsdt.aml arch/x86/firmware_dsdt.aml
