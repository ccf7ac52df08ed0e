# shellcheck shell=dash
# Runs each line from the console as a command, and says when it is done.
for module in /modules/*; do
	insmod "$module"
done
dmesg -n 1
stty -echo
echo "== ready"
while read -r name command; do
	echo "== $name"
	eval "$command"
	echo "== $name done"
done
