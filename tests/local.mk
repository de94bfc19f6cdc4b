# The override is check-TESTS, below.
AUTOMAKE_OPTIONS = -Wno-override

check_DATA =

include tests/unit/local.mk
include tests/sim/local.mk
include tests/api/local.mk
include tests/gpu/local.mk
include tests/tools/local.mk
include tests/observe/local.mk
include tests/fuzz/local.mk
include tests/weak_memory/local.mk

EXTRA_DIST += tests/run.py tests/lab/hosts tests/lab/slurm tests/lab/softroce tests/lab/two-guests

# Tests use Twill as a user would: installed. Every folder is named, because configure may have
# been given any of them. `all` would start a second make, which races with this one for the library
# when a target needs a test program too.
stage = $(abs_builddir)/stage
stage-install: $(BUILT_SOURCES) all-am
	$(AM_V_at)rm -rf '$(stage)'
	$(AM_V_GEN)$(MAKE) $(AM_MAKEFLAGS) install DESTDIR= prefix='$(stage)' exec_prefix='$(stage)' \
	  bindir='$(stage)/bin' libexecdir='$(stage)/libexec' libdir='$(stage)/lib' \
	  includedir='$(stage)/include' datarootdir='$(stage)/share' datadir='$(stage)/share' \
	  mandir='$(stage)/share/man' docdir='$(stage)/share/doc/twill' >stage.log 2>&1 || \
	  { cat stage.log; exit 1; }

# Takes test files. CASES=PATTERN keeps only the cases whose names contain the pattern.
run_tests = TWILL_PREFIX='$(stage)' TWILL_SRCDIR='$(abs_srcdir)' TWILL_BUILDDIR='$(abs_builddir)' \
  FI_TCP_IFACE=lo PYTHONDONTWRITEBYTECODE=1 $(PYTHON) $(srcdir)/tests/run.py -k '$(CASES)'

# This replaces automake's harness, which counts files rather than cases. Called by name, it builds
# no test program but those in TESTS.
check-TESTS: stage-install $(TESTS)
	@$(run_tests) $(TESTS)

# For a build with assertions and a sanitizer. It needs no tool, and so no installation.
EXTRA_DIST += tests/api/test_sanitizers.py
check-sanitized: tests/api/api_tests$(EXEEXT)
	@$(run_tests) tests/api/test_sanitizers.py

clean-local:
	rm -rf stage stage.log test-logs scratch-*

.PHONY: stage-install check-sanitized
