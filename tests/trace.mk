# pmuvm run --trace.
system_tests += tests/system/trace.test
EXTRA_DIST += tests/system/guest/trace.sh
