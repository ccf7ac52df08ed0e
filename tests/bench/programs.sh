# shellcheck shell=bash
# What the rows that run real programs share.

# shellcheck source=tests/bench/soft.sh
. "$(dirname "${BASH_SOURCE[0]}")/soft.sh"

need_program xz xz-utils
need_program zstd zstd
need_program sqlite3 sqlite3
need_program /usr/bin/python3 python3
need_program valgrind valgrind
need_program pgrep procps
kernel=$("$scripts/guest-fetch" kernel)/vmlinux
readonly sources=$top/tests/bench/guests/programs tree=$work/tree inputs=$work/tree/inputs

make_initramfs() {
	local compiler library tools=(/usr/bin/{xz,zstd,sqlite3,python3})
	compiler=$(gcc -print-prog-name=cc1)
	library=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
	install -D -t "$inputs" "$compiler" "$sources"/{orders.sql,words.py}
	install "$("$scripts/guest-fetch" busybox)/bin/busybox" "$inputs"
	gcc -O3 -march=x86-64-v3 -o "$inputs/matrix" "$sources/matrix.c"
	gcc -E -D_GNU_SOURCE -I"$top" "$top/vpmu/trace/parse.c" >"$inputs/source.i"
	dd if="$kernel" of="$inputs/kernel-part" bs=1M skip=2 count=2 status=none
	dd if="$kernel" of="$inputs/kernel" bs=1M count=24 status=none
	ldd "${tools[@]}" "$compiler" | grep -o '/[^ ]*\.so[^ ]*' | sort -u |
		xargs cp -r --dereference --parents --target-directory "$tree" "${tools[@]}" "$library"/{os.py,encodings}
	"$scripts/guest-initramfs" -o "$work/initramfs" --tree "$tree" "$sources/run.sh"
}

# cpu_seconds PID: with its children's, so that a wrapper such as timeout(1) does not matter.
cpu_seconds() {
	local child
	for child in "$1" $(pgrep -P "$1"); do
		cat "/proc/$child/stat"
	done | awk -v hz="$(getconf CLK_TCK)" '{ ticks += $14 + $15 } END { print ticks / hz }'
}

# time_guest WHERE PROGRAM KERNEL-ARGUMENTS COMMAND...: as time_run, but without the boot, whose
# time varies by more than a short program takes. The command ends with its option for the arguments.
time_guest() {
	local name=$1-$2 line TIMEFORMAT='%3U %3S' LC_ALL=C
	{ time {
		"${@:4}" "$append inputs=/inputs program=$2 $3" </dev/null 2>&1 &
		echo $! >"$work/pid"
		wait
	}; } 2>"$work/whole" | while IFS= read -r line; do
		[[ $line != *'program started'* ]] || cpu_seconds "$(<"$work/pid")" >"$work/boot"
		echo "$line"
	done >"$work/$name.out" || true
	grep -q 'program ended' "$work/$name.out" || die "$4 failed: $(tail -n 3 "$work/$name.out")"
	awk -v boot="$(<"$work/boot")" '{ print $1 - boot, $2 }' "$work/whole" >>"$work/$name.times"
}

# time_soft WHERE PROGRAM KERNEL-ARGUMENTS PMUVM-COMMAND...
time_soft() {
	time_guest "${@:1:3}" "$BUILD/pmuvm" "${@:4}" "${soft[@]:2}" --kernel "$kernel" --initrd "$work/initramfs" --append
}

# time_host WHERE PROGRAM [WRAPPER]...
time_host() {
	time_run "$1-$2" 'program ended' env "inputs=$inputs" "program=$2" sh "$sources/run.sh" "${@:3}"
}

# net_seconds WHERE PROGRAM [NAME-OF-THE-RUN-TO-SUBTRACT]
net_seconds() {
	awk -v whole="$(least_seconds "$1-$2")" -v start="$(least_seconds "${3:-$1-none}")" 'BEGIN { print whole - start }'
}
