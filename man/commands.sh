#!/usr/bin/env bash
# Usage: man/commands.sh PMUVM
#
# Prints the COMMANDS section of pmuvm(1), from what that program's --help says.
set -euo pipefail
shopt -s inherit_errexit
pmuvm=$1

# shellcheck disable=SC2016 # The backquotes are the help text's.
help_of() {
	"$pmuvm" "$@" --help | sed 's/\\/\\e/g; s/…/.../g; s/-/\\-/g; s/`\([^`]*\)`/\\fB\1\\fP/g'
}

# The words that a help text lists with a description: commands, or a command's actions.
listed_by() {
	"$pmuvm" "$@" --help | sed -n 's/^  \([a-z]\+\)  \+[a-z].*/\1/p'
}

# describe COMMAND [ACTION]: the options of run are written out only under run.
describe() {
	help_of "$@" | shared=$([[ $1 == run ]] || help_of run) awk -v title="$*" '
		function term(line) { split(line, part, /  +/); return part[2] }
		function item() { print ".TP\n.B " term($0) "\n\\&" part[3] }
		BEGIN {
			for (i = count = split(ENVIRON["shared"], lines, "\n"); i > 0; i--)
				if (lines[i] ~ /^  \\-/)
					of_run[term(lines[i]) part[3]] = 1
			print ".SS " title
			is_action = title ~ / /
		}
		NR == 2 && !is_action { sub(/^ +/, ""); print ".B " $0 }
		NR <= 2 || /^[A-Z][a-z]* Options:$/ || /^  \\-h, / { next }
		/^  \\-/ { listed[term($0)]; if ((term($0) part[3]) in of_run) elided++; else item(); next }
		is_action { next }
		/^  / { item(); next }
		/^$/ { gap = 1; next }
		{ print (gap ? ".PP\n" : "") "\\&" $0; gap = 0 }
		END {
			if (!elided)
				exit
			for (i = 1; i <= count; i++)
				if (lines[i] ~ /^  \\-\\-/ && !((name = term(lines[i])) in listed)) {
					sub(/=.*/, "", name)
					lacking = lacking (lacking ? ", " : ", except ") "\\fB" name "\\fP"
				}
			print ".PP\nIt also takes the options of \\fBrun\\fP" lacking "."
		}'
}

commands=$(listed_by)
for command in $commands; do
	describe "$command"
	for action in $(listed_by "$command"); do
		describe "$command" "$action"
	done
done
