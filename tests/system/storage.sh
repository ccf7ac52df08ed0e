# shellcheck shell=bash
# Linux with a qcow2 chain, a raw disk, a CD and a balloon, ruled through its console and the monitor.
# shellcheck source=tests/system/virtio.sh
. "$(dirname "${BASH_SOURCE[0]}")/virtio.sh"
# shellcheck source=tests/system/monitor.sh
. "$(dirname "${BASH_SOURCE[0]}")/monitor.sh"

readonly mib=1048576

make_guest() {
	local kernel
	command -v qemu-img >/dev/null || {
		skip "qcow2 disks" "no qemu-img (Debian: qemu-utils)"
		finish
	}
	kernel=$("$srcdir/tools/scripts/guest-fetch" kernel) || bail_out "no guest kernel"
	cd "$work" || exit
	cp "$kernel/vmlinux" .
	copy_modules "$kernel" tree virtio_blk virtio_balloon
	"$srcdir/tools/scripts/guest-initramfs" -o initramfs --tree tree \
		--program "$builddir/tests/system/guest/zero_range" "$srcdir/tests/system/guest/obey.sh"
	head -c 4M /dev/urandom >base.raw
	head -c 64K /dev/urandom >cd.iso
	cp base.raw disk.img
	qemu-img convert -c -f raw -O qcow2 base.raw base.qcow2
	qemu-img create -q -f qcow2 -F qcow2 -b base.qcow2 disk.qcow2
}

# boot ENGINE OPTION...
boot() {
	start_vm --engine "$@" --memory 256M --kernel vmlinux --initrd initramfs \
		--append "quiet panic=-1 cryptomgr.notests"
	wait_for grep -q "^== ready" console
}

# in_guest COMMAND: prints its output.
in_guest() {
	local name=c$RANDOM$RANDOM
	echo "$name $1" >&8
	wait_for grep -q "^== $name done" console
	tr -d '\r' <console | sed -n "/^== $name\$/,/^== $name done/{/^== /!p}"
}

# put FILE OFFSET: does to a raw copy what the guest did to its disk, with the bytes on stdin.
put() {
	dd of="$1" bs=64K seek="$2" oflag=seek_bytes conv=notrunc status=none
}

resident_mib() {
	awk '$1 == "VmRSS:" { print int($2 / 1024) }' "/proc/$vm/status"
}

holds_less_than() {
	(($(resident_mib) < $1))
}

has_ended() {
	[[ ! -e /proc/$1 || $(cut -d ' ' -f 3 "/proc/$1/stat") == Z ]]
}

# child_of PID NAME
child_of() {
	cat /proc/[0-9]*/stat 2>/dev/null | awk -v parent="$1" -v name="($2)" '$2 == name && $4 == parent { print $1 }'
}

qemu_nbd_pid() {
	child_of "$(child_of "$vm" pmuvm-disk)" qemu-nbd
}

# check_disk NAME DEVICE NUMBER FILE: the disk starts as base.raw, and must end as the file `expected`.
check_disk() {
	local name=$1 device=$2 number=$3 file=$4 before
	check "$name: the guest reads it" test "$(in_guest "md5sum </dev/$device")" = "$(md5sum <base.raw)"
	in_guest "yes | dd of=/dev/$device bs=1M count=2 iflag=fullblock conv=fsync" >/dev/null
	before=$(stat -c %b "$file")
	check "$name: it discards and zeroes" test "$(in_guest "blkdiscard -o $mib -l $mib /dev/$device && \
		zero_range /dev/$device $((3 * mib + 512)) 1024 && sync /dev/$device && echo fine")" = fine
	if fallocate -p -l 4096 probe 2>/dev/null; then
		check "$name: which frees the host's blocks" holds "$(stat -c %b "$file") < $before - 1024"
	else
		skip "$name: which frees the host's blocks" "this file system has no holes"
	fi
	check "$name: it cannot shrink" answers '.[0].error.desc | test("only grow")' \
		block_resize "{\"device\": \"disk$number\", \"size\": $mib}"
	check "$name: it grows" answers '.[0].return == {}' \
		block_resize "{\"device\": \"disk$number\", \"size\": $((8 * mib))}"
	in_guest "until grep -qx 16384 /sys/block/$device/size; do sleep 0.1; done"
	in_guest "echo end | dd of=/dev/$device bs=1M seek=7 conv=fsync" >/dev/null
	check "$name: its statistics" answers ".[0].return[$number].stats | .rd_bytes >= 4 * $mib and
		.wr_bytes == 2 * $mib + 1024 + 4096 and .unmap_bytes == $mib and .flush_operations >= 2 and
		.wr_highest_offset == 7 * $mib + 4096 and .failed_wr_operations == 0" query-blockstats
}

check_balloon() {
	local full
	in_guest "mkdir /m; mount -t tmpfs none /m; dd if=/dev/zero of=/m/f bs=1M count=96" >/dev/null
	full=$(resident_mib)
	check "the guest reports its memory" wait_for answers ".[0].return.stats |
		.\"stat-total-memory\" - .\"stat-free-memory\" > 96 * $mib" \
		query-balloon-stats '{"polling-interval": 1}'
	in_guest "rm /m/f"
	check "the pages that it frees go back to the host" wait_for holds_less_than $((full - 64))
	in_guest "yes | head -c 1000000 >/m/f"
	mkfifo hold
	qmp_raw <hold >events &
	exec 7>hold
	echo "{\"execute\": \"balloon\", \"arguments\": {\"value\": $((192 * mib))}}" >&7
	check "the balloon inflates, and says so" wait_for grep "BALLOON_CHANGE.*$((192 * mib))" events
	exec 7>&-
	check "query-balloon agrees" answers ".[0].return.actual == 192 * $mib" query-balloon
	check "the guest's data is whole" test "$(in_guest "md5sum </m/f")" = "$(yes | head -c 1000000 | md5sum)"
	qmp balloon "{\"value\": $((256 * mib))}" >/dev/null
	check "it deflates" wait_for answers ".[0].return.actual == 256 * $mib" query-balloon
}

check_storage() {
	local server
	head -c 4096 /dev/zero >probe
	cp base.raw expected
	yes | head -c 1M | put expected 0
	head -c 1M /dev/zero | put expected $mib
	head -c 1024 /dev/zero | put expected $((3 * mib + 512))
	echo end | put expected $((7 * mib))
	truncate -s 8M expected

	boot "$1" --cdrom cd.iso --disk disk.qcow2 --disk disk.img --balloon
	check_disk qcow2 vda 0 disk.qcow2
	check_disk raw vdb 1 disk.img
	check "the CD follows the disks, and is read-only" \
		test "$(in_guest "cat /sys/block/vdc/ro; md5sum </dev/vdc")" = $'1\n'"$(md5sum <cd.iso)"
	check "the monitor lists them" answers ".[0].return | map(.device) == [\"disk0\", \"disk1\", \"cdrom0\"]
		and (.[0].inserted | .drv == \"qcow2\" and .backing_file == \"./base.qcow2\"
		and .image.\"virtual-size\" == 8 * $mib)" query-block
	check_balloon

	server=$(qemu_nbd_pid)
	kill -KILL "$vm"
	wait_for_exit 2>/dev/null
	check "qemu-nbd ends when pmuvm is killed" eventually has_ended "${server:?}"
	check "the qcow2 image is sound" qemu-img check disk.qcow2
	check "and has all that was synced" qemu-img compare -f qcow2 -F raw disk.qcow2 expected
	check "so has the raw one" cmp disk.img expected
	check "the backing file is as it was" qemu-img compare -f qcow2 -F raw base.qcow2 base.raw
}
