# `make bench` prints one table. A script in rows/ gives its rows; see docs/performance.md.
BENCH_GUESTS = \
	tests/bench/guests/access_cost.multiboot \
	tests/bench/guests/branch_sampling.multiboot \
	tests/bench/guests/counting.multiboot \
	tests/bench/guests/host_cost.multiboot \
	tests/bench/guests/load_store.multiboot \
	tests/bench/guests/nothing.multiboot \
	tests/bench/guests/sampling.multiboot \
	tests/bench/guests/sort.multiboot \
	tests/bench/guests/spin.multiboot

ARM64_BENCH_GUESTS = tests/bench/guests/arm64/load_store.a64 tests/bench/guests/nothing.a64

EVERY_CPU_GUEST = tests/bench/guests/every_cpu
$(EVERY_CPU_GUEST): tests/bench/guests/every_cpu.S
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(X86_GUEST_CC) -m32 -nostdlib -static -no-pie \
		-Wl,--build-id=none,-Ttext-segment=0x100000 -o $@ $<

.PHONY: bench
bench: all tests/system/guest/puppet tests/system/guest/scribble $(EVERY_CPU_GUEST) $(BENCH_GUESTS) \
		$(call if_arm64,$(ARM64_BENCH_GUESTS))
	$(AM_V_at)$(top_srcdir)/tests/bench/run $(BENCH_FLAGS) . $(BENCH_ROWS)

# Built with the tests, so that they cannot rot unseen.
check_DATA += $(EVERY_CPU_GUEST) $(BENCH_GUESTS) $(call if_arm64,$(ARM64_BENCH_GUESTS))
EXTRA_DIST += tests/bench/guests/arm64/load_store.c tests/bench/guests/shell_sort.h tests/bench/guests/median.h \
	tests/bench/guests/every_cpu.S tests/bench/scaling.sh tests/bench/migration.sh tests/bench/churn.c \
	tests/bench/guests/programs \
	tests/bench/timing
CLEANFILES += $(EVERY_CPU_GUEST) $(ARM64_BENCH_GUESTS)
EXTRA_DIST += tests/bench/lib.sh tests/bench/programs.sh tests/bench/rows tests/bench/run tests/bench/soft.sh \
	$(BENCH_GUESTS:.multiboot=.c)
CLEANFILES += $(BENCH_GUESTS) $(BENCH_GUESTS:.multiboot=.elf) $(BENCH_GUESTS:.multiboot=.c.x86.o)
