runtime_tests = tests/tools/test_mistakes.py tests/tools/test_start_up.py tests/tools/test_cut_link.py \
  tests/tools/test_before_init.py tests/tools/test_two_binaries.py
TESTS += $(runtime_tests)
EXTRA_DIST += $(runtime_tests) tests/tools/programs/mistakes.c tests/tools/programs/start_up.c \
  tests/tools/programs/cut_link.c tests/tools/programs/before_init.c \
  tests/tools/programs/early_thread.c tests/tools/programs/two_binaries.c
