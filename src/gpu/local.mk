libcore_la_SOURCES += \
  src/gpu/device_atomics.cc src/gpu/device_atomics.h \
  src/gpu/device_link.cc src/gpu/device_link.h \
  src/gpu/device_memory.cc src/gpu/device_memory.h \
  src/gpu/device_requests.h \
  src/gpu/device_router.cc src/gpu/device_router.h \
  src/gpu/device_server.cc src/gpu/device_server.h
