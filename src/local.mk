libcore_la_SOURCES += \
  src/coll/alltoall.cc \
  src/coll/broadcast.cc \
  src/coll/collectives.h \
  src/coll/fold.cc src/coll/fold.h \
  src/coll/gather.cc \
  src/coll/group.cc src/coll/group.h \
  src/coll/layout.h \
  src/coll/note.cc src/coll/note.h \
  src/coll/reduce.cc \
  src/coll/scan.cc \
  src/coll/selection.h \
  src/coll/slots.cc src/coll/slots.h \
  src/coll/steps.cc src/coll/steps.h \
  src/comm/batch.cc src/comm/batch.h \
  src/comm/bounds.cc src/comm/bounds.h \
  src/comm/burst.h \
  src/comm/call.h \
  src/comm/condition.cc src/comm/condition.h \
  src/comm/context.h \
  src/comm/departure.cc \
  src/comm/device_atomics.cc src/comm/device_atomics.h \
  src/comm/device_link.cc src/comm/device_link.h \
  src/comm/device_path.h \
  src/comm/device_requests.h \
  src/comm/device_router.cc src/comm/device_router.h \
  src/comm/device_server.cc src/comm/device_server.h \
  src/comm/direct.cc \
  src/comm/engine.cc src/comm/engine.h \
  src/comm/engine_lock.cc src/comm/engine_lock.h \
  src/comm/helper.cc \
  src/comm/letters.cc \
  src/comm/lock.cc src/comm/lock.h \
  src/comm/mail.cc src/comm/mail.h \
  src/comm/message_ring.cc src/comm/message_ring.h \
  src/comm/messenger.cc src/comm/messenger.h \
  src/comm/pe_set.cc src/comm/pe_set.h \
  src/comm/peer.h \
  src/comm/pools.h \
  src/comm/progress.cc \
  src/comm/router.cc src/comm/router.h \
  src/comm/waiter.cc src/comm/waiter.h \
  src/fabric/device_memory.cc src/fabric/device_memory.h \
  src/fabric/endpoint.cc src/fabric/endpoint.h \
  src/fabric/socket_watch.cc src/fabric/socket_watch.h \
  src/memory/aligned_runs.cc src/memory/aligned_runs.h \
  src/memory/allocator.cc src/memory/allocator.h \
  src/memory/atomic.h \
  src/memory/heap_pages.cc src/memory/heap_pages.h \
  src/memory/memory_file.cc src/memory/memory_file.h \
  src/memory/memory_limit.cc src/memory/memory_limit.h \
  src/memory/program_image.cc src/memory/program_image.h \
  src/memory/segment.h \
  src/memory/shared_globals.cc src/memory/shared_globals.h \
  src/runtime/active_sets.cc src/runtime/active_sets.h \
  src/memory/static_data.cc src/memory/static_data.h \
  src/memory/symbol_table.cc src/memory/symbol_table.h \
  src/memory/unwatched.h \
  src/memory/variable_layout.cc src/memory/variable_layout.h \
  src/runtime/agreement.h \
  src/runtime/binaries.cc src/runtime/binaries.h \
  src/runtime/census.cc src/runtime/census.h \
  src/runtime/contexts.cc src/runtime/contexts.h \
  src/runtime/device_heap.cc src/runtime/device_heap.h \
  src/runtime/device_memory.cc src/runtime/device_memory.h \
  src/runtime/fast_path.h \
  src/runtime/heap.cc src/runtime/heap.h \
  src/runtime/info.cc src/runtime/info.h \
  src/runtime/lifecycle.cc src/runtime/lifecycle.h \
  src/runtime/paths.cc src/runtime/paths.h \
  src/runtime/runtime.cc src/runtime/runtime.h \
  src/runtime/teams.cc src/runtime/teams.h \
  src/runtime/watchdog.cc src/runtime/watchdog.h \
  src/shm/copy.cc src/shm/copy.h \
  src/shm/node.cc src/shm/node.h \
  src/shm/rendezvous.cc src/shm/rendezvous.h

lib_LTLIBRARIES = libtwill.la
libtwill_la_SOURCES = \
  src/api/access.cc src/api/access.h \
  src/api/atomics.cc \
  src/api/collectives.cc \
  src/api/entry.h \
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
