dist_man_MANS += docs/man/oshbench.1 docs/man/oshcc.1 docs/man/twill.7
EXTRA_DIST += $(srcdir)/docs/*.md
dist_doc_DATA = docs/profile.png

oshcc_aliases = oshc++ oshCC oshcxx

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)' '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_DATA) $(srcdir)/docs/*.md '$(DESTDIR)$(docdir)'
	cd '$(DESTDIR)$(mandir)/man1' && for name in $(oshcc_aliases); do \
	  rm -f $$name.1 && $(LN_S) oshcc.1 $$name.1 || exit; \
	done

uninstall-local:
	for page in $(srcdir)/docs/*.md; do rm -f '$(DESTDIR)$(docdir)'/"$${page##*/}"; done
	for name in $(oshcc_aliases); do rm -f '$(DESTDIR)$(mandir)'/man1/$$name.1; done
