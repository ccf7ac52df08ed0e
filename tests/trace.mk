# pmuvm run --trace.
system_tests += tests/system/trace.test
EXTRA_DIST += tests/system/guest/trace.sh

check_PROGRAMS += tests/unit/recorder
TESTS += tests/unit/recorder
tests_unit_recorder_LDADD = libfuzz-core.la $(LDADD)
