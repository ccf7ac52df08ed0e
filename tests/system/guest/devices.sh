#!/bin/sh
# Uses what tests/system/devices.test attaches. The kernel's command line sets $port.
for module in /modules/*; do
	insmod "$module"
done

echo "== disks"
for disk in /dev/vd?; do
	md5sum <"$disk" &
done
wait
echo "== serial"
cat /sys/block/vda/serial && echo
echo "== read-only"
cat /sys/block/vda/ro /sys/block/vdb/ro | xargs
echo "== rng"
for _ in 1 2; do
	head -c 32 /dev/hwrng | od -An -tx8 -w32
done
echo "== write"
echo written | dd of=/dev/vda conv=fsync

echo "== dhcp"
ip link set eth0 up
udhcpc -n -q -s /bin/true 2>&1
ip address add 10.0.2.15/24 dev eth0
echo "== user"
wget -q -O file "http://10.0.2.2:${port:?}/data" && md5sum <file
echo "== listening"
nc -l -p 7 -e cat file
echo "== restored"
dd if=/dev/vdb iflag=direct bs=1M 2>/dev/null | md5sum

if ip link set eth1 up 2>/dev/null; then
	ip address add 192.0.2.2/24 dev eth1
	echo "== tap"
	cat /sys/class/net/eth1/address
	wget -q -O - "http://192.0.2.1:$port/data" | md5sum
fi
echo "== end"
