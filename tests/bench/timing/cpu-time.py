#!/usr/bin/env python3
"""Usage: cpu-time.py PROGRAM [ARGUMENT]...

Runs it without its output, and prints its CPU time in microseconds, which the shell would round.
"""
import os
import sys

discard_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=discard_output)
_, status, usage = os.wait4(child, 0)
if status:
    sys.exit(f"{sys.argv[1]} failed")
print(round((usage.ru_utime + usage.ru_stime) * 1e6))
