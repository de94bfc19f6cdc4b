noinst_LTLIBRARIES += libbase.la
libbase_la_SOURCES = \
  src/base/child.cc src/base/child.h \
  src/base/clock.h \
  src/base/current_call.h \
  src/base/debuggers.cc src/base/debuggers.h \
  src/base/error.cc src/base/error.h \
  src/base/fifo.h \
  src/base/expected_race.h \
  src/base/foreign_options.h \
  src/base/handles.cc src/base/handles.h \
  src/base/hash.h \
  src/base/job_end.cc src/base/job_end.h \
  src/base/json.h \
  src/base/node_map.cc src/base/node_map.h \
  src/base/option_values.cc src/base/option_values.h \
  src/base/options.cc src/base/options.h \
  src/base/program_output.cc src/base/program_output.h \
  src/base/shared_bytes.h \
  src/base/signals.h \
  src/base/sparse_table.h \
  src/base/system_files.cc src/base/system_files.h \
  src/base/text.cc src/base/text.h \
  src/base/thread_safety.h \
  src/base/thread_sanitizer.h \
  src/base/whole_file.cc src/base/whole_file.h

# Kept apart so that libbase needs no other library.
libcore_la_SOURCES += src/base/topology.cc src/base/topology.h
