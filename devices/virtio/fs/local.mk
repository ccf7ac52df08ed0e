libvmm_la_SOURCES += \
	devices/virtio/fs/attributes.c \
	devices/virtio/fs/call.h \
	devices/virtio/fs/contents.c \
	devices/virtio/fs/host.c \
	devices/virtio/fs/landlock.c devices/virtio/fs/landlock.h \
	devices/virtio/fs/names.c \
	devices/virtio/fs/printable.c devices/virtio/fs/printable.h \
	devices/virtio/fs/server.c devices/virtio/fs/server.h \
	devices/virtio/fs/share.c devices/virtio/fs/share.h \
	devices/virtio/fs/snapshot.c \
	devices/virtio/fs/tree.c devices/virtio/fs/tree.h \
	devices/virtio/fs/virtiofsd.c devices/virtio/fs/virtiofsd.h
