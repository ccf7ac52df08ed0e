# pmuvm and the tests link the core, internals and all. The installed library exports only vpmu.h.
noinst_LTLIBRARIES += libvpmu-core.la
libvpmu_core_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libvpmu_core_la_SOURCES = \
	arch/arm/pmu/armv8.c arch/arm/pmu/armv8.h \
	arch/arm/pmu/registers.c \
	arch/models.c \
	arch/riscv/pmu/riscv.c arch/riscv/pmu/riscv.h \
	arch/riscv/pmu/sbi.c \
	arch/x86/pmu/amd.c \
	arch/x86/pmu/cpu_events.c \
	arch/x86/pmu/events.c \
	arch/x86/pmu/intel.c arch/x86/pmu/intel.h \
	arch/x86/pmu/lbr.c arch/x86/pmu/lbr.h \
	arch/x86/pmu/legacy_lbr.c arch/x86/pmu/legacy_lbr.h \
	arch/x86/pmu/pebs.c arch/x86/pmu/pebs.h \
	arch/x86/pmu/topdown.c arch/x86/pmu/topdown.h \
	arch/x86/pmu/x86.c arch/x86/pmu/x86.h \
	vpmu/bank.c vpmu/bank.h \
	vpmu/bits.h \
	vpmu/fail.c vpmu/fail.h \
	vpmu/event.c vpmu/event.h \
	vpmu/exclusion.c \
	vpmu/source/host.c vpmu/source/host.h \
	vpmu/meter.c \
	vpmu/model.h \
	vpmu/source/perf_event.c vpmu/source/perf_event.h \
	vpmu/source/perf_probe.c vpmu/source/perf_probe.h \
	vpmu/pmu.c \
	vpmu/precise.c vpmu/precise.h \
	vpmu/ring.c vpmu/ring.h \
	vpmu/source/source.c vpmu/source/source.h \
	vpmu/source/clock.c \
	vpmu/source/exact.c \
	vpmu/source/perf.c \
	vpmu/spec.c \
	vpmu/state.c \
	vpmu/trace/record.c vpmu/trace/record.h \
	vpmu/trace/sbi.c \
	vpmu/trace/parse.c vpmu/trace/replay.c vpmu/trace/trace.h

lib_LTLIBRARIES = libvpmu.la
libvpmu_la_SOURCES =
libvpmu_la_LIBADD = libvpmu-core.la
libvpmu_la_LDFLAGS = -version-info 1:0:1 -no-undefined

include_HEADERS = vpmu/vpmu.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = vpmu/vpmu.pc
