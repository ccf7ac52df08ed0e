# shellcheck shell=bash
# What the scripts in tools/ share.

tools=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034 # For the scripts that load this file.
readonly tools

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 125
}

# Prints the comment at the top of the running script.
show_help() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

bad_usage() {
	say "$*; see $0 --help"
	exit 2
}

# need_value "$@", for an option in $1 that takes one.
need_value() {
	(($# >= 2)) || bad_usage "$1 needs a value"
}

# need_program PROGRAM DEBIAN-PACKAGE
need_program() {
	command -v "$1" >/dev/null || die "$1 is missing; install it (Debian: $2)"
}
