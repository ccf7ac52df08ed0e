# shellcheck shell=bash
# What the scripts in rows/ share. Each prints its rows with the functions here.

# shellcheck source=tools/scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../tools/scripts/lib.sh"

# Sets `work` to a folder that is removed at the end, and gives pmuvm an empty cache in it.
make_work_folder() {
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	export PMUVM_CACHE=$work/cache
}

# kvm_command GUEST: sets `command` to the words that run one of guests/ on KVM.
kvm_command() {
	make_work_folder
	# shellcheck disable=SC2034 # For the scripts that load this file.
	command=("$BUILD/pmuvm" run --engine kvm --pmu intel --memory "${guest_mib}M" --timeout 300
		--kernel "$BUILD/tests/bench/guests/$1.multiboot")
}
readonly guest_mib=128

# guest_figure NAME OUTPUT: the number on a guest's first "NAME NUMBER" line.
guest_figure() {
	awk -v name="$1" '$1 == name { print $2; found = 1; exit } END { exit !found }' <<<"$2" ||
		die "the guest did not report $1"
}

# row FIGURE VALUE UNIT PEER PEER-VALUE [TARGET [NOTE]]
# TARGET bounds VALUE / PEER-VALUE, as in "<= 1.2", "< 1" or ">= 1.5". A row without one is listed.
row() {
	[[ -n $2 && $5 == *[1-9]* ]] || die "no figure for: $1"
	awk -v figure="$1" -v value="$2" -v unit="$3" -v peer="$4" -v peer_value="$5" \
		-v target="${6-}" -v note="${7-}" '
		BEGIN {
			ratio = value / peer_value
			split(target, bound, " ")
			if (bound[1] == ">=")
				met = ratio >= bound[2]
			else
				met = ratio < bound[2] || (bound[1] == "<=" && ratio == bound[2])
			if (target != "")
				target = target (met ? "  met" : "  MISSED")
			printf "%s\t%s %s\t%s, %s\t%.3f\t%s\t%s\n",
				figure, value, unit, peer, peer_value, ratio, target, note
		}'
}
