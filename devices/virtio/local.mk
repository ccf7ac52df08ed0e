# PCI, and the virtio devices on it.
libvmm_la_SOURCES += \
	devices/virtio/virtio.h \
	vmm/attach.h
