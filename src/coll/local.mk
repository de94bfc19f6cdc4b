libcore_la_SOURCES += \
  src/coll/alltoall.cc \
  src/coll/broadcast.cc \
  src/coll/collectives.h \
  src/coll/fold.cc src/coll/fold.h \
  src/coll/gather.cc \
  src/coll/group.cc src/coll/group.h \
  src/coll/layout.h \
  src/coll/packet.cc src/coll/packet.h \
  src/coll/reduce.cc \
  src/coll/scan.cc \
  src/coll/selection.h \
  src/coll/slots.cc src/coll/slots.h \
  src/coll/steps.cc src/coll/steps.h
