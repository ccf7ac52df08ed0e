# What the system tests run in their Linux guests. tests/tiers.mk lists the tests.

# Programs that run in a guest take none of the host's flags: no sanitizers, no shared libraries.
linux_guest_flags = -std=gnu11 $(WARNING_CFLAGS) -I$(top_srcdir) -D_GNU_SOURCE -O2 -static
guest_cc = $(CC) $(linux_guest_flags)
linux_guest_programs = tools/scripts/guest/workload tests/system/guest/map_shared \
	tests/system/exec/faults tests/system/guest/races tests/system/guest/scribble \
	tests/system/guest/secrets tests/system/guest/side_by_side tests/system/guest/user_mode \
	tests/system/guest/zero_range

$(linux_guest_programs): %: %.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -o $@ $<

tests/system/guest/puppet: tests/system/guest/puppet.c tests/system/guest/puppet.ld
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -m32 -ffreestanding -nostdlib -fno-pic \
		-fno-stack-protector -mgeneral-regs-only -Wl,--build-id=none -T $(word 2,$^) -o $@ $<

tests/system/guest/exact_counts: tests/system/guest/exact_counts.c tests/system/guest/known_code.S \
		tests/system/guest/known_code.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -o $@ $(filter-out %.h,$^)

tests/system/guest/perf_hardware: tests/unit/perf_hardware.c $(libvpmu_core_la_SOURCES)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -o $@ $(filter %.c,$^)

tests/system/guest/two_loops: tests/system/guest/two_loops.c tests/system/guest/two_loops.S \
		$(libvpmu_core_la_SOURCES)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -o $@ $(filter %.c %.S,$^)

tests/system/guest/laps: tests/system/guest/laps.c tests/system/guest/lap.S
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -fno-optimize-sibling-calls -o $@ $^

tests/system/exec/loop tests/system/exec/avx: tests/system/exec/loop.S
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && \
		$(guest_cc) -nostdlib $(if $(filter %avx,$@),-DUSE_AVX) -o $@ $<

tests/system/exec/branchy: tests/system/exec/branchy.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -O2 -Wl,--emit-relocs -o $@ $<

tests/system/exec/memory: tests/system/exec/memory.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -O2 -D_GNU_SOURCE -no-pie -pthread -o $@ $<

tests/system/exec/racy: tests/system/exec/racy.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -O0 -g -pthread -o $@ $<

tests/system/measure/workload: tests/system/measure/workload.c tools/pmuvm/measure/pmuvm_region.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -O2 -pthread -I$(top_srcdir) -o $@ $<

tests/system/exec/jit: tests/system/exec/jit.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -O2 -o $@ $<

arm64_libc = $(filter /%,$(shell $(ARM64_CROSS)gcc -print-file-name=libc.a 2>/dev/null))
arm64_guest_programs = tools/scripts/guest/arm64/workload tests/system/guest/arm64/exact_counts \
	tests/system/guest/arm64/interrupted_reads tests/system/guest/arm64/perf_hardware \
	tests/system/guest/arm64/secrets tests/system/guest/arm64/side_by_side

tools/scripts/guest/arm64/workload: tools/scripts/guest/workload.c
tests/system/guest/arm64/interrupted_reads: tests/system/guest/interrupted_reads.c
tests/system/guest/arm64/exact_counts: tests/system/guest/exact_counts.c \
	tests/system/guest/known_code_arm64.S tests/system/guest/known_code.h
tests/system/guest/arm64/perf_hardware: tests/unit/perf_hardware.c $(libvpmu_core_la_SOURCES)
tests/system/guest/arm64/secrets: tests/system/guest/secrets.c
tests/system/guest/arm64/side_by_side: tests/system/guest/side_by_side.c
$(arm64_guest_programs):
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(ARM64_CROSS)gcc $(linux_guest_flags) -o $@ $(filter-out %.h,$^)

riscv64_libc = $(filter /%,$(shell $(RISCV64_CROSS)gcc -print-file-name=libc.a 2>/dev/null))
riscv64_guest_programs = tests/system/guest/riscv64/exact_counts tests/system/guest/riscv64/init \
	tests/system/guest/riscv64/secrets tests/system/guest/riscv64/side_by_side

tests/system/guest/riscv64/exact_counts: tests/system/guest/exact_counts.c \
	tests/system/guest/known_code_riscv64.S tests/system/guest/known_code.h
tests/system/guest/riscv64/init: tests/system/guest/init_counts.c
tests/system/guest/riscv64/secrets: tests/system/guest/secrets.c
tests/system/guest/riscv64/side_by_side: tests/system/guest/side_by_side.c
$(riscv64_guest_programs):
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(RISCV64_CROSS)gcc $(linux_guest_flags) -o $@ $(filter-out %.h,$^)

test_guest_programs = $(addprefix tests/system/exec/,avx branchy faults jit loop memory racy) \
	tests/system/measure/workload \
	$(addprefix tests/system/guest/,exact_counts laps map_shared perf_hardware puppet races \
		scribble secrets side_by_side two_loops user_mode zero_range)

noinst_DATA = tools/scripts/guest/workload
check_DATA += $(test_guest_programs) $(if $(arm64_libc),$(arm64_guest_programs)) \
	$(if $(riscv64_libc),$(riscv64_guest_programs))
CLEANFILES += $(noinst_DATA) $(test_guest_programs) $(arm64_guest_programs) \
	$(riscv64_guest_programs)

EXTRA_DIST += tests/system/libvirt tests/system/faulty-target $(wildcard $(addprefix $(srcdir)/tests/system/, \
	*.c *.test *.sh exec/*.[cS] exec/*.sh guest/*.[chS] guest/*.ld guest/*.sh functions/* measure/*))

tests/bench/timing/pairs: tests/bench/timing/pairs.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -I$(top_srcdir) -O2 -march=x86-64-v2 -fno-tree-vectorize \
		-fno-if-conversion -fno-if-conversion2 -falign-loops=32 -o $@ $<
if X86_HOST
check_DATA += tests/bench/timing/pairs
endif
CLEANFILES += tests/bench/timing/pairs
