tests_unit_unit_tests_SOURCES += \
  tests/unit/base/child_and_topology_test.cc \
  tests/unit/base/options_test.cc \
  tests/unit/base/text_test.cc \
  tests/unit/fabric/choice_test.cc \
  tests/unit/fabric/rdma_devices_test.cc \
  tests/unit/tools/oshinfo_test.cc
