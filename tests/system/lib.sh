# shellcheck shell=bash disable=SC2034 # The variables are for the tests that load this file.
# What the system tests share. A test prints TAP, and can also be run by hand after 'make check'.
set -u
export LC_ALL=C
# Some programs, such as perf report, read a stdin that happens to be a pipe.
exec </dev/null

# Seconds. It is only there to end a hang, so it is far more than a busy host needs.
hang_timeout=900

srcdir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
builddir=$(realpath "${builddir:-$srcdir/build}")
# PMUVM_SANITIZED names another build's pmuvm, to test with this build's guests.
pmuvm=${PMUVM_SANITIZED:-$builddir/pmuvm}
this_test=$(realpath "$(dirname "$0")")/$(basename "$0")
# The test's own folder, which is kept if it fails.
work=$builddir/tests/system/$(basename "$0" .test).work
out=$work/stdout
err=$work/stderr
status=0

# Such a pmuvm has no sandbox.
is_sanitized() {
	[[ -n ${PMUVM_SANITIZED-} ]] || grep -qs '^SANITIZER_CFLAGS = .' "$builddir/Makefile"
}

in_rig() {
	[[ -e /rig/command ]]
}

in_nested_host() {
	[[ -n ${nested_checks-} ]]
}

# Whether this is the test's second start, on a KVM host of its own.
in_test_host() {
	in_rig || in_nested_host
}

# Tests keep off this machine's own KVM unless asked: a fault there would be in the user's kernel.
if ! in_test_host && [[ ${PMUVM_TEST_HOST_KVM-} != 1 ]]; then
	export PMUVM_KVM_DEVICE=/nonexistent/kvm
fi

checks=${nested_checks-0}
failures=${nested_failures-0}
in_test_host || rm -rf "$work"
mkdir -p "$work"
touch "$out" "$err"

bail_out() {
	echo "Bail out! $*"
	exit 99
}

# check NAME COMMAND...: one result. A failure shows what COMMAND printed.
# While $untried gives a reason why a check has never run, its failure is shown as expected.
check() {
	local name=$1
	shift
	checks=$((checks + 1))
	if "$@" >"$work/check" 2>&1; then
		echo "ok $checks - $name"
	else
		[[ ${untried-} ]] || failures=$((failures + 1))
		echo "not ok $checks - $name${untried:+ # TODO $untried}"
		{ echo "failed: $*" && tail -n 40 "$work/check"; } | awk '{ print "# " $0 }'
	fi
}

# skip NAME REASON
skip() {
	checks=$((checks + 1))
	echo "ok $checks - $1 # SKIP $2"
}

# Ends a test. One that dies before this has no plan, which the harness takes as an error.
finish() {
	echo "1..$checks"
	if ((failures == 0)); then
		rm -rf "$work"
	elif ! in_test_host; then
		echo "# this test's files are in $work"
	fi
	exit $((failures > 0))
}

# run COMMAND...: leaves its exit status in $status and its output in the files $out and $err.
run() {
	status=0
	"$@" >"$out" 2>"$err" || status=$?
}

# run_linux COMMAND...: like run, with no input, and without the carriage returns of Linux's console.
run_linux() {
	run "$@" </dev/null
	sed -i 's/\r$//' "$out"
}

# exited STATUS: is that how the last run ended?
exited() {
	echo "exit status $status"
	tail -n 15 "$out" "$err"
	((status == $1))
}

# refused STATUS PATTERN...: did the last run end so, and print just one line, on stderr, with each?
refused() {
	local pattern
	exited "$1" && [[ ! -s $out && $(wc -l <"$err") == 1 ]] || return
	for pattern in "${@:2}"; do
		grep -qiE -- "$pattern" "$err" || return
	done
}

# eventually COMMAND...: until it succeeds.
eventually() {
	local deadline=$((SECONDS + hang_timeout))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || return
		sleep 0.1
	done
}

# with_enough_time COMMAND...: for a guest that must get somewhere before its --timeout ends it.
# Adds 1, 2, 4 and so on as the last argument, until COMMAND says that the guest got there.
with_enough_time() {
	local seconds
	for ((seconds = 1; seconds < hang_timeout / 4; seconds *= 2)); do
		"$@" "$seconds" && return
	done
	return 1
}

# matches PATTERN TEXT: the pattern is an extended regular expression.
matches() {
	grep -qE -- "$1" <<<"$2"
}

# holds EXPRESSION: awk's arithmetic. A comparison that lacks a side fails.
holds() {
	awk "BEGIN { exit !($1) }"
}

no_local_kvm="PMUVM_TEST_HOST_KVM is not 1, or this host's KVM is not usable"

local_kvm_usable() {
	[[ ${PMUVM_TEST_HOST_KVM-} == 1 ]] && "$pmuvm" probe --json | jq -e .kvm.usable >/dev/null
}

# Ends the test on a host that has no soft engine for x86-64 guests. A broken one is no reason to skip.
require_soft_engine() {
	[[ $HOSTTYPE == x86_64 ]] && return
	skip "the soft engine" "x86-64 guests need an x86-64 host"
	finish
}

# unicorn_or_skip NAME: whether Arm and RISC-V guests can run. If not, that check is skipped.
unicorn_or_skip() {
	grep -q '^#define HAVE_UNICORN' "$builddir/config.h" && return
	skip "$1" "pmuvm was configured --without-unicorn"
	return 1
}

require_unicorn() {
	unicorn_or_skip "Arm and RISC-V guests" || finish
}

require_riscv_compiler() {
	command -v riscv64-linux-gnu-gcc >/dev/null && return
	skip "the RISC-V guests" "no cross compiler (Debian: gcc-riscv64-linux-gnu)"
	finish
}

# image_passes FILE [OPTION OF PMUVM RUN]...: a bare-metal guest that prints TAP, with 2 vCPUs.
image_passes() {
	run "$pmuvm" run --memory 16M --cpus 2 --timeout $hang_timeout --kernel "$@" </dev/null
	grep -v '^ok ' "$out"
	cat "$err"
	((status == 0)) && grep -qx '1\.\.[1-9][0-9]*' "$out" && ! grep -q '^not ok' "$out"
}

# continue_in_rig [FILE|FOLDER|COMMAND]...: starts the test again inside the rig, as root, with
# pmuvm, $work and what is named. Call it before the first check. In the rig it does nothing.
continue_in_rig() {
	local extra options=()
	in_rig && return
	for extra in "$pmuvm" "$work" "${BASH_SOURCE[0]}" bash "$@"; do
		options+=(--with "$extra")
	done
	"$srcdir/tests/rig/run" --timeout $((2 * hang_timeout)) "${options[@]}" -- \
		env "builddir=$builddir" "$BASH" "$0" || exit
	rm -rf "$work"
	exit
}

# on_nested_host [OPTION OF PMUVM EXEC]... -- COMMAND...: runs it on a KVM host with an exact PMU.
# It sees all of this host's files. What it writes to them is lost, and pmuvm's words on that too.
on_nested_host() (
	cd / || exit
	{
		"$builddir/pmuvm" exec --engine soft --nested --timing flat --memory 1G --timeout $((2 * hang_timeout)) \
			"$@" </dev/null 2>&1 >&3 3>&- |
			grep --line-buffered -avE '^pmuvm: (the current folder is /,|discarded )' >&2
		exit "${PIPESTATUS[0]}"
	} 3>&1
)

# continue_in_nested_host [OPTION OF PMUVM EXEC]...: starts the test again there, where this does
# nothing. Earlier checks count, so keep what comes before it under 'if ! in_nested_host'.
continue_in_nested_host() {
	in_nested_host && return
	require_soft_engine
	on_nested_host "$@" -- env "builddir=$builddir" "nested_checks=$checks" \
		"nested_failures=$failures" "$BASH" "$this_test" || exit
	rm -rf "$work"
	exit
}

# limit_sample_rate RATE: on the nested host, whose kernel takes one only with a limit on CPU time.
limit_sample_rate() {
	in_nested_host && sysctl -q kernel.perf_cpu_time_max_percent=99 \
		"kernel.perf_event_max_sample_rate=$1" && return
	bail_out "cannot limit the sample rate"
}

# boot_linux nested|rig|kvm|soft [OPTION OF GUEST-RUN]... SCRIPT [-- OPTION OF PMUVM RUN...]
# Like run. 'nested' and 'rig' are the KVM engine there, and 'kvm' is the same on this host's.
boot_linux() {
	local engine=$1 arguments=("${@:2}")
	[[ $engine != nested ]] || require_soft_engine
	if [[ $engine == nested || $engine == rig ]]; then
		arguments=("--$engine" "${arguments[@]}")
		engine=kvm
	fi
	[[ " $* " == *" -- "* ]] || arguments+=(--)
	PMUVM=$pmuvm run_linux "$srcdir/tools/scripts/guest-run" --timeout $hang_timeout \
		"${arguments[@]}" --engine "$engine"
}

# section NAME: what the guest printed between the line "== NAME" and the next such line.
section() {
	awk -v heading="== $1" '/^== / { inside = $0 == heading; next } inside' "$out"
}

# About the section "dmesg".
log_is_clean() {
	! section dmesg | grep -E 'WARNING: CPU|BUG:|unchecked MSR|NMI received for unknown|Dazed|Call [Tt]race'
}
