# shellcheck shell=dash disable=SC2154 # The kernel's command line sets laps and samples.
# Records branches as people do, and prints the samples, in sections, for the host to judge.
exec 2>&1
dmesg -n 1

# period_for EVENT COMMAND...: the period that gives it about $samples samples, on any host.
period_for() {
	local cycles
	cycles=$(perf stat -x , -e "$@" 2>&1 >/dev/null)
	echo $((${cycles%%,*} / samples | 1))
}

# record SECTION FIELDS OPTION... COMMAND...
record() {
	local name=$1 fields=$2
	shift 2
	echo "== $name status"
	perf record -q --no-buildid --no-bpf-event -c "$period" "$@" >/dev/null
	echo "status $?"
	echo "== $name"
	perf script -F "$fields" | sed 's|\(/0x[0-9a-f]*\)/[^ ]* *|\1 |g'
	rm -f perf.data
}

echo '== lap'
laps
period=$(period_for cycles:u laps "$laps")
record any ip,brstack -e cycles -b laps "$laps"
record calls ip,brstack -e cycles -j any_call,u laps "$laps"
# Modelled cycles pass over the instructions that never hold the core up.
stack_event=instructions:u
perf stat -x , -e $stack_event true 2>&1 | grep -q '^[1-9]' || stack_event=cycles:u
record stacks ip,sym -e $stack_event --call-graph lbr laps "$laps"
period=$(period_for cycles:k find /sys/devices /sys/kernel)
record kernel ip,brstack -e cycles:k -j any,k find /sys/devices /sys/kernel

echo '== dmesg'
dmesg
echo '== end'
echo 'reached'
