<!-- A domain with every kind of device. The test fills in the words between at signs. -->
<domain type='qemu'>
  <name>devices</name>
  <uuid>0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9</uuid>
  <memory unit='MiB'>256</memory>
  <memoryBacking>
    <source type='memfd'/>
    <access mode='shared'/>
  </memoryBacking>
  <sysinfo type='smbios'>
    <system>
      <entry name='serial'>one, two</entry>
    </system>
    <chassis>
      <entry name='asset'>a tag</entry>
    </chassis>
    <oemStrings>
      <entry>first=1, too</entry>
      <entry>second</entry>
    </oemStrings>
  </sysinfo>
  <os>
    <type arch='x86_64' machine='q35'>hvm</type>
    <kernel>@KERNEL@</kernel>
    <initrd>@WORK@/initramfs</initrd>
    <cmdline>quiet cryptomgr.notests</cmdline>
    <smbios mode='sysinfo'/>
  </os>
  <features>
    <acpi/>
  </features>
  <cpu>
    <model>Nehalem</model>
  </cpu>
  <devices>
    <emulator>@EMULATOR@</emulator>
    <disk type='file' device='cdrom'>
      <source file='@WORK@/cd.iso'/>
      <target dev='sda' bus='sata'/>
    </disk>
    <disk type='file' device='disk'>
      <driver name='qemu' type='qcow2'/>
      <source file='@WORK@/top'/>
      <target dev='vda' bus='virtio'/>
    </disk>
    <interface type='bridge'>
      <source bridge='wire'/>
      <model type='virtio'/>
      <driver queues='2'/>
    </interface>
    <interface type='network'>
      <source network='own'/>
    </interface>
    <interface type='ethernet'>
      <source>
        <ip address='192.168.3.1' prefix='24'/>
      </source>
      <model type='virtio-non-transitional'/>
    </interface>
    <filesystem>
      <driver type='virtiofs'/>
      <source dir='@WORK@/shared'/>
      <target dir='shared'/>
    </filesystem>
    <channel type='unix'>
      <source mode='bind' path='/run/channel'/>
      <target type='virtio' name='test.channel'/>
    </channel>
    <serial type='pty'/>
  </devices>
</domain>
