# What configure_debug's builds add to the Makefile, through the GNUmakefile.

# A sanitizer that is linked statically has its state among the program's global variables, and an
# instrumented library would change that state while it moves them to shared memory.
ifneq ($(findstring -fsanitize=,$(CXXFLAGS)),)
tests/api/api_tests tests/gpu/emulated/kernel_tests: \
  private LDFLAGS += -shared-libsan -Wl,-rpath,$(shell $(CXX) --print-runtime-dir)
endif

# Precompiled headers halve the build. They need one dialect for every file.
dialect = -std=c++20 -pthread -fPIC -fvisibility=hidden -fvisibility-inlines-hidden \
  -fopenmp-simd -ffp-contract=off
standard_headers = algorithm array atomic bit chrono cstring filesystem fstream functional list \
  map memory mutex optional set span sstream string thread unordered_map vector

precompiled/standard.pch: headers = $(standard_headers)
precompiled/googletest.pch: headers = $(standard_headers) gtest/gtest.h
precompiled/%.pch:
	@mkdir -p precompiled && printf '#include <%s>\n' $(headers) >precompiled/$*.h
	$(AM_V_GEN)$(CXX) $(CXXFLAGS) $(dialect) $(GTEST_CFLAGS) -fpch-instantiate-templates \
	  -MD -MP -MF precompiled/$*.d -x c++-header precompiled/$*.h -o $@

all_objects = $(sort $(foreach list,$(filter am_%_OBJECTS,$(.VARIABLES)),$($(list))))
test_objects = $(filter tests/unit/% tests/sim/% tests/api/%,$(all_objects))
# The fuzzer has a dialect of its own.
other_objects = $(filter-out tests/% $(tests_fuzz_wire_fuzzer_OBJECTS),$(all_objects))

$(test_objects): precompiled/googletest.pch
$(test_objects): CPPFLAGS += $(dialect) -include-pch precompiled/googletest.pch
$(other_objects): precompiled/standard.pch
$(other_objects): CPPFLAGS += $(dialect) -include-pch precompiled/standard.pch

-include $(wildcard precompiled/*.d)
