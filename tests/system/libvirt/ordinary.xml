<!-- A domain as QEMU would run it. The test fills in the words between at signs. -->
<domain type='qemu'>
  <name>ordinary</name>
  <memory unit='MiB'>256</memory>
  <vcpu>2</vcpu>
  <sysinfo type='fwcfg'>
    <entry name='opt/pmuvm/pmu'>intel,counters=4,lbr=8</entry>
    <entry name='opt/pmuvm/source'>exact</entry>
  </sysinfo>
  <os>
    <type arch='x86_64' machine='pc'>hvm</type>
    <kernel>@KERNEL@</kernel>
    <initrd>@WORK@/initramfs</initrd>
    <cmdline>quiet cryptomgr.notests</cmdline>
  </os>
  <features>
    <acpi/>
    <apic/>
    <pmu state='on'/>
  </features>
  <cpu mode='host-model'/>
  <perf>
    <event name='task_clock' enabled='yes'/>
  </perf>
  <devices>
    <emulator>@EMULATOR@</emulator>
    <disk type='file' device='disk'>
      <driver name='qemu' type='raw' cache='none'/>
      <source file='@WORK@/disk, one'/>
      <target dev='vda' bus='virtio'/>
      <serial>first</serial>
    </disk>
    <disk type='file' device='disk'>
      <driver name='qemu' type='raw'/>
      <source file='@WORK@/disk-two'/>
      <target dev='vdb' bus='virtio'/>
      <readonly/>
    </disk>
    <interface type='user'>
      <mac address='52:54:00:aa:bb:cc'/>
      <model type='virtio'/>
    </interface>
    <rng model='virtio'>
      <backend model='random'>/dev/urandom</backend>
    </rng>
    <serial type='pty'>
      <log file='@WORK@/serial.log' append='on'/>
    </serial>
  </devices>
</domain>
