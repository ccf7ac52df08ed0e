#!/bin/sh
# Prints the kernel's functions.
echo "== symbols"
grep ' [tT] ' /proc/kallsyms
echo "== end"
