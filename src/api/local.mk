lib_LTLIBRARIES = libtwill.la
libtwill_la_SOURCES = \
  src/api/access.cc src/api/access.h \
  src/api/atomics.cc \
  src/api/collectives.cc \
  src/api/entry.h \
  src/api/express.cc src/api/express.h \
  src/api/gpu.cc src/api/gpu.h \
  src/api/memory.cc \
  src/api/ordering.cc \
  src/api/rma.cc \
  src/api/setup.cc \
  src/api/teams.cc \
  src/api/waits.cc
libtwill_la_LIBADD = libcore.la
# nodelete: the library's exit and fork handlers must outlast a dlclose.
libtwill_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,-z,nodelete \
  -Wl,--version-script=$(srcdir)/src/api/libtwill.map
EXTRA_libtwill_la_DEPENDENCIES = src/api/libtwill.map
EXTRA_DIST += src/api/libtwill.map
