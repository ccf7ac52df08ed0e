# One non-recursive build. Each part lists its own files in a local.mk.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(X86_UAPI_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)

bin_PROGRAMS =
check_PROGRAMS =
check_DATA =
noinst_LTLIBRARIES =
EXTRA_PROGRAMS =
CLEANFILES =
EXTRA_DIST = LICENSE

# For another build with the same Unicorn.
if STATIC_UNICORN
unicorn_option = --with-unicorn=$(UNICORN_ARCHIVE:/lib/libunicorn.a=)
else
unicorn_option = $(if $(UNICORN_LIBS),,--without-unicorn)
endif

include vpmu/local.mk
include vmm/local.mk
include tools/pmuvm/fuzz/local.mk
include tools/pmuvm/libvirt/local.mk
include tests/local.mk
include tools/pmuvm/fuzz/guest/local.mk
include tools/pmuvm/fuzz/target/local.mk
include package.mk
