#!/bin/sh
# Prints what a command inherits, which must be the same on the host and in the guest.
printf '<%s>\n' "$@"
env -0 | grep -zv '^_=' | sort -z
id -u
id -G
pwd
umask
uname -n
grep -E 'open files|stack size' /proc/self/limits
