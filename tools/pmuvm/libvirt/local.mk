# The libvirt front. The emulators are links to pmuvm, which goes by the name that it is called by.
pmuvm_SOURCES += \
	tools/pmuvm/libvirt/domain.c tools/pmuvm/libvirt/domain.h \
	tools/pmuvm/libvirt/domain_xml.c \
	tools/pmuvm/libvirt/arguments.c \
	tools/pmuvm/libvirt/capabilities.c \
	tools/pmuvm/libvirt/channel.c tools/pmuvm/libvirt/channel.h \
	tools/pmuvm/libvirt/chardevs.c \
	tools/pmuvm/libvirt/cpu.c tools/pmuvm/libvirt/cpu.h \
	tools/pmuvm/libvirt/devices.c \
	tools/pmuvm/libvirt/disks.c \
	tools/pmuvm/libvirt/emulator.c tools/pmuvm/libvirt/emulator.h \
	tools/pmuvm/libvirt/firmware.c \
	tools/pmuvm/libvirt/parser.h \
	tools/pmuvm/libvirt/properties.c \
	tools/pmuvm/libvirt/queries.c tools/pmuvm/libvirt/queries.h \
	tools/pmuvm/libvirt/refusals.c tools/pmuvm/libvirt/refusals.h \
	tools/pmuvm/libvirt/refused_commands.c \
	tools/pmuvm/libvirt/request.h \
	tools/pmuvm/libvirt/schema.c \
	tools/pmuvm/libvirt/serial.c tools/pmuvm/libvirt/serial.h \
	tools/pmuvm/libvirt/settings.c tools/pmuvm/libvirt/settings.h
if HAVE_LIBVIRT
pmuvm_SOURCES += tools/pmuvm/libvirt/domain_libvirt.c
pmuvm_CPPFLAGS += $(LIBVIRT_CFLAGS)
endif

emulators = pmuvm-system-x86_64 pmuvm-system-aarch64
noinst_SCRIPTS = $(emulators)
CLEANFILES += $(emulators)

$(emulators): | pmuvm
	$(AM_V_GEN)ln -sf pmuvm $@

# From such descriptors libvirt chooses the firmware for <os firmware='efi'>.
firmwaredir = $(datadir)/qemu/firmware
dist_firmware_DATA = tools/pmuvm/libvirt/20-pmuvm-ovmf.json

# Newer libvirt's AppArmor profile for domains takes in every file of this folder.
apparmordir = $(sysconfdir)/apparmor.d/abstractions/libvirt-qemu.d
EXTRA_DIST += tools/pmuvm/libvirt/apparmor.in

install-data-hook:
	$(MKDIR_P) "$(DESTDIR)$(apparmordir)"
	sed 's|@bindir[@]|$(bindir)|' $(srcdir)/tools/pmuvm/libvirt/apparmor.in >"$(DESTDIR)$(apparmordir)/pmuvm"
	chmod 644 "$(DESTDIR)$(apparmordir)/pmuvm"

install-exec-hook:
	for name in $(emulators); do ln -sf pmuvm "$(DESTDIR)$(bindir)/$$name" || exit; done

uninstall-hook:
	for name in $(emulators); do rm -f "$(DESTDIR)$(bindir)/$$name"; done
	rm -f "$(DESTDIR)$(apparmordir)/pmuvm"
