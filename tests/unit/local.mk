# A suite is one file that defines unit_suite(), and one line here. Each becomes its own program.
unit_tests = \
	tests/unit/arm \
	tests/unit/branches \
	tests/unit/clock \
	tests/unit/firmware \
	tests/unit/image \
	tests/unit/legacy_devices \
	tests/unit/library \
	tests/unit/meter \
	tests/unit/perf \
	tests/unit/perf_hardware \
	tests/unit/properties \
	tests/unit/recorder \
	tests/unit/riscv \
	tests/unit/sections \
	tests/unit/share_files \
	tests/unit/share_hostile \
	tests/unit/state \
	tests/unit/timing \
	tests/unit/traces \
	tests/unit/unwind \
	tests/unit/virtio \
	tests/unit/virtio_balloon \
	tests/unit/virtio_console \
	tests/unit/virtio_worker \
	tests/unit/xsave

# A build with sanitizers has no sandbox.
if !SANITIZERS
unit_tests += tests/unit/sandbox
endif
if X86_HOST
unit_tests += tests/unit/cpuid
endif

check_PROGRAMS += $(unit_tests)

# Programs with no flags or libraries of their own, which is to say the suites, take these.
AM_CPPFLAGS += $(CHECK_CFLAGS) $(GLIB_CFLAGS)
LDADD = tests/unit/libunit.la libvpmu-core.la $(CHECK_LIBS) $(GLIB_LIBS)

check_LTLIBRARIES = tests/unit/libunit.la
tests_unit_libunit_la_SOURCES = \
	tests/unit/device_access.h \
	tests/unit/fake_host.c tests/unit/fake_host.h \
	tests/unit/main.c tests/unit/unit.c tests/unit/unit.h

tests_unit_cpuid_LDADD = $(LDADD) $(VMM_LIBS)
tests_unit_firmware_LDADD = libvmm.la $(LDADD)
tests_unit_image_LDADD = $(LDADD) $(VMM_LIBS)
tests_unit_legacy_devices_LDADD = libvmm.la $(LDADD)
tests_unit_recorder_LDADD = libfuzz-core.la $(LDADD)
tests_unit_sandbox_LDADD = $(LDADD) $(VMM_LIBS)
tests_unit_sections_LDADD = libvmm.la $(LDADD)
tests_unit_timing_LDADD = libvmm.la $(LDADD)
tests_unit_unwind_LDADD = $(LDADD) $(VMM_LIBS)
tests_unit_xsave_LDADD = $(LDADD) $(VMM_LIBS)

# It links libc only, so that it can be copied to another machine or into a guest.
tests_unit_perf_hardware_LDADD = libvpmu-core.la

share_client = tests/unit/share_client.c tests/unit/share_client.h
tests_unit_share_files_SOURCES = tests/unit/share_files.c $(share_client)
tests_unit_share_files_LDADD = libvmm.la $(LDADD)
tests_unit_share_hostile_SOURCES = tests/unit/share_hostile.c $(share_client)
tests_unit_share_hostile_LDADD = libvmm.la $(LDADD)

virtio_test_driver = tests/unit/virtio_driver.c tests/unit/virtio_driver.h
tests_unit_virtio_SOURCES = tests/unit/virtio.c $(virtio_test_driver)
tests_unit_virtio_LDADD = libvmm.la $(LDADD)
tests_unit_virtio_balloon_SOURCES = tests/unit/virtio_balloon.c $(virtio_test_driver)
tests_unit_virtio_balloon_LDADD = libvmm.la $(LDADD)
tests_unit_virtio_console_SOURCES = tests/unit/virtio_console.c $(virtio_test_driver)
tests_unit_virtio_console_LDADD = libvmm.la $(LDADD)
tests_unit_virtio_worker_SOURCES = tests/unit/virtio_worker.c $(virtio_test_driver)
tests_unit_virtio_worker_LDADD = libvmm.la $(LDADD)
