# shellcheck shell=dash
# Usage: timing.sh SECTION...
# Measures programs of the current folder with the timing model's events.
exec 2>&1
unset PMUVM_INTERPRET_TIMING
events=cycles:u,branch-misses:u,cache-misses:u,cache-references:u

# count EVENTS COMMAND...
count() {
	perf stat -x , -o counts -e "$@" >output && awk -F , '/^[0-9]/ { printf "%s ", $1 }' counts
}

# sample EVENT PERIOD: the event's count, the samples, the least and most between two, and the output.
sample() {
	count "$1:u" gzip -c input
	perf record -q --no-buildid --no-bpf-event -c "$2" -e "{$1:u,instructions:u}:S" gzip -kf input
	perf script -F event,period | awk -v event="$1:u:" '$2 == event {
		least = n++ && least < $1 ? least : $1; most = $1 > most ? $1 : most
	} END { printf "%d %d %d ", n, least, most }'
	md5sum <input.gz
}

for section; do
	echo "== $section"
	case $section in
	pairs)
		for pair in order order-l1 order-store sorted branchless divide chains simd chase call atomic copy; do
			echo "$pair $(for variant in none slow fast; do count cycles:u ./pairs $pair $variant; done)"
		done
		;;
	chain) echo "$(count cycles:u,instructions:u ./pairs chains none)$(count cycles:u,instructions:u ./pairs chains slow)" ;;
	again)
		for _ in 1 2; do
			count $events gzip -c input && echo
		done
		;;
	profile)
		perf record -q --no-buildid --no-bpf-event ./pairs chase slow
		perf report --stdio --sort symbol 2>/dev/null | awk '$3 == "sum_list" { print $1 + 0 }'
		;;
	*) sample "${section%=*}" "${section#*=}" ;;
	esac
done
