# shellcheck shell=dash
# Runs inside the rig: loads KVM, runs /rig/command and reports on the virtio ports of tools/rig.
set -e

port() {
	local name
	until name=$(grep -slx "$1" /sys/class/virtio-ports/*/name); do
		sleep 0.05
	done
	name=${name%/name}
	echo "/dev/${name##*/}"
}

for module in /rig/modules/*; do
	insmod "$module"
done
mkdir /dev/pts
mount -t devpts devpts /dev/pts

# A port can be opened only once, so the command gets pipes, which /dev/stdout can reopen.
for stream in stdout stderr; do
	mkfifo "/rig/$stream"
	cat "/rig/$stream" >"$(port $stream)" &
done
status=0
/bin/busybox sh /rig/command </dev/null >/rig/stdout 2>/rig/stderr || status=$?
wait
echo $status >"$(port status)"
