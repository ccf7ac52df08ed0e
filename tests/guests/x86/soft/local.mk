# Guests for an engine that counts exactly. One with an assembly file of its name links that too.
soft_guests = tests/guests/x86/soft
SOFT_GUEST_NAMES_WITH_ASSEMBLY = debug events modes resume_svm rewrite simulated skid svm tlb
SOFT_GUEST_NAMES = $(SOFT_GUEST_NAMES_WITH_ASSEMBLY) apic_base dma flags hostile interrupts lbr_top \
	level lvtpc pmi_delay protection resume_disk resume_pmi slow_disk unavailable
SOFT_GUESTS = $(SOFT_GUEST_NAMES:%=$(soft_guests)/%.multiboot)
SOFT_GUEST_INCLUDES = $(soft_guests)/disk.h $(soft_guests)/hypervisor.h $(soft_guests)/paging.h \
	$(soft_guests)/modes.h $(soft_guests)/registers.h $(soft_guests)/window.h
SOFT_GUEST_SHARED = $(soft_guests)/disk.c $(soft_guests)/paging.c $(soft_guests)/window.c
SOFT_GUEST_FILES = $(SOFT_GUEST_SHARED) $(soft_guests)/hypervisor.c $(SOFT_GUESTS:.multiboot=.c) \
	$(SOFT_GUEST_NAMES_WITH_ASSEMBLY:%=$(soft_guests)/%.S)

$(SOFT_GUEST_FILES:%=%.x86.o): $(SOFT_GUEST_INCLUDES)
$(SOFT_GUESTS): $(SOFT_GUEST_SHARED:%=%.x86.o)
$(soft_guests)/svm.multiboot $(soft_guests)/resume_svm.multiboot: $(soft_guests)/hypervisor.c.x86.o
$(foreach name,$(SOFT_GUEST_NAMES_WITH_ASSEMBLY), \
	$(eval $(soft_guests)/$(name).multiboot: $(soft_guests)/$(name).S.x86.o))

guests: $(SOFT_GUESTS)
check_DATA += $(SOFT_GUESTS)
EXTRA_DIST += $(SOFT_GUEST_FILES) $(SOFT_GUEST_INCLUDES)
CLEANFILES += $(SOFT_GUESTS) $(SOFT_GUESTS:.multiboot=.elf) $(SOFT_GUEST_FILES:%=%.x86.o)
