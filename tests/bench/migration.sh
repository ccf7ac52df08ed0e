# shellcheck shell=bash
# What the rows for live migration share. VM number N has the monitor qmpN and the output logN.

need_program socat socat
need_program jq jq

# qmp NUMBER COMMAND [ARGUMENTS]
qmp() {
	printf '{"execute": "%s", "arguments": %s}\n' qmp_capabilities '{}' "$2" "${3-"{}"}" |
		socat -t 300 - "UNIX-CONNECT:qmp$1" | jq -c 'select(.return).return' | tail -n 1
}

await_text() {
	until grep -qs "$1" "$2"; do
		[[ $(jobs -r) ]] || die "a VM has ended: $(tail -n 3 "$2")"
		sleep 0.1
	done
}

# migrate FROM TO: leaves the source's account of it in resultTO.
migrate() {
	await_text waiting "log$2"
	qmp "$1" migrate "{\"uri\": \"$(grep -o 'tcp:.*' "log$2")\"}" >/dev/null
	while qmp "$1" query-migrate >"result$2" && grep -q '"active"' "result$2"; do sleep 0.3; done
	grep -q '"completed"' "result$2" || die "the migration failed: $(cat "result$2")"
}
