# What is installed and distributed besides the programs.
include man/local.mk

completiondir = $(datadir)/bash-completion/completions
# bash finds it by the name of the command.
dist_completion_DATA = tools/pmuvm/completion/pmuvm

# In the source tree's layout, so that the links between the pages hold.
dist_doc_DATA = README.md
manualdir = $(docdir)/docs
manual_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.svg)
nobase_dist_doc_DATA = examples/kvm/Makefile examples/kvm/guest.S examples/kvm/vmm.c \
	examples/tutorial/blocks.c

EXTRA_DIST += docs debian/changelog debian/control debian/copyright debian/libvpmu-dev.install \
	debian/libvpmu0.install debian/not-installed debian/pmuvm.install debian/rules \
	debian/source/format examples/.clang-tidy

EXTRA_DIST += tools/quickstart $(addprefix tools/scripts/,distro-check guest-image guest-initramfs guest-modules guest-run \
	hardware-check guest/demo.sh guest/init guest/workload.c)

AM_DISTCHECK_CONFIGURE_FLAGS = $(unicorn_option)
