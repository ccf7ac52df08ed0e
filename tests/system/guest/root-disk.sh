#!/bin/dash
# The first process on the root disk. Its first boot writes until it is killed.
set -e
export PATH=/usr/bin:/bin

# On both vCPUs at once.
copy_programs() {
	busybox taskset 1 cp -r /usr/bin "$1-0" &
	busybox taskset 2 cp -r /usr/bin "$1-1"
	wait
}

busybox mount -t proc proc /proc
busybox mount -t devtmpfs devtmpfs /dev
if [ ! -e /synced-0 ]; then
	copy_programs /synced
	sync
	echo "== synced"
	while :; do
		copy_programs /unsynced
		sync /unsynced-0
		rm -r /unsynced-*
	done
fi
echo "== processors"
nproc
echo "== end"
rm -rf /unsynced-* /synced-1
copy_programs /later
busybox mount -o remount,ro /
busybox poweroff -f
