# shellcheck shell=dash
# Samples with and without the LBR, for a trace.
perf record -e instructions -c 20000 -o /tmp/plain.data -- ls /
perf record -b -e cycles:u -c 20000 -o /tmp/branches.data -- ls /
