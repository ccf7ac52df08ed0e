AC_INIT([pmuvm], [0.2.0])
AC_CONFIG_SRCDIR([vpmu/vpmu.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
LT_INIT
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

PKG_CHECK_MODULES([GLIB], [glib-2.0 >= 2.72])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([SLIRP], [slirp >= 4.1])
PKG_CHECK_MODULES([LIBELF], [libelf])
PKG_CHECK_MODULES([LIBDW], [libdw])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [AC_SUBST([LIBIBERTY_LIBS], [-liberty])],
	     [AC_MSG_ERROR([libiberty is missing (Debian: libiberty-dev)])])
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5])
PKG_CHECK_MODULES([LIBKMOD], [libkmod])
PKG_CHECK_MODULES([LIBNBD], [libnbd >= 1.2])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([LIBARCHIVE], [libarchive])
# The shared libarchive brings in XML, ICU and C++ libraries, which cost every VM 3 MiB.
AC_CHECK_LIB([:libarchive.a], [archive_read_support_filter_zstd],
	     [LIBARCHIVE_LIBS="-l:libarchive.a -lz -lbz2 -llzma -llz4 -lzstd"], [],
	     [-lz -lbz2 -llzma -llz4 -lzstd])
PKG_CHECK_MODULES([CHECK], [check >= 0.15])
AC_CHECK_HEADER([linux/kvm.h], [], [AC_MSG_ERROR([the Linux UAPI headers are missing (Debian: linux-libc-dev)])])
AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeInstruction], [AC_SUBST([ZYDIS_LIBS], [-lZydis])],
	     [AC_MSG_ERROR([Zydis 4 is missing (Debian: libzydis-dev)])])
AC_CHECK_LIB([fdt], [fdt_create], [AC_SUBST([LIBFDT_LIBS], [-lfdt])],
	     [AC_MSG_ERROR([libfdt is missing (Debian: libfdt-dev)])])

# Unicorn's tables need many relocations, which are read at every start.
saved_LDFLAGS=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,--fatal-warnings,-z,pack-relative-relocs"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_SUBST([AM_LDFLAGS], [-Wl,-z,pack-relative-relocs])])
LDFLAGS=$saved_LDFLAGS

AC_ARG_WITH([unicorn],
	    [AS_HELP_STRING([--with-unicorn=PREFIX],
			    [link PREFIX/lib/libunicorn.a for Arm and RISC-V guests, not the system's Unicorn])
AS_HELP_STRING([--without-unicorn], [leave out Arm and RISC-V guests])], [], [with_unicorn=auto])
AC_ARG_ENABLE([untested-unicorn],
	      [AS_HELP_STRING([--enable-untested-unicorn], [take any version of Unicorn, to try it])])
# pmuvm relies on Unicorn's insides. tools/quickstart reads this list, whose last one it fetches.
tested_unicorns="2.1.4 2.1.2"
# IF_UNICORN_IS_TESTED(THEN, ELSE). The pkg-config file of 2.1.2 says 2.1.1, so the header decides.
AC_DEFUN([IF_UNICORN_IS_TESTED], [
	unicorn_version=$(printf '%s\n' '@%:@include <unicorn/unicorn.h>' 'UC_API_MAJOR UC_API_MINOR UC_API_PATCH' |
		$CC $CPPFLAGS $UNICORN_CFLAGS -E -P - 2>&AS_MESSAGE_LOG_FD | tail -n 1 | tr ' ' .)
	AS_CASE([$unicorn_version], [@<:@0-9@:>@*], [],
		[AC_MSG_ERROR([Unicorn's header unicorn/unicorn.h is missing; install it, or give --without-unicorn])])
	unicorn_problem="Unicorn $unicorn_version has not been tested with pmuvm, only $tested_unicorns"
	AS_CASE([" $tested_unicorns "], [*" $unicorn_version "*], [$1],
		[AS_IF([test "$enable_untested_unicorn" = yes], [AC_MSG_WARN([$unicorn_problem])
			$1], [$2])])])
unicorn_problem="Unicorn is missing"
unicorn_cure="run tools/quickstart build --with-unicorn, which gets a tested one, or give --with-unicorn=PREFIX"
unicorn_trial="to try this one, give --enable-untested-unicorn"
AS_CASE([$with_unicorn],
	[no], [],
	[auto|yes], [PKG_CHECK_MODULES([UNICORN], [unicorn],
			[IF_UNICORN_IS_TESTED([with_unicorn=system], [unicorn_cure="$unicorn_cure; $unicorn_trial"])], [:])
		AS_IF([test "$with_unicorn" = yes], [AC_MSG_ERROR([$unicorn_problem; $unicorn_cure])],
		      [test "$with_unicorn" = auto], [
			AC_MSG_WARN([there will be no Arm or RISC-V guests: $unicorn_problem; $unicorn_cure])
			with_unicorn=no UNICORN_CFLAGS= UNICORN_LIBS=])],
	[UNICORN_ARCHIVE=$with_unicorn/lib/libunicorn.a
	 UNICORN_CFLAGS="-isystem $with_unicorn/include"
	 # A newer assembler marks a PUSH of a GOT entry as relaxable, and ld 2.40 turns it into a CALL.
	 UNICORN_LIBS="unicorn-sealed.o -Wl,--no-relax,--gc-sections -lm"
	 AS_IF([test ! -f "$UNICORN_ARCHIVE"], [AC_MSG_ERROR([$UNICORN_ARCHIVE is missing])])
	 IF_UNICORN_IS_TESTED([], [AC_MSG_ERROR([$unicorn_problem; $unicorn_cure; $unicorn_trial])])])
AS_IF([test "$with_unicorn" != no], [AC_DEFINE([HAVE_UNICORN], [1], [Whether the soft engine runs Arm and RISC-V guests.])])
AM_CONDITIONAL([HAVE_UNICORN], [test "$with_unicorn" != no])
AM_CONDITIONAL([STATIC_UNICORN], [test -n "$UNICORN_ARCHIVE"])
AC_SUBST([UNICORN_ARCHIVE])
AC_CHECK_TOOL([OBJCOPY], [objcopy])

AC_ARG_WITH([libvirt],
	    [AS_HELP_STRING([--without-libvirt], [leave libvirt's API out of pmuvm domain])], [],
	    [with_libvirt=auto])
AS_IF([test "$with_libvirt" != no], [PKG_CHECK_MODULES([LIBVIRT], [libvirt >= 1.2.12], [
	AC_DEFINE([HAVE_LIBVIRT], [1], [Whether pmuvm domain can talk to libvirt.])], [
	AS_IF([test "$with_libvirt" = yes], [AC_MSG_ERROR([libvirt is missing (Debian: libvirt-dev)])])
	with_libvirt=no])])
AM_CONDITIONAL([HAVE_LIBVIRT], [test "$with_libvirt" != no])

# Any other host runs no x86 guest, but still builds the x86 board. For that it borrows the few x86
# UAPI headers that describe the guest, and needs a compiler for the fuzzer's guest.
AM_CONDITIONAL([X86_HOST], [test "$host_cpu" = x86_64])
AC_ARG_VAR([X86_GUEST_CC], [C compiler for bare-metal x86-64 guests])
AC_ARG_VAR([X86_GUEST_OBJCOPY], [objcopy for them])
AC_ARG_VAR([X86_HEADERS], [on other hosts than x86-64, the folder with x86's asm/bootparam.h])
AS_IF([test "$host_cpu" = x86_64], [
	: "${X86_GUEST_CC:=$CC}" "${X86_GUEST_OBJCOPY:=$OBJCOPY}"], [
	AC_CHECK_PROGS([X86_GUEST_CC], [x86_64-linux-gnu-gcc])
	AC_CHECK_PROGS([X86_GUEST_OBJCOPY], [x86_64-linux-gnu-objcopy])
	AS_IF([test -z "$X86_GUEST_CC" || test -z "$X86_GUEST_OBJCOPY"],
	      [AC_MSG_ERROR([an x86-64 compiler is missing (Debian: gcc-x86-64-linux-gnu)])])
	for folder in /usr/x86_64-linux-gnu/include /usr/include/x86_64-linux-gnu; do
		AS_IF([test -f $folder/asm/bootparam.h], [: "${X86_HEADERS:=$folder}"])
	done
	AS_IF([test ! -f "$X86_HEADERS/asm/bootparam.h"],
	      [AC_MSG_ERROR([x86's UAPI headers are missing (Debian: linux-libc-dev-amd64-cross); or set X86_HEADERS])])
	for header in bootparam.h e820.h ist.h kvm_para.h processor-flags.h setup_data.h; do
		AS_IF([test -f "$X86_HEADERS/asm/$header"],
		      [AC_CONFIG_LINKS([x86-uapi/asm/$header:$X86_HEADERS/asm/$header])])
	done
	AC_SUBST([X86_UAPI_CFLAGS], ["-isystem x86-uapi"])])

AC_CHECK_PROG([IASL], [iasl], [iasl])
AS_IF([test -z "$IASL"], [AC_MSG_ERROR([iasl is missing (Debian: acpica-tools)])])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition \
-Wformat=2 -Wundef -Wwrite-strings -Wvla -Wconversion -Wno-sign-conversion -Wno-unused-parameter"
# The signatures in ACPI tables and file headers fill their fields, and gcc 15 misses their NULs.
WARNING_CFLAGS="$WARNING_CFLAGS -Wno-unknown-warning-option -Wno-unterminated-string-initialization"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers],
	      [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@], [build with ASan and UBSan, or with TSan])])
AS_CASE([${enable_sanitizers-no}],
	[no], [],
	[yes], [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"],
	[thread], [SANITIZER_CFLAGS="-fsanitize=thread -Wno-tsan"],
	[AC_MSG_ERROR([--enable-sanitizers takes no value, or thread])])
AM_CONDITIONAL([THREAD_SANITIZER], [test "$enable_sanitizers" = thread])
AC_SUBST([SANITIZER_CFLAGS])
AM_CONDITIONAL([SANITIZERS], [test -n "$SANITIZER_CFLAGS"])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile vpmu/vpmu.pc])
AC_OUTPUT
