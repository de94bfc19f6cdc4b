EXTRA_DIST += \
  .clang-format \
  .clang-tidy \
  scripts/check_layers.py \
  scripts/check-arm \
  scripts/check-release \
  scripts/common.sh \
  scripts/debug.mk \
  scripts/demo \
  scripts/group_sources.awk \
  scripts/lint \
  scripts/list_abi.py \
  scripts/precompile.mk \
  scripts/quick \
  scripts/setup \
  scripts/test \
  scripts/tidy-together \
  scripts/unity.mk

# One set of flags under which clang-tidy can parse every C++ file, from the source folder.
lint-flags:
	@echo -std=c++20 -DHAVE_CONFIG_H -I. -Iinclude -Isrc -Itests -I$(abs_builddir)/src \
	  $(OFI_CPPFLAGS) $(HWLOC_CFLAGS) $(PMIX_CPPFLAGS) $(CUDA_CPPFLAGS) $(GTEST_CFLAGS) $(CPPFLAGS)

.PHONY: lint-flags
