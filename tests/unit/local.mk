check_PROGRAMS += tests/unit/unit_tests
tests_unit_unit_tests_SOURCES = \
  tests/unit/base/child_and_topology_test.cc \
  tests/unit/base/options_test.cc \
  tests/unit/base/text_test.cc \
  tests/unit/bootstrap/bootstrap_test.cc \
  tests/unit/coll/fold_test.cc \
  tests/unit/coll/group_test.cc \
  tests/unit/coll/layout_test.cc \
  tests/unit/coll/request_thread_test.cc \
  tests/unit/coll/slots_test.cc \
  tests/unit/coll/thread_job.h \
  tests/unit/comm/pe_set_test.cc \
  tests/unit/comm/workers_test.cc \
  tests/unit/fabric/capabilities_test.cc \
  tests/unit/fabric/choice_test.cc \
  tests/unit/fabric/rdma_devices_test.cc \
  tests/unit/launcher/launcher_test.cc \
  tests/unit/memory/memory_test.cc \
  tests/unit/net/batch_test.cc \
  tests/unit/net/message_ring_test.cc \
  tests/unit/net/shift_limit_test.cc \
  tests/unit/net/spare_core_test.cc \
  tests/unit/observe/advice_test.cc \
  tests/unit/observe/race_detector_test.cc \
  tests/unit/runtime/active_sets_test.cc \
  tests/unit/runtime/contexts_test.cc \
  tests/unit/runtime/job_map_test.cc \
  tests/unit/runtime/simulated_start.cc tests/unit/runtime/simulated_start.h \
  tests/unit/runtime/start_up_test.cc \
  tests/unit/runtime/teams_test.cc \
  tests/unit/shm/copy_test.cc \
  tests/unit/shm/node_test.cc \
  tests/unit/shm/rendezvous_test.cc \
  tests/unit/tools/oshinfo_test.cc
if WITH_CUDA
tests_unit_unit_tests_SOURCES += \
  tests/unit/cuda/copier_test.cc tests/unit/cuda/gpu_test.cc tests/unit/cuda/standin_fixture.h
EXTRA_tests_unit_unit_tests_DEPENDENCIES = tests/gpu/driver/libcuda.la
endif
tests_unit_unit_tests_CXXFLAGS = -std=c++20 -pthread $(GTEST_CFLAGS)
tests_unit_unit_tests_LDADD = liblauncher.la liboshinfo.la libcore.la -lgtest_main $(GTEST_LIBS)
TESTS += tests/unit/unit_tests

# This builds neither the library nor the tools, which keeps a build with sanitizers short.
UNIT_TESTS = tests/unit/unit_tests$(EXEEXT) tests/sim/sim_tests$(EXEEXT)
check-unit: $(UNIT_TESTS)
	@$(run_tests) $(UNIT_TESTS)

.PHONY: check-unit
