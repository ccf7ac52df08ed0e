/* SPDX-License-Identifier: MIT */
#include "tools/pmuvm/libvirt/refusals.h"

#include "tools/pmuvm/libvirt/settings.h"

/* Not e1000, rtl8139 or virtio-mmio, which libvirt would then choose by default. */
const char refused_types[] =
	"VGA cirrus-vga qxl vmware-svga bochs-display ramfb virtio-vga virtio-gpu-pci "
	"virtio-vga-gl virtio-gpu-gl-pci virtio-keyboard-pci virtio-mouse-pci virtio-tablet-pci "
	"virtio-input-host-pci input-linux usb-kbd usb-hub usb-redir usb-storage usb-serial "
	"usb-audio ccid-card-emulated ccid-card-passthru ich9-intel-hda hda-duplex hda-micro "
	"hda-output virtio-sound-pci scsi-block vhost-scsi vhost-user-blk vfio-pci pvpanic "
	"pvpanic-pci pci-serial iothread rng-egd pc-dimm nvdimm virtio-mem-pci virtio-pmem-pci "
	"ivshmem-plain ivshmem-doorbell intel-iommu virtio-iommu-pci vmcoreinfo vmgenid "
	"vhost-vsock-device virtio-crypto-pci pxb pxb-pcie";

static const struct {
	const char *names; /* patterns */
	const char *lacking, *cure;
} refusals[] = {
	{ "-vnc -spice -display spicevmc spiceport qemu-vdagent VGA cirrus-vga qxl* vmware-svga "
	  "bochs-display ramfb virtio-vga* virtio-gpu* vhost-user-vga vhost-user-gpu*",
	  "graphics", "give virt-install --graphics none, or remove <graphics> and <video>" },
	{ "usb-kbd usb-mouse usb-tablet virtio-keyboard* virtio-mouse* virtio-tablet* "
	  "virtio-input* input-linux",
	  "keyboard, mouse or tablet", "remove the <input>" },
	{ "*intel-hda hda-* AC97 ES1370 sb16 usb-audio virtio-sound*", "sound",
	  "give virt-install --sound none, or remove <sound>" },
	{ "-tpmdev tpm-*", "TPM", "give virt-install --tpm none, or remove <tpm>" },
	{ "ide-hd scsi-hd scsi-block usb-storage usb-bot nvme* floppy isa-fdc",
	  "IDE, SATA, SCSI, USB or floppy disks",
	  "give the disk bus='virtio', which virt-install does for a Linux --osinfo" },
	{ "e1000* igb rtl8139 ne2k_pci pcnet vmxnet3 usb-net", "network card other than virtio",
	  "give the <interface> <model type='virtio'/>, which virt-install does for a Linux --osinfo" },
	{ "vfio-* usb-host scsi-generic vhost-scsi*", "passthrough of the host's devices",
	  "remove the <hostdev>" },
	{ "usb-* ccid-*", "USB devices", "remove each <redirdev>, <hub> and <smartcard>" },
	{ "-fsdev virtio-9p*", "9p", "give the <filesystem> <driver type='virtiofs'/>" },
	{ "virtconsole pci-serial", "console other than its serial port",
	  "use <console> with <target type='serial'/>" },
	{ "isa-parallel", "parallel port", "remove <parallel>" },
	{ "i6300esb ib700", "watchdog", "remove <watchdog>" },
	{ "pvpanic*", "panic device", "remove <panic>" },
	{ "vhost-vsock*", "vsock", "remove <vsock>, or use a <channel>" },
	{ "copy-on-read", "disk that copies what it reads", "remove copy_on_read from <driver>" },
	{ "iothread", "I/O threads", "remove <iothreads>" },
	{ "rng-egd", "EGD client", "give the <rng> <backend model='builtin'/>" },
	{ "pc-dimm nvdimm virtio-mem* virtio-pmem*", "memory devices",
	  "remove <maxMemory>, and <memory> from <devices>" },
	{ "ivshmem*", "shared memory device", "remove <shmem>" },
	{ "*-iommu*", "IOMMU", "remove <iommu>" },
	{ "vmcoreinfo", "vmcoreinfo device", "remove <vmcoreinfo>" },
	{ "vmgenid", "generation ID", "remove <genid>" },
	{ "-mem-path -mem-prealloc", "reserved huge pages", "remove <memoryBacking>" },
};

bool is_graphics_option(const char *option, const char *argument)
{
	return matches_any("-vnc -spice", option) ||
	       (g_str_equal(option, "-display") && g_strcmp0(argument, "none") != 0);
}

bool check_not_lacking(const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
		if (matches_any(refusals[i].names, name))
			return fail_usage(error, "a domain can have no %s (%.100s); %s",
					  refusals[i].lacking, name, refusals[i].cure);
	return true;
}
