# shellcheck shell=bash
# What the rows for ten times the work share. Each compares the CPU time for a unit of work.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

shared_cache=$(cache_folder)
make_work_folder
readonly guests=$BUILD/tests/bench/guests

# Enters the work folder, goes back to the user's cache, and sets `kernel` to its kernel's folder.
use_linux() {
	export PMUVM_CACHE=$shared_cache
	# shellcheck disable=SC2034 # For the scripts that load this file.
	kernel=$("$scripts/guest-fetch" kernel)
	cd "$work" || exit
}

# least_us RUNS STATUS ARGUMENT...: the least CPU time of pmuvm, which must exit with STATUS.
least_us() {
	local runs=$1 expected=$2 status TIMEFORMAT='%3U %3S' LC_ALL=C
	shift 2
	: >"$work/times"
	while ((runs--)); do
		status=0
		{ time "$BUILD/pmuvm" "$@" </dev/null &>"$work/output" || status=$?; } 2>>"$work/times"
		((status == expected)) || die "pmuvm $1 exited with $status: $(tail -n 1 "$work/output")"
	done
	awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { printf "%d", least * 1e6 }' "$work/times"
}

# compare FIGURE COST SMALL LARGE: COST SIZE prints microseconds, and the units of work if not SIZE.
compare() {
	local size cost each=()
	for size in "$3" "$4"; do
		cost=$("$2" "$size")
		each+=("$(awk -v size="$size" '{ printf "%.3f", $1 / (NF > 1 ? $2 : size) }' <<<"$cost")")
	done
	row "$1" "${each[1]}" us "a tenth of the work" "${each[0]}" "<= 1"
}

cost_of_vcpus() {
	least_us 3 42 run --engine "$engine" --timeout 120 --kernel "$guests/every_cpu" --cpus "$1"
}

cost_of_ram() {
	least_us 3 42 run --engine "$engine" --timeout 120 --kernel "$guests/every_cpu" --memory "$1G"
}

# cost_of_recording SECONDS: the last recording stays in the work folder, under that name. All runs
# take as long, so the best is the one with the most samples.
cost_of_recording() {
	for _ in 1 2 3 4 5; do
		least_us 1 124 record --engine "$engine" -g -c "$period" -o "$work/$1" --timeout "$1" \
			--kernel "$guests/spin.multiboot"
		echo " $(count_samples "$1")"
	done | sort -k 2n | tail -n 1
}

count_samples() {
	"$BUILD/pmuvm" report -i "$work/$1" -f samples | grep -c '^[0-9]'
}

# compare_engine ENGINE SAMPLE-PERIOD
compare_engine() {
	local engine=$1 period=$2
	compare "$engine: a vCPU, of 250" cost_of_vcpus 25 250
	compare "$engine: a GiB of RAM, of 40" cost_of_ram 4 40
	compare "$engine: a sample, in 2 s of record" cost_of_recording 0.2 2
}
