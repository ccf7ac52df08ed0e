# PCI, and the virtio devices on it.
libvmm_la_CPPFLAGS += $(SLIRP_CFLAGS) $(LIBNBD_CFLAGS)
VMM_LIBS += $(SLIRP_LIBS)
libvmm_la_SOURCES += \
	devices/disk/chain.c devices/disk/chain.h \
	devices/disk/disk.c devices/disk/disk.h \
	devices/disk/file.c devices/disk/formats.h \
	devices/disk/launcher.c devices/disk/launcher.h \
	devices/disk/launcher_process.c devices/disk/launcher_protocol.h \
	devices/disk/layer.h \
	devices/disk/qcow2.c \
	devices/disk/qcow2_header.c devices/disk/qcow2_header.h \
	devices/disk/raw.c \
	devices/pci.c devices/pci.h \
	devices/virtio/balloon.c devices/virtio/balloon.h \
	devices/virtio/block.c devices/virtio/block.h \
	devices/virtio/console.c devices/virtio/console.h \
	devices/virtio/net.c devices/virtio/net.h \
	devices/virtio/net_tap.c \
	devices/virtio/net_user.c \
	devices/virtio/pci.c devices/virtio/pci.h \
	devices/virtio/rng.c devices/virtio/rng.h \
	devices/virtio/vhost_user.c devices/virtio/vhost_user.h \
	devices/virtio/virtio.c devices/virtio/virtio.h \
	devices/virtio/worker.c devices/virtio/worker.h \
	vmm/attach.c vmm/attach.h \
	vmm/attach_disks.c \
	vmm/monitor/balloon.c \
	vmm/monitor/block.c
