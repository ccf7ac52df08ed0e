# The fuzzer's core needs only libvpmu and libc.
fuzz_core_sources = \
	tools/pmuvm/fuzz/campaign.c tools/pmuvm/fuzz/command.h \
	tools/pmuvm/fuzz/case.h \
	tools/pmuvm/fuzz/description.c \
	tools/pmuvm/fuzz/dice.h \
	tools/pmuvm/fuzz/generate.c \
	tools/pmuvm/fuzz/generate_sbi.c tools/pmuvm/fuzz/generate_sbi.h \
	tools/pmuvm/fuzz/host_sources.c \
	tools/pmuvm/fuzz/manual.c tools/pmuvm/fuzz/manual.h \
	tools/pmuvm/fuzz/manual_cpus.c tools/pmuvm/fuzz/manual_cpus.h \
	tools/pmuvm/fuzz/meters.c \
	tools/pmuvm/fuzz/oracles.c tools/pmuvm/fuzz/oracles.h \
	tools/pmuvm/fuzz/player.c \
	tools/pmuvm/fuzz/precise.c \
	tools/pmuvm/fuzz/queries.c \
	tools/pmuvm/fuzz/recording.c \
	tools/pmuvm/fuzz/reference/arm.c \
	tools/pmuvm/fuzz/reference/cpu.c \
	tools/pmuvm/fuzz/reference/lbr.c \
	tools/pmuvm/fuzz/reference/reference.c tools/pmuvm/fuzz/reference/reference.h \
	tools/pmuvm/fuzz/reference/riscv.c \
	tools/pmuvm/fuzz/reference/state.c tools/pmuvm/fuzz/reference/state.h \
	tools/pmuvm/fuzz/reference/x86.c \
	tools/pmuvm/fuzz/saved_state.c \
	tools/pmuvm/fuzz/shrink.c \
	tools/pmuvm/fuzz/simulated_host.c tools/pmuvm/fuzz/simulated_host.h \
	tools/pmuvm/fuzz/spec.c tools/pmuvm/fuzz/spec.h \
	tools/pmuvm/fuzz/write.c

noinst_LTLIBRARIES += libfuzz-core.la
libfuzz_core_la_LIBTOOLFLAGS = --tag=disable-shared
libfuzz_core_la_SOURCES = $(fuzz_core_sources)

pmuvm_SOURCES += tools/pmuvm/fuzz/command.c
pmuvm_LDADD += libfuzz-core.la libvpmu-core.la
