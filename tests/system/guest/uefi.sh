# shellcheck shell=dash
# Leaves a UEFI variable at each boot, and counts them. The second boot checks the PMU,
# and the third waits for a line. Odd ones end in a reboot.
exec 2>&1
dmesg -n 1

for module in /modules/*; do
	insmod "$module"
done
mount -t efivarfs none /sys/firmware/efi/efivars
variables=/sys/firmware/efi/efivars
boot=$(($(find $variables -name 'PmuvmBoot*' | wc -l) + 1))
# The attributes, of which one keeps it in flash, and the value must come in one write.
printf '\7\0\0\0x' >value
dd if=value of=$variables/PmuvmBoot$boot-6f1d0c52-7a39-4b0e-9d55-1c7e2a84b3f0 status=none

# GRUB leaves its line unfinished.
echo
echo "== boot $boot"
echo "uuid $(cat /sys/class/dmi/id/product_uuid)"
echo "label $(dd if=/dev/vda bs=1 skip=43 count=8 status=none)"
echo "clock $(cat /sys/class/rtc/rtc0/since_epoch) $(cut -d ' ' -f 1 /sys/class/rtc/rtc0/name)"
case $boot in
2) exec sh /exact.sh ;;
3) echo waiting && read -r _ ;;
4) exit ;;
esac
stty onlcr
reboot -f
