# shellcheck shell=bash disable=SC2034 # The variables are for the scripts that load this file.
# What the rows that compare modelled cycles with the host's time share.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

export LC_ALL=C
need_program perf linux-perf
need_program gcc gcc
BUILD=$(realpath "$BUILD")
readonly sources=$top/tests/bench/timing

# Binaries and the peers' figures are made only if they are not in this folder.
if [[ ${BENCH_KEEP-} ]]; then
	mkdir -p "$BENCH_KEEP"
	cd "$BENCH_KEEP" || exit
else
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	cd "$work" || exit
fi

# count_in_guest: runs each line of its input as a command, all in one guest. For each it prints the
# instructions and the cycles of user mode.
count_in_guest() {
	local commands counts
	mapfile -t commands
	# shellcheck disable=SC2016 # For the guest's shell.
	counts=$("$BUILD/pmuvm" exec --engine soft --timeout 1800 -- sh -ec 'for command; do
		perf stat -x , -e instructions:u,cycles:u $command 2>&1 >/dev/null
	done' sh "${commands[@]}" </dev/null) || die "a program failed in the guest: ${counts##*$'\n'}"
	awk -F , -v commands=${#commands[@]} '
		$1 ~ /^[0-9]+$/ && $3 == "instructions:u" { instructions = $1 }
		$1 ~ /^[0-9]+$/ && $3 == "cycles:u" && instructions { print instructions, $1; instructions = 0; found++ }
		END { exit found != commands }' <<<"$counts" || die "perf did not count every program: $counts"
}
