libvmm_la_SOURCES += \
	devices/share/attributes.c \
	devices/share/call.h \
	devices/share/contents.c \
	devices/share/host.c \
	devices/share/landlock.c devices/share/landlock.h \
	devices/share/names.c \
	devices/share/server.c devices/share/server.h \
	devices/share/share.c devices/share/share.h \
	devices/share/snapshot.c \
	devices/share/tree.c devices/share/tree.h
