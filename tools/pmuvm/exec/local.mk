# pmuvm exec: the host's side, and the guest's init, which pmuvm carries inside itself.
pmuvm_SOURCES += \
	tools/pmuvm/exec/booted.c tools/pmuvm/exec/booted.h \
	tools/pmuvm/exec/checked.c tools/pmuvm/exec/checked.h \
	tools/pmuvm/exec/discards.c tools/pmuvm/exec/discards.h \
	tools/pmuvm/exec/exec.c tools/pmuvm/exec/exec.h \
	tools/pmuvm/exec/init_blob.S \
	tools/pmuvm/exec/initramfs.c \
	tools/pmuvm/exec/jit_files.c tools/pmuvm/exec/jit_files.h \
	tools/pmuvm/exec/job.c tools/pmuvm/exec/job.h \
	tools/pmuvm/exec/kernel.c tools/pmuvm/exec/kernel.h \
	tools/pmuvm/exec/modules.c tools/pmuvm/exec/modules.h \
	tools/pmuvm/exec/protocol.c tools/pmuvm/exec/protocol.h \
	tools/pmuvm/exec/relay.c tools/pmuvm/exec/relay.h
pmuvm_CPPFLAGS += $(LIBKMOD_CFLAGS) -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DTOP_SRCDIR='"$(top_srcdir)"'

exec_init_sources = \
	tools/pmuvm/exec/guest/command.c \
	tools/pmuvm/exec/guest/init.c tools/pmuvm/exec/guest/init.h \
	tools/pmuvm/exec/guest/measured.c \
	tools/pmuvm/exec/guest/mounts.c \
	tools/pmuvm/exec/guest/network.c \
	tools/pmuvm/exec/guest/stream_file.c \
	tools/pmuvm/exec/guest/streams.c \
	tools/pmuvm/exec/guest/system.c \
	tools/pmuvm/exec/guest/written.c

tools/pmuvm/exec/guest/init: $(exec_init_sources) tools/pmuvm/exec/protocol.c tools/pmuvm/exec/protocol.h \
		vmm/soft/calls.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(guest_cc) -s -pthread -I$(top_srcdir) -o $@ $(filter %.c,$^)

# In a variable, so that automake keeps its own rule for the object.
EXEC_INIT_OBJECT = tools/pmuvm/exec/pmuvm-init_blob.$(OBJEXT)
$(EXEC_INIT_OBJECT): tools/pmuvm/exec/guest/init
EXTRA_DIST += $(exec_init_sources)
CLEANFILES += tools/pmuvm/exec/guest/init

dist_pkglibexec_SCRIPTS = tools/scripts/guest-fetch
script_librarydir = $(pkglibexecdir)
dist_script_library_DATA = tools/scripts/lib.sh
