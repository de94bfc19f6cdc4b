check_PROGRAMS += tests/sim/sim_tests
tests_sim_sim_tests_SOURCES = \
  tests/model/program.h \
  tests/sim/collective_test.cc \
  tests/sim/fabric.cc tests/sim/fabric.h \
  tests/sim/failure_test.cc \
  tests/sim/job.cc tests/sim/job.h \
  tests/sim/model_test.cc \
  tests/sim/objects.h \
  tests/sim/ordering_test.cc \
  tests/sim/profiles.cc tests/sim/profiles.h \
  tests/sim/provider.cc \
  tests/sim/scheduler.cc tests/sim/scheduler.h \
  tests/sim/transfer_test.cc
tests_sim_sim_tests_CXXFLAGS = -std=c++20 -pthread $(GTEST_CFLAGS)
tests_sim_sim_tests_LDADD = libcore.la -lgtest_main $(GTEST_LIBS)
TESTS += tests/sim/sim_tests
