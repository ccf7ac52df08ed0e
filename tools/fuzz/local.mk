# The fuzzer's core needs only libvpmu and libc.
fuzz_core_sources = \
	tools/fuzz/campaign.c tools/fuzz/command.h \
	tools/fuzz/case.h \
	tools/fuzz/dice.h \
	tools/fuzz/generate.c \
	tools/fuzz/generate-sbi.c tools/fuzz/generate-sbi.h \
	tools/fuzz/manual.c tools/fuzz/manual.h \
	tools/fuzz/oracles.c tools/fuzz/oracles.h \
	tools/fuzz/player.c \
	tools/fuzz/reference/arm.c \
	tools/fuzz/reference/lbr.c \
	tools/fuzz/reference/reference.c tools/fuzz/reference/reference.h \
	tools/fuzz/reference/riscv.c \
	tools/fuzz/reference/x86.c \
	tools/fuzz/shrink.c \
	tools/fuzz/simulated-host.c \
	tools/fuzz/spec.c tools/fuzz/spec.h \
	tools/fuzz/write.c

noinst_LTLIBRARIES += libfuzz-core.la
libfuzz_core_la_LIBTOOLFLAGS = --tag=disable-shared
libfuzz_core_la_SOURCES = $(fuzz_core_sources)

pmuvm_SOURCES += tools/fuzz/command.c
pmuvm_LDADD += libfuzz-core.la libvpmu-core.la

system_tests += tests/system/fuzz.test
EXTRA_DIST += tools/fuzz/plant
