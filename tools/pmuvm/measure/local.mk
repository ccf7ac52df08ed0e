# pmuvm measure and compare.
pmuvm_SOURCES += \
	tools/pmuvm/measure/callgrind.c \
	tools/pmuvm/measure/code_files.c tools/pmuvm/measure/code_files.h \
	tools/pmuvm/measure/compare.c \
	tools/pmuvm/measure/demangle.c tools/pmuvm/measure/demangle.h \
	tools/pmuvm/measure/elf_functions.c tools/pmuvm/measure/elf_functions.h \
	tools/pmuvm/measure/environment.c tools/pmuvm/measure/environment.h \
	tools/pmuvm/measure/functions.c tools/pmuvm/measure/functions.h \
	tools/pmuvm/measure/growth.c \
	tools/pmuvm/measure/limits.c tools/pmuvm/measure/limits.h \
	tools/pmuvm/measure/measure.c \
	tools/pmuvm/measure/outputs.c tools/pmuvm/measure/outputs.h \
	tools/pmuvm/measure/progress.c tools/pmuvm/measure/progress.h \
	tools/pmuvm/measure/result.c tools/pmuvm/measure/result.h \
	tools/pmuvm/measure/review.c tools/pmuvm/measure/review.h \
	tools/pmuvm/measure/settings.c tools/pmuvm/measure/settings.h \
	tools/pmuvm/measure/table.c tools/pmuvm/measure/table.h
include_HEADERS += tools/pmuvm/measure/pmuvm_region.h
pmuvm_CPPFLAGS += $(LIBDW_CFLAGS)
pmuvm_LDADD += $(LIBDW_LIBS) $(LIBIBERTY_LIBS)
