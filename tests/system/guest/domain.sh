# shellcheck shell=dash
# A libvirt domain: it powers off at the power button, and runs each line typed on its console.
exec 2>&1
dmesg -n 1
stty -echo
for module in /modules/*; do
	[ ! -e "$module" ] || insmod "$module"
done
if [ -e /dev/input/event0 ]; then
	{ head -c 1 >/dev/null && poweroff -f; } </dev/input/event0 &
fi
echo 'guest is up'
while read -r line; do
	eval "$line"
done
