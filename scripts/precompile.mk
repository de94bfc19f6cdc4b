# Every unit reads much of the standard library, and most the runtime's headers, which takes seconds
# each time. gcc does it once. A unit whose flags do not suit the result reads them as text.

precompiled = precompiled/common.h
common_headers = filesystem fstream iomanip sstream runtime/runtime.h
precompiled_for = $(filter-out tests/%, \
  $(foreach target,$(united_libraries) $(united_programs),$(am_$(target)_OBJECTS)))
# As libtool compiles the library.
precompiled_flags = -fPIC -DPIC

$(precompiled).gch: src/config.h $(srcdir)/scripts/precompile.mk
	@$(MKDIR_P) $(@D) && printf '#include <%s>\n' $(common_headers) >$(precompiled)
	$(AM_V_CXX)$(CXXCOMPILE) $(precompiled_flags) -MT $@ -MD -MP -MF $(precompiled).d \
	  -x c++-header $(precompiled) -o $@

# nvcc has the other core meanwhile.
all: $(precompiled).gch $(benchlib_DATA)
$(precompiled_for): $(precompiled).gch
$(precompiled_for): private AM_CPPFLAGS += $(precompiled_flags) -include $(precompiled)
CLEANFILES += $(precompiled) $(precompiled).d $(precompiled).gch
-include $(wildcard $(precompiled).d)
