# Most of the library's units read the runtime's headers, which takes seconds each time. gcc does it
# once. A unit whose flags do not suit the result reads them as text, so none depends on this.

precompiled = precompiled/runtime.h
above_the_fabric = $(foreach folder,api coll comm gpu net observe runtime tools,src/$(folder)/%)
precompiled_for = $(filter-out src/api/fortran.lo src/coll/fold.lo, \
  $(filter $(above_the_fabric),$(am_libtwill_la_OBJECTS) $(am_libcore_la_OBJECTS) \
    $(am_liboshinfo_la_OBJECTS)))

$(precompiled).gch: src/config.h
	@$(MKDIR_P) $(@D) && echo '#include "runtime/runtime.h"' >$(precompiled)
	$(AM_V_CXX)$(CXXCOMPILE) -fPIC -DPIC -MT $@ -MD -MP -MF $(precompiled).d \
	  -x c++-header $(precompiled) -o $@

$(precompiled_for): $(precompiled).gch
$(precompiled_for): private AM_CPPFLAGS += -include $(precompiled)
CLEANFILES += $(precompiled) $(precompiled).d $(precompiled).gch
-include $(wildcard $(precompiled).d)
