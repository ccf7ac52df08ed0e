# The reference parts of the pages are generated, from --help and from vpmu.h.
dist_man_MANS = man/pmuvm-system-aarch64.1 man/pmuvm-system-x86_64.1
man_MANS = man/libvpmu.3
if !CROSS_COMPILING
man_MANS += man/pmuvm.1
endif

# $(call fill_page,COMMAND): the first prerequisite, with what COMMAND prints for @GENERATED@.
fill_page = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(1) >$@.part && \
	sed -e '/^@GENERATED[@]$$/{r $@.part' -e 'd}' -e 's|@VERSION[@]|$(VERSION)|' \
		-e 's|@docdir[@]|$(docdir)|' $< >$@ && rm $@.part

man/pmuvm.1: man/pmuvm.1.in man/commands.sh pmuvm
	$(call fill_page,$(srcdir)/man/commands.sh ./pmuvm)
man/libvpmu.3: man/libvpmu.3.in man/functions.awk vpmu/vpmu.h Makefile
	$(call fill_page,$(AWK) -f $(srcdir)/man/functions.awk $(srcdir)/vpmu/vpmu.h)

EXTRA_DIST += man/commands.sh man/functions.awk man/libvpmu.3.in man/pmuvm.1.in
CLEANFILES += man/libvpmu.3 man/pmuvm.1
