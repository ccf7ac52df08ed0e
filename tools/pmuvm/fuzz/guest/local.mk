# pmuvm carries the fuzz guests, which are built on the runtime of the tests' guests.
fuzz_guest = tools/pmuvm/fuzz/guest
pmuvm_SOURCES += \
	tools/pmuvm/fuzz/guest/blob.S \
	tools/pmuvm/fuzz/guest/campaign.c tools/pmuvm/fuzz/guest/campaign.h \
	tools/pmuvm/fuzz/guest/compile.c tools/pmuvm/fuzz/guest/compile.h \
	tools/pmuvm/fuzz/guest/isa.c tools/pmuvm/fuzz/guest/isa.h \
	tools/pmuvm/fuzz/guest/link.c tools/pmuvm/fuzz/guest/link.h \
	tools/pmuvm/fuzz/guest/program.h

fuzz_guest_headers = $(fuzz_guest)/program.h $(fuzz_guest)/result.h
fuzz_x86_sources = $(fuzz_guest)/x86_guest.c $(fuzz_guest)/x86_code.S $(fuzz_guest)/result.c
fuzz_arm64_sources = $(fuzz_guest)/arm64_guest.c $(fuzz_guest)/arm64_code.S $(fuzz_guest)/result.c
fuzz_riscv64_sources = $(fuzz_guest)/riscv64_guest.c $(fuzz_guest)/riscv64_code.S $(fuzz_guest)/result.c
fuzz_x86_objects = $(fuzz_x86_sources:=.x86.o)

$(fuzz_x86_objects): $(fuzz_guest_headers)
$(fuzz_guest)/x86_guest.multiboot: $(fuzz_x86_objects)
$(fuzz_guest)/x86_guest.multiboot: private X86_GUEST_CC += -Wl,--section-start=.program=0x140000

fuzz_arm64_cc = $(ARM64_CROSS)gcc -s -mstrict-align -Wl,--section-start=.program=0x40100000
$(fuzz_guest)/arm64_guest.elf: $(fuzz_arm64_sources) $(fuzz_guest_headers) $(GUEST_RUNTIME) \
		$(GUEST_INCLUDES) $(addprefix $(arm_guests)/runtime/,a64.S cpu.c cpu.h guest.ld)
	$(call link_arm_guest,$(fuzz_arm64_cc) -z max-page-size=4096,0x40080000)

fuzz_riscv64_flags = -s -Wl,--section-start=.program=0x80280000
$(fuzz_guest)/riscv64_guest.elf: $(fuzz_riscv64_sources) $(fuzz_guest_headers) $(RISCV_GUEST_RUNTIME)
	$(call link_riscv_guest,$(fuzz_riscv64_flags),0x80200000)

# The guests for --target.
target_guest = $(fuzz_guest)/target
target_guest_headers = $(target_guest)/interpreter.h $(target_guest)/protocol.h
target_x86_sources = $(target_guest)/x86_guest.c $(target_guest)/interpreter.c
target_arm64_sources = $(target_guest)/arm64_guest.c $(target_guest)/arm64_start.S \
	$(target_guest)/interpreter.c $(fuzz_guest)/arm64_code.S
target_riscv64_sources = $(target_guest)/riscv64_guest.c $(target_guest)/interpreter.c \
	$(fuzz_guest)/riscv64_code.S
target_x86_objects = $(target_x86_sources:=.x86.o)

$(target_x86_objects): $(target_guest_headers)
$(target_guest)/x86_guest.multiboot: $(target_x86_objects)
$(target_guest)/x86_guest.multiboot: private X86_GUEST_CC += -Wl,--section-start=.program=0x140000

$(target_guest)/arm64_guest.elf: $(target_arm64_sources) $(target_guest_headers) $(GUEST_RUNTIME) \
		$(GUEST_INCLUDES) $(addprefix $(arm_guests)/runtime/,cpu.h guest.ld)
	$(call link_arm_guest,$(fuzz_arm64_cc) -z max-page-size=4096,0x40080000)

$(target_guest)/riscv64_guest.elf: $(target_riscv64_sources) $(target_guest_headers) $(RISCV_GUEST_RUNTIME)
	$(call link_riscv_guest,$(fuzz_riscv64_flags),0x80200000)

fuzz_guest_blob = $(fuzz_guest)/pmuvm-blob.o
$(fuzz_guest_blob): $(foreach folder,$(fuzz_guest) $(target_guest),$(folder)/x86_guest.multiboot \
	$(call if_arm64,$(folder)/arm64_guest.elf) $(call if_riscv64,$(folder)/riscv64_guest.elf))
$(fuzz_guest_blob): private pmuvm_CPPFLAGS += -DHAVE_ARM64_GUEST=0$(call if_arm64,1) \
	-DHAVE_RISCV64_GUEST=0$(call if_riscv64,1)

EXTRA_DIST += $(fuzz_guest_headers) $(fuzz_x86_sources) $(fuzz_arm64_sources) $(fuzz_riscv64_sources)
CLEANFILES += $(fuzz_x86_objects) $(fuzz_guest)/x86_guest.multiboot $(fuzz_guest)/x86_guest.elf \
	$(fuzz_guest)/arm64_guest.elf $(fuzz_guest)/riscv64_guest.elf
EXTRA_DIST += $(target_guest_headers) $(target_x86_sources) $(target_arm64_sources) \
	$(target_riscv64_sources)
CLEANFILES += $(target_x86_objects) $(target_guest)/x86_guest.multiboot $(target_guest)/x86_guest.elf \
	$(target_guest)/arm64_guest.elf $(target_guest)/riscv64_guest.elf
