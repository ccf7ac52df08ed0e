# Profiling from outside.
profiled_guests = tests/guests/x86/profiled
X86_GUESTS += $(profiled_guests)/chains.multiboot $(profiled_guests)/vectors.multiboot
$(profiled_guests)/chains.multiboot: $(profiled_guests)/chains.S.x86.o
$(profiled_guests)/chains.c.x86.o: private X86_GUEST_CFLAGS += -fno-omit-frame-pointer -fno-shrink-wrap
CLEANFILES += $(profiled_guests)/chains.S.x86.o

profile_unit_tests = tests/unit/meter tests/unit/unwind tests/unit/xsave
tests_unit_unwind_LDADD = $(LDADD) $(VMM_LIBS)
tests_unit_xsave_LDADD = $(LDADD) $(VMM_LIBS)
check_PROGRAMS += $(profile_unit_tests)
TESTS += $(profile_unit_tests)

system_tests += tests/system/profile-linux.test tests/system/profile-kvm.test tests/system/profile.test
EXTRA_DIST += $(profiled_guests)/chains.S tests/system/guest/symbols.sh \
	tests/system/guest/interrupted-reads.c
