# shellcheck shell=bash disable=SC2154,SC2034 # lib.sh has the variables.
# Checks of SeaBIOS and OVMF that both engines must pass.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/system/monitor.sh
. "$(dirname "$0")/monitor.sh"

# make_bios_disk FILE LETTER: its boot sector prints the letter.
make_bios_disk() {
	cp "$builddir/tests/guests/x86/firmware/boot_sector.bin" "$1"
	printf %s "$2" | dd of="$1" bs=1 seek=509 conv=notrunc status=none
	truncate -s 1M "$1"
}

make_uefi_disk() {
	truncate -s 2M "$1"
	mformat -i "$1" :: && mmd -i "$1" ::EFI ::EFI/BOOT &&
		mcopy -i "$1" "$builddir/tests/guests/x86/firmware/boot_counter.bin" ::EFI/BOOT/BOOTX64.EFI && return
	bail_out "cannot make a FAT disk (Debian: mtools)"
}

# waits_for_key COUNT: until the guest has said so that often.
waits_for_key() {
	wait_for awk -v wanted="$1" '/waiting/ { n++ } END { exit n < wanted }' "$work/console"
}

# printed COUNT PATTERN
printed() {
	cat -v "$out" "$err"
	[[ $(grep -ac -- "$2" "$out") == "$1" ]]
}

# boot_and_end OPTION...
boot_and_end() {
	start_vm "$@"
	waits_for_key 1
	printf g >&8
	wait_for_exit
}

# check_bios OPTION...
check_bios() {
	make_bios_disk "$work/bios.img" A
	start_vm --disk bios.img --memory 16M --cpus 2 --reboot "$@"
	waits_for_key 1
	printf r >&8
	waits_for_key 2
	save_and_quit bios.snapshot
	check "BIOS: a reboot runs the firmware again" printed 2 SeaBIOS
	check "BIOS: and boots the disk again" printed 2 'booted disk A'
	check "BIOS: with the PMU reset" printed 2 'the PMU is clear'
	check "BIOS: the PIT and the RTC interrupt" printed 2 'both timers interrupt'

	XDG_DATA_DIRS=/nonexistent start_vm --restore bios.snapshot --disk bios.img
	printf g >&8
	wait_for_exit
	check "BIOS: a snapshot restores where no firmware is installed" exited 0
	check "BIOS: with its PMU" printed 1 'the PMU is set'
	check "BIOS: and its timers" printed 1 'both timers interrupt'
}

# check_uefi OPTION...
check_uefi() {
	make_uefi_disk "$work/uefi.img"
	start_vm --firmware uefi --disk uefi.img --memory 128M "$@"
	waits_for_key 1
	save_and_quit uefi.snapshot
	check "UEFI: the boot manager starts the disk's program" printed 1 'boot 1'

	XDG_DATA_DIRS=/nonexistent start_vm --restore uefi.snapshot --disk uefi.img --reboot \
		--firmware-vars restored.vars
	printf r >&8
	waits_for_key 1
	printf g >&8
	wait_for_exit
	check "UEFI: a snapshot holds the firmware and its variables, for a reboot" printed 1 'boot 2'
	check "UEFI: the firmware powers off" exited 0
}
