# shellcheck shell=bash disable=SC2154,SC2034 # lib.sh has the variables.
# For tests that run domains under a libvirtd of their own.

export PATH=$PATH:/usr/sbin
uri='qemu+unix:///system?socket=/run/pmuvm-test/libvirt-sock'
drivers=$work/drivers
daemon=
console=

virsh() {
	timeout "$hang_timeout" virsh --quiet --connect "$uri" "$@"
}

# require_libvirt [DRIVER]...: keeps only these, the QEMU driver, and the storage driver that
# virt-install needs, in a folder of the test's. Ends the test if libvirt is missing.
# shellcheck disable=SC2120 # Most tests need no more.
require_libvirt() {
	local driver name
	driver=$(find /usr/lib/ /usr/lib64/ -maxdepth 4 -name libvirt_driver_qemu.so 2>/dev/null | head -n 1)
	if [[ -z $driver ]] || ! type -P libvirtd virsh script >/dev/null ||
		! grep -q '^#define HAVE_LIBVIRT' "$builddir/config.h"; then
		skip libvirt "libvirtd, its QEMU driver or virsh is missing, or pmuvm was built without libvirt"
		finish
	fi
	install -D -t "$drivers" "$driver" "${driver/_qemu/_storage}"
	for name; do
		install -t "$drivers" "${driver/_qemu/_$name}" && continue
		skip libvirt "its $name driver is missing (Debian: libvirt-daemon-driver-$name)"
		finish
	done
}

# Covers a folder with one in which all but libvirt's own part is the same.
cover() {
	local entry new=/run/covers$1
	mkdir -p "$new/libvirt"
	for entry in "$1"/*/; do
		entry=${entry%/}
		[[ $entry == */libvirt || -L $entry || ! -d $entry ]] ||
			{ mkdir "$new/${entry##*/}" && mount --rbind "$entry" "$new/${entry##*/}"; }
	done
	mount --rbind "$new" "$1"
}

# Starts the test again where the system's libvirt, network and processes are out of its reach.
# Whatever it starts there ends with it. Fetch the guest's parts before this.
continue_in_private() {
	local file busybox options=(--mount --net --pid --fork --kill-child --mount-proc)
	busybox=$("$srcdir/tools/scripts/guest-fetch" busybox)/bin/busybox || bail_out "no busybox"
	if (($$ != 1)) || [[ -z ${PRIVATE_LIBVIRT-} ]]; then
		((EUID == 0)) || options+=(--map-root-user)
		unshare "${options[@]}" true 2>/dev/null &&
			PRIVATE_LIBVIRT=1 builddir=$builddir exec unshare "${options[@]}" "$BASH" "$0"
		skip libvirt "this user cannot make namespaces for a private libvirtd"
		finish
	fi
	mount -t tmpfs none /run || bail_out "cannot cover /run"
	for file in /var/lib /var/cache /var/log; do
		cover "$file" || bail_out "cannot cover $file"
	done
	# libvirtd opens the device itself, and gives pmuvm an environment of its own.
	if [[ -e /dev/kvm && ${PMUVM_TEST_HOST_KVM-} != 1 ]] && ! in_nested_host; then
		{ touch /run/no-kvm && mount --bind -o ro /run/no-kvm /dev/kvm; } ||
			bail_out "cannot cover /dev/kvm"
	fi
	mount -t tmpfs none /etc/libvirt || bail_out "cannot cover /etc/libvirt"
	for file in passwd group; do
		{ cp "/etc/$file" /run && mount --bind "/run/$file" "/etc/$file"; } ||
			bail_out "cannot cover /etc/$file"
	done
	"$busybox" ip link set lo up
	mkdir -p /run/lock /run/pmuvm-test /var/lib/libvirt/{boot,dnsmasq}
	cp "$srcdir"/tests/system/libvirt/*.conf /etc/libvirt
	# Debian's libvirtd wants its user to exist, even if it is not used.
	printf '%s:x:%d:%d::/:/bin/false\n' root 0 0 libvirt-qemu 64055 64055 >>/etc/passwd
	printf '%s:x:%d:\n' root 0 libvirt-qemu 64055 kvm 64056 >>/etc/group
}

# After continue_in_private. libvirt sets bridges up through /sys, which must show the test's own.
require_taps() {
	if [[ ! -w /dev/net/tun ]] || ! type -P ip >/dev/null; then
		skip taps "this user cannot open /dev/net/tun, or iproute2 is missing"
		finish
	fi
	mount -t sysfs none /sys || bail_out "cannot cover /sys"
}

start_daemon() {
	LIBVIRT_DRIVER_DIR=$drivers libvirtd >>"$work/libvirtd.log" 2>&1 &
	daemon=$!
	eventually virsh list || bail_out "libvirtd did not start: $(tail -n 3 "$work/libvirtd.log")"
}

stop_daemon() {
	kill "$daemon"
	wait "$daemon"
}

# make_initramfs [OPTION OF GUEST-INITRAMFS]...: with the modules that $modules names.
make_initramfs() {
	# shellcheck disable=SC2086 # A list.
	"$srcdir/tools/scripts/guest-modules" "$("$srcdir/tools/scripts/guest-fetch" kernel)" \
		"$work/tree/modules" ${modules-} || bail_out "no modules"
	"$srcdir/tools/scripts/guest-initramfs" -o "$work/initramfs" --tree "$work/tree" "$@" \
		"$srcdir/tests/system/guest/domain.sh" || bail_out "no initramfs"
}

# in_state DOMAIN STATE
in_state() {
	[[ $(virsh domstate "$1") == "$2" ]]
}

# says PATTERN COMMAND...
says() {
	"${@:2}" 2>&1 | tee /dev/stderr | grep -E -- "$1" >/dev/null
}

# total DOMAIN NAME: one of domstats's PMU totals, over all vCPUs.
total() {
	virsh domstats --vcpu "$1" | awk -F = -v name=".pmu_$2.sum=" \
		'index($0, name) { sum += $2; found = 1 } END { if (found) printf "%.0f\n", sum }'
}

# total_exceeds DOMAIN NAME COUNT
total_exceeds() {
	holds "$(total "$1" "$2") > $3"
}

# attach DOMAIN: runs 'virsh console'. It prints to $work/console, and descriptor 8 is its keyboard.
attach() {
	local terminal
	terminal=$(virsh ttyconsole "$1") || bail_out "$1 has no console"
	rm -f "$work/keys"
	mkfifo "$work/keys"
	exec 8<>"$work/keys"
	: >"$work/console"
	script -qfc "exec virsh --connect '$uri' console --force $1" /dev/null <&8 >>"$work/console" 2>&1 &
	console=$!
	eventually terminal_is_open "$terminal"
}

terminal_is_open() {
	find "/proc/$daemon/fd" -lname "$1" | grep .
}

detach() {
	kill "$console" 2>/dev/null
	wait "$console"
}

# type_in COMMAND: the guest runs it, and then prints a line that await waits for.
type_in() {
	mark=mark$((++marks))
	printf '%s\n' "echo begin-$mark; $1; echo end-$mark" >&8
}
marks=0

# Leaves what the last command printed in $out.
await() {
	eventually grep -q "^end-$mark" "$work/console" || bail_out "no answer: $(tail -n 9 "$work/console")"
	tr -d '\r' <"$work/console" | sed "/^end-$mark\$/,\$d" | tac | sed "/^begin-$mark\$/,\$d" | tac >"$out"
}

in_guest() {
	type_in "$1"
	await
}

# await_boot [N]: until the guest has come up that often on this console. Typing sooner is in vain.
await_boot() {
	eventually awk -v "wanted=${1-1}" '/^guest is up/ { n++ } END { exit n < wanted }' \
		"$work/console" || bail_out "the guest did not boot: $(tail -n 9 "$work/console")"
}

# start_attached DOMAIN
start_attached() {
	virsh start --paused "$1" || bail_out "$1 did not start"
	attach "$1"
	virsh resume "$1"
}

printed() {
	cat "$out"
	grep -qE -- "$1" "$out"
}
