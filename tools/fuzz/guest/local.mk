# pmuvm carries the fuzz guest, which is built on the runtime of the tests' guests.
fuzz_guest = tools/fuzz/guest
pmuvm_SOURCES += \
	tools/fuzz/guest/blob.S \
	tools/fuzz/guest/campaign.c tools/fuzz/guest/campaign.h \
	tools/fuzz/guest/compile.c tools/fuzz/guest/compile.h \
	tools/fuzz/guest/program.h

fuzz_guest_objects = $(fuzz_guest)/x86-guest.c.x86.o $(fuzz_guest)/sleds.S.x86.o
fuzz_guest_blob = $(fuzz_guest)/pmuvm-blob.o
$(fuzz_guest_blob): $(fuzz_guest)/x86-guest.multiboot
$(fuzz_guest_objects): $(fuzz_guest)/program.h
$(fuzz_guest)/x86-guest.multiboot: $(fuzz_guest)/sleds.S.x86.o
$(fuzz_guest)/x86-guest.multiboot: private X86_GUEST_CC += -Wl,--section-start=.program=0x140000

system_tests += tests/system/fuzz-guest.test tests/system/fuzz-guest-rig.test
EXTRA_DIST += $(fuzz_guest)/x86-guest.c $(fuzz_guest)/sleds.S
CLEANFILES += $(fuzz_guest_objects) $(fuzz_guest)/x86-guest.multiboot $(fuzz_guest)/x86-guest.elf
