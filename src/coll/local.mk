libcore_la_SOURCES += \
  src/coll/alltoall.cc \
  src/coll/alltoallv.cc \
  src/coll/broadcast.cc \
  src/coll/collectives.h \
  src/coll/exchange.cc \
  src/coll/fold.cc src/coll/fold.h \
  src/coll/gather.cc \
  src/coll/group.cc src/coll/group.h \
  src/coll/layout.h \
  src/coll/packet.cc src/coll/packet.h \
  src/coll/reduce.cc \
  src/coll/reduce_scatter.cc \
  src/coll/request_thread.cc src/coll/request_thread.h \
  src/coll/requests.cc src/coll/requests.h \
  src/coll/scan.cc \
  src/coll/schedule.cc src/coll/schedule.h \
  src/coll/selection.h \
  src/coll/shuffle.cc src/coll/shuffle.h \
  src/coll/slots.cc src/coll/slots.h \
  src/coll/steps.cc src/coll/steps.h src/coll/trays.h
