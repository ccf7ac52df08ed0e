# Each system test is in one list. The slowest come first, so that a parallel run ends soonest.

# `make check` runs these and the unit tests, in under 3 minutes on 2 cores.
quick_tests = \
	tests/system/exec.test \
	tests/system/bare-metal-soft.test \
	tests/system/x86-cpu.test \
	tests/system/firmware.test \
	tests/system/tutorial.test \
	tests/system/fuzz.test \
	tests/system/profile-riscv.test \
	tests/system/kernel-formats.test \
	tests/system/profile.test \
	tests/system/monitor.test \
	tests/system/snapshot-files.test \
	tests/system/hostile-soft.test \
	tests/system/files.test \
	tests/system/library-example.test \
	tests/system/library-abi.test \
	tests/system/manual.test \
	tests/system/bare-metal-arm.test \
	tests/system/fuzz-guest.test \
	tests/system/fuzz-oracles.test \
	tests/system/skid.test \
	tests/system/command-line.test \
	tests/system/terminal.test \
	tests/system/bare-metal-riscv.test \
	tests/system/stuck-reader.test \
	tests/system/compare.test \
	tests/system/includes.test \
	tests/system/stored-snapshots.test \
	tests/system/host-kvm.test

# `make check-all` adds these.
slow_tests = \
	tests/system/debian-image.test \
	tests/system/libvirt-migrate-kvm.test \
	tests/system/libvirt-install.test \
	tests/system/timing.test \
	tests/system/lbr-kvm.test \
	tests/system/bare-metal-nested.test \
	tests/system/three-ways.test \
	tests/system/repeatable.test \
	tests/system/slow-disk.test \
	tests/system/unicorn-version.test \
	tests/system/snapshot-kvm.test \
	tests/system/perf-intel.test \
	tests/system/lbr-steps.test \
	tests/system/uefi-arm64.test \
	tests/system/perf-rig.test \
	tests/system/main-path.test \
	tests/system/perf-amd.test \
	tests/system/firmware-kvm.test \
	tests/system/root-disk-kvm.test \
	tests/system/linux-soft.test \
	tests/system/libvirt-kvm.test \
	tests/system/libvirt-migrate.test \
	tests/system/migrate.test \
	tests/system/exec-tools.test \
	tests/system/exec-cache.test \
	tests/system/measure.test \
	tests/system/functions.test \
	tests/system/differential.test \
	tests/system/snapshot-soft.test \
	tests/system/lbr-soft.test \
	tests/system/libvirt-linux.test \
	tests/system/libvirt-devices.test \
	tests/system/fuzz-guest-kvm.test \
	tests/system/fuzz-target.test \
	tests/system/hardware-check.test \
	tests/system/trace.test \
	tests/system/exec-perf.test \
	tests/system/side-by-side.test \
	tests/system/threads.test \
	tests/system/devices.test \
	tests/system/storage-kvm.test \
	tests/system/memory-overhead.test \
	tests/system/storage-soft.test \
	tests/system/disk-images.test \
	tests/system/linux-arm64.test \
	tests/system/profile-linux.test \
	tests/system/exec-writes.test \
	tests/system/bare-metal-rig.test \
	tests/system/kvm-state.test \
	tests/system/package.test \
	tests/system/share.test \
	tests/system/root-disk-soft.test \
	tests/system/profile-kvm.test \
	tests/system/exclusion.test \
	tests/system/pmu-choice.test \
	tests/system/selftest-cache.test \
	tests/system/kvm-run.test \
	tests/system/linux-riscv.test \
	tests/system/rig.test \
	tests/system/exec-signals.test \
	tests/system/x86-programs.test \
	tests/system/libvirt-arm64.test \
	tests/system/libvirt-settings.test \
	tests/system/idle-soft.test \
	tests/system/nested.test \
	tests/system/cpu-level.test \
	tests/system/arm64-host.test \
	tests/system/bare-metal-kvm.test \
	tests/system/kvm-unit-tests.test

# .ci/run runs this with a pmuvm that has sanitizers.
sanitizer_tests = tests/system/sanitized.test
