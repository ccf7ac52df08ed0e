#!/bin/sh
# Runs the program that $program names, on the inputs in $inputs, after the words of any arguments.
# In a guest, the kernel's command line sets both.
cd "${inputs-}" || exit
echo "program started"
case ${program-} in
none) "$@" /usr/bin/xz --version ;;
xz) "$@" /usr/bin/xz -6 --threads=1 --stdout kernel-part ;;
zstd) "$@" /usr/bin/zstd -6 --single-thread --no-asyncio --stdout kernel ;;
SQLite) "$@" /usr/bin/sqlite3 -init /dev/null :memory: <orders.sql ;;
Python) "$@" /usr/bin/python3 -I -S words.py ;;
cc1) "$@" ./cc1 -quiet -O3 -g -fpreprocessed source.i -o - ;;
matrix) "$@" ./matrix ;;
shell)
	# shellcheck disable=SC2016 # For the inner shell.
	"$@" ./busybox sh -c 'for number in $(./busybox seq 300); do
		./busybox echo "$number" | ./busybox tr 0-9 a-j
	done'
	;;
dynamic)
	# shellcheck disable=SC2016 # For the inner shell.
	"$@" ./busybox sh -c 'for number in $(./busybox seq 150); do
		/usr/bin/xz --version | /usr/bin/zstd -1
	done'
	;;
*) false ;;
esac >/dev/null && echo "program ended"
