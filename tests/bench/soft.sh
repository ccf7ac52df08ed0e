# shellcheck shell=bash disable=SC2034 # The variables are for the scripts that load this file.
# What the rows that compare the soft engine with QEMU share.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

need_program qemu-system-x86_64 qemu-system-x86
readonly rounds=5 peer="QEMU -icount"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

readonly soft=("$BUILD/pmuvm" run --engine soft --memory 512M --timeout 300)
readonly qemu=(timeout 300 qemu-system-x86_64 -accel tcg -icount shift=0 -m 512M -nodefaults
	-display none -serial stdio -no-reboot -device "isa-debug-exit,iobase=0xf4")

# time_run NAME PATTERN COMMAND...: notes the CPU time of a run, whose output must have the pattern.
time_run() {
	local name=$1 pattern=$2 TIMEFORMAT='%3U %3S' LC_ALL=C
	shift 2
	{ time "$@" </dev/null >"$work/$name.out" 2>&1 || true; } 2>>"$work/$name.times"
	grep -q "$pattern" "$work/$name.out" || die "$1 failed: $(tail -n 3 "$work/$name.out")"
}

# least_seconds NAME: others' use of the host only ever adds time.
least_seconds() {
	awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { printf "%.3f", least }' \
		"$work/$1.times"
}

readonly append="console=ttyS0 quiet panic=-1 cryptomgr.notests mitigations=off"
# Linux would calibrate QEMU's timers in busy loops, which take much of a boot.
readonly no_calibration="no_timer_check tsc_early_khz=1000000"
readonly tcg=(timeout 300 qemu-system-x86_64 -accel tcg -m 512M -nodefaults -display none
	-serial stdio -no-reboot)
