# `make fuzz` builds the coverage-guided targets in a build folder of their own, and runs them.
FUZZ_CC = clang
FUZZ_SECONDS = 10
FUZZ_SEED = 1
FUZZ_TARGETS = $(fuzz_targets)

# A target is $(targets)/NAME.c. It may have fuzz_seeds_NAME, and more sources as prerequisites.
targets = tests/fuzz
fuzz_targets = arguments models trace state virtqueue share unwind recording
if X86_HOST
fuzz_targets += translator
# These make a machine of each board.
if HAVE_UNICORN
fuzz_targets += snapshot kernel qmp
endif
endif

fuzzers/models fuzzers/state: $(fuzz_core_sources)
fuzzers/snapshot fuzzers/kernel fuzzers/qmp: $(targets)/idle_machine.c
fuzzers/qmp: private fuzz_flags = -Wl,--wrap=snapshot_save_file
fuzzers/arguments: tools/pmuvm/device_options.c $(addprefix tools/pmuvm/libvirt/,\
	arguments.c chardevs.c cpu.c devices.c disks.c firmware.c refusals.c settings.c)
fuzzers/recording: tools/pmuvm/profile/perf_read.c tools/pmuvm/profile/symbols.c
fuzzers/virtqueue: tests/unit/virtio_driver.c
fuzzers/virtqueue: private fuzz_flags = -DRAM_SIZE=0x10000

fuzz_seeds_trace = $(wildcard $(srcdir)/tests/data/traces/*.trace)
fuzz_seeds_kernel = tests/guests/x86/no_pmu.multiboot \
	$(call if_arm64,$(arm_guests)/board.a64 $(arm_guests)/board.image.raw) \
	$(call if_arm32,$(arm_guests)/board.a32) \
	$(call if_riscv64,$(riscv_guests)/board.rv64 $(riscv_guests)/board.rvimage.raw)
fuzz_seeds_arguments = $(wildcard $(srcdir)/$(targets)/seeds/*.arguments)
fuzz_seeds_recording = $(wildcard $(srcdir)/tests/data/formats/*.data*) $(call if_arm64,$(arm_guests)/board.a64)
fuzz_seeds_qmp = $(wildcard $(srcdir)/$(targets)/seeds/*.qmp)

fuzzers/%: $(targets)/%.c $(targets)/target.c libvmm.la libvpmu-core.la
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CC) $(DEFS) -I. \
		$(libvmm_la_CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) $(fuzz_flags) -fsanitize=fuzzer -o $@ \
		$(filter %.c,$^) $(VMM_LIBS)

fuzz_build = fuzz-$(notdir $(lastword $(FUZZ_CC)))
$(fuzz_build)/Makefile:
	$(MKDIR_P) $(@D) && cd $(@D) && $(abs_top_srcdir)/configure --quiet --enable-sanitizers \
		--disable-shared $(unicorn_option) CC='$(FUZZ_CC)' \
		CFLAGS='-w -O1 -gline-tables-only -fsanitize=fuzzer-no-link'

.PHONY: fuzz fuzz-build
fuzz: $(FUZZ_TARGETS:%=run-fuzzer-%)
fuzz-build: $(fuzz_build)/Makefile $(foreach target,$(FUZZ_TARGETS),$(fuzz_seeds_$(target)))
	$(MAKE) $(AM_MAKEFLAGS) -C $(fuzz_build) $(FUZZ_TARGETS:%=fuzzers/%)
run-fuzzer-%: fuzz-build
	@$(srcdir)/$(targets)/run $(fuzz_build)/fuzzers/$* $(FUZZ_SECONDS) $(FUZZ_SEED) $(fuzz_seeds_$*)

# The fuzzer with a stub in place of any one function of vpmu.h, for fuzz-oracles.test.
check_PROGRAMS += tests/fuzz/stubbed
tests_fuzz_stubbed_SOURCES = tests/fuzz/mutate/main.c
nodist_tests_fuzz_stubbed_SOURCES = tests/fuzz/stubs.c
tests_fuzz_stubbed_LDADD = libfuzz-core.la libvpmu-core.la
tests_fuzz_stubbed_LDFLAGS = -Wl,@tests/fuzz/stubs.flags
tests/fuzz/stubs.c: tests/fuzz/mutate/stubs vpmu/vpmu.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $< flags $(srcdir)/vpmu/vpmu.h >$(@:.c=.flags) && \
		$< source $(srcdir)/vpmu/vpmu.h >$@
CLEANFILES += tests/fuzz/stubs.c tests/fuzz/stubs.flags

EXTRA_DIST += tests/fuzz
