# shellcheck shell=bash
# What the tests of devices share.
# shellcheck source=tests/system/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

PATH+=:/usr/sbin:/sbin

# copy_modules KERNEL-FOLDER TREE DRIVER...: the names in TREE/modules sort in the order of loading.
copy_modules() {
	local name order=10
	mkdir -p "$2/modules"
	for name in virtio_ring virtio virtio_pci_{modern_dev,legacy_dev} virtio_pci "${@:3}"; do
		find "$1/modules" -name "$name.ko*" -exec cp {} "$2/modules/$((order++))-$name" \;
	done
}
