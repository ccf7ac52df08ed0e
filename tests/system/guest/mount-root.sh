#!/bin/busybox sh
# shellcheck shell=dash
# An initramfs's first process, which hands over to the root disk.
/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do
	insmod "$module"
done
mkdir /disk
mount -t ext4 /dev/vda /disk && exec switch_root /disk /init
