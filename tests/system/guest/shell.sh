# shellcheck shell=dash
# An interactive shell on the console.
dmesg -n 1
echo 'starting a shell'
setsid cttyhack sh -i
