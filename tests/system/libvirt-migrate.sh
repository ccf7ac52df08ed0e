# shellcheck shell=bash disable=SC2154 # lib.sh and libvirt.sh have the variables.
# For tests that move a measuring guest back and forth between two private libvirt daemons.

other_uri='qemu+unix:///system?socket=/run/pmuvm-other/libvirt-sock'
moves=10

make_migrant() {
	"$srcdir/tools/scripts/guest-initramfs" -o "$work/initramfs" --perf \
		--program "$builddir/tests/system/guest/scribble" "$srcdir/tests/system/guest/migrant.sh" ||
		bail_out "no initramfs"
	cp "$("$srcdir/tools/scripts/guest-fetch" kernel)/vmlinux" "$work"
}

# It has a name, a UUID and libvirt's folders of its own, as on another host.
start_other_daemon() {
	mkdir /run/pmuvm-other
	sed 's/pmuvm-test/pmuvm-other/' /etc/libvirt/libvirtd.conf >/run/pmuvm-other/conf
	echo "host_uuid = \"$(cat /proc/sys/kernel/random/uuid)\"" >>/run/pmuvm-other/conf
	# shellcheck disable=SC2016 # The inner shell expands it.
	LIBVIRT_DRIVER_DIR=$drivers unshare --mount --uts bash -ec '
		echo other >/proc/sys/kernel/hostname
		for folder in /run/libvirt /var/lib/libvirt /var/log/libvirt; do
			mount -t tmpfs none "$folder"
		done
		exec libvirtd --config /run/pmuvm-other/conf --pid-file /run/pmuvm-other/pid' \
		>>"$work/other.log" 2>&1 &
	uri=$other_uri eventually virsh list || bail_out "libvirtd did not start: $(tail -n 3 "$work/other.log")"
}

# start_migrant PERIOD OPTION OF PMUVM DOMAIN...
start_migrant() {
	# Linux would throttle its sampling when a busy host makes its handlers slow.
	local unthrottled=sysctl.kernel.perf_cpu_time_max_percent=0
	"$pmuvm" domain xml migrant --memory 320M --kernel "$work/vmlinux" --initrd "$work/initramfs" \
		--append "quiet cryptomgr.notests norandmaps $unthrottled period=$1" "${@:2}" |
		sed "s|<serial type=.pty.>|&<log file='$work/console' append='on'/>|
			s|<serial type=.pty./>|<serial type='pty'><log file='$work/console' append='on'/></serial>|" \
			>"$work/migrant.xml"
	virsh create "$work/migrant.xml" || bail_out "the domain did not start"
}

await_line() {
	eventually grep -q "^$1"$'\r' "$work/console" || bail_out "no '$1': $(tail -n 9 "$work/console")"
}

# move [OPTION OF VIRSH MIGRATE]...: afterwards, virsh talks to the daemon that has the domain.
# libvirt cannot tell that both daemons see the same disk.
move() {
	local from=$uri
	virsh migrate --live --unsafe "$@" migrant "$other_uri" --migrateuri tcp://127.0.0.1 || return
	uri=$other_uri other_uri=$from
	in_state migrant running && ! uri=$from virsh domstate migrant
}

# measure NUMBER [COMMAND...]: the command follows the start of each piece of work.
measure() {
	local piece
	await_line "== measurement $1"
	for ((piece = 1; piece <= moves; piece++)); do
		echo >"$(virsh ttyconsole migrant)"
		await_line "piece $1.$piece"
		(($# == 1)) || check "migration $piece" "${@:2}"
	done
	echo end >"$(virsh ttyconsole migrant)"
	await_line "measured $1"
	tr -d '\r' <"$work/console" >"$out"
	sed -n "/^== measurement $1/,/^measured/s/^/# /p" "$out" | grep -v piece
}

# figure MEASUREMENT NAME
figure() {
	section "measurement $1" | awk -v name="$2" '$1 == name { print $2 }'
}
