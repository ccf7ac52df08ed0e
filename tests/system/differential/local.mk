# The programs of differential.test, which compares the soft engine's x86 CPU with the host's.
differential = tests/system/differential
differential_programs = $(addprefix $(differential)/,compare known_answers page_edges traced_count)

if X86_HOST
check_PROGRAMS += tests/system/differential/generate
tests_system_differential_generate_SOURCES = tests/system/differential/case.h \
	tests/system/differential/forms.c tests/system/differential/forms.h \
	tests/system/differential/generate.c
tests_system_differential_generate_CPPFLAGS = $(libvmm_la_CPPFLAGS)
tests_system_differential_generate_LDADD = $(VMM_LIBS)
check_DATA += $(differential_programs)
endif

# It lies above 4 GiB, out of the cases' reach, and its signal handler has no thread pointer.
$(differential)/compare: $(addprefix $(differential)/,compare.c execute.c switch.S case.h execute.h)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(filter-out -static,$(linux_guest_flags)) -fPIE -pie \
		-fno-stack-protector -Wl,-z,now -o $@ $(filter-out %.h,$^)

$(differential)/known_answers: $(differential)/known_answers.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -fno-builtin -o $@ $< -lm

$(differential)/page_edges: $(addprefix $(differential)/,page_edges.c page_edges_code.S)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -o $@ $^

$(differential)/traced_count: $(differential)/traced_count.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -o $@ $<

CLEANFILES += $(differential_programs)
EXTRA_DIST += $(addprefix $(differential)/,compare.c execute.c execute.h known_answers.c switch.S \
	page_edges.c page_edges_code.S traced_count.c)
