# shellcheck shell=dash
# Shows that init was reached and what the kernel was told, then reboots.
echo "init reached: $(cat /proc/cmdline)"
stty onlcr
reboot -f
