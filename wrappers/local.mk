# These files name the installation's folders, which `make install prefix=DIR` may still change.
# So they are written straight to their place at install time.
pkgconfigdir = $(libdir)/pkgconfig
cmakedir = $(libdir)/cmake/Twill

EXTRA_DIST += \
  wrappers/TwillConfig.cmake.in \
  wrappers/TwillConfigVersion.cmake.in \
  wrappers/shmem.fh.in \
  wrappers/shmemx.fh.in \
  wrappers/twill-shared.pc.in \
  wrappers/twill.pc.in \
  wrappers/wrapper.in
INSTALL_HOOKS += install-wrappers install-package-files
UNINSTALL_HOOKS += uninstall-wrappers uninstall-package-files

fill_in = $(SED) -e 's|@prefix[@]|$(prefix)|g' -e 's|@bindir[@]|$(bindir)|g' \
  -e 's|@includedir[@]|$(includedir)|g' -e 's|@libdir[@]|$(libdir)|g' \
  -e 's|@VERSION[@]|$(PACKAGE_VERSION)|g' -e "s|@STATIC_LIBS[@]|$(static_libs)|g"

# What libtool linked the shared library with. Its -R is an rpath.
static_libs = $$(. ./libtwill.la && echo $$dependency_libs $(CXX_RUNTIME_LIBS) | \
  $(SED) -E 's,(^| )-R,\1-Wl\,-rpath\,,g; s,([^ ]*)/lib([^ /]*)\.la,-L\1 -l\2,g')

# usage: $(call write_wrapper,NAME,LANGUAGE,VARIABLE,COMPILER)
write_wrapper = $(fill_in) -e 's|@LANGUAGE[@]|$2|g' -e 's|@COMPILER_VARIABLE[@]|$3|g' \
  -e 's|@COMPILER[@]|$4|g' $(srcdir)/wrappers/wrapper.in > '$(DESTDIR)$(bindir)/$1' && \
  chmod 755 '$(DESTDIR)$(bindir)/$1'

# Removing first keeps an install over another runtime from writing through that runtime's links.
install-wrappers: uninstall-wrappers libtwill.la
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(call write_wrapper,oshcc,C,CC,$(CC))
	$(call write_wrapper,oshc++,C++,CXX,$(CXX))
	cd '$(DESTDIR)$(bindir)' && $(LN_S) oshc++ oshCC && $(LN_S) oshc++ oshcxx

uninstall-wrappers:
	for name in oshcc oshc++ oshCC oshcxx; do rm -f '$(DESTDIR)$(bindir)'/$$name; done

install-package-files: libtwill.la
	$(MKDIR_P) '$(DESTDIR)$(pkgconfigdir)' '$(DESTDIR)$(cmakedir)'
	for file in '$(pkgconfigdir)/twill.pc' '$(pkgconfigdir)/twill-shared.pc' \
	    '$(cmakedir)/TwillConfig.cmake' '$(cmakedir)/TwillConfigVersion.cmake'; do \
	  $(fill_in) "$(srcdir)/wrappers/$${file##*/}.in" > "$(DESTDIR)$$file" && \
	  chmod 644 "$(DESTDIR)$$file" || exit; \
	done

uninstall-package-files:
	rm -f '$(DESTDIR)$(pkgconfigdir)/twill.pc' '$(DESTDIR)$(pkgconfigdir)/twill-shared.pc' \
	  '$(DESTDIR)$(cmakedir)/TwillConfig.cmake' '$(DESTDIR)$(cmakedir)/TwillConfigVersion.cmake'

if WITH_FORTRAN
INSTALL_HOOKS += install-oshfort
UNINSTALL_HOOKS += uninstall-oshfort
fortran_headers = wrappers/shmem.fh wrappers/shmemx.fh
fortranincludedir = $(includedir)
oldfortranincludedir = $(includedir)/mpp
nodist_fortraninclude_HEADERS = $(fortran_headers)
nodist_oldfortraninclude_HEADERS = $(fortran_headers)
CLEANFILES += $(fortran_headers)
endif

if LONG_FORTRAN_HEADER
declare_functions = -e 's/^!long/     /'
endif

fortran_constants = SHMEM_(M[A-Z]*_VERSION|MAX_NAME_LEN|CMP_..|[A-Z_]*SYNC_[A-Z]*|REDUCE_[A-Z_]*)

wrappers/%.fh: wrappers/%.fh.in include/twill/constants.h Makefile
	$(AM_V_at)$(MKDIR_P) wrappers
	$(AM_V_GEN)$(SED) -En -e 's/([0-9])L$$/\1/' \
	  -e 's/^#define ($(fortran_constants)) (.*)/      integer \1\n      parameter (\1 = \3)/p' \
	  $(srcdir)/include/twill/constants.h | \
	  $(SED) $(declare_functions) -e '/@CONSTANTS[@]/{' -e 'r /dev/stdin' -e 'd;}' $< > $@

install-oshfort: uninstall-oshfort libtwill.la
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(call write_wrapper,oshfort,Fortran,FC,$(FORTRAN_COMMAND))

uninstall-oshfort:
	rm -f '$(DESTDIR)$(bindir)/oshfort'
