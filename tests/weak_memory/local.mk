# It has a copy of the library's own, in which the model checker makes the atomic operations. What
# that copy would call to reach a fabric or a GPU is left unresolved.
check_PROGRAMS += tests/weak_memory/weak_memory_tests
tests_weak_memory_weak_memory_tests_SOURCES = \
  tests/weak_memory/checker.cc tests/weak_memory/checker.h \
  tests/weak_memory/modelled_std.h \
  tests/weak_memory/protocols_test.cc
tests_weak_memory_weak_memory_tests_CXXFLAGS = -std=c++20 -pthread -fopenmp-simd $(GTEST_CFLAGS)
tests_weak_memory_weak_memory_tests_LDFLAGS = -pthread -no-pie \
  -Wl,--unresolved-symbols=ignore-in-object-files
tests_weak_memory_weak_memory_tests_LDADD = libbase.la -lgtest_main $(GTEST_LIBS)
TESTS += tests/weak_memory/weak_memory_tests
