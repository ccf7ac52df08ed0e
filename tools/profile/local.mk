# pmuvm stat, record and report.
pmuvm_SOURCES += \
	tools/profile/events.c tools/profile/events.h \
	tools/profile/flame.c \
	tools/profile/options.c tools/profile/options.h \
	tools/profile/perf_format.h tools/profile/perf_read.h tools/profile/perf_write.h \
	tools/profile/perf_read.c tools/profile/perf_sample.c tools/profile/perf_write.c \
	tools/profile/record.c \
	tools/profile/registers.c tools/profile/registers.h \
	tools/profile/report.c \
	tools/profile/stacks.c tools/profile/stacks.h \
	tools/profile/stat.c \
	tools/profile/symbols.c tools/profile/symbols.h
