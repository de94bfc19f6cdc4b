# Compiles the files of a folder as one unit. Most of a single file's time goes to the headers and
# templates that it has in common with its neighbours.
#
# So two files of a folder must not have the same private name.

united_libraries = libbase_la libcore_la liblauncher_la liboshinfo_la libpmiwire_la libtwill_la \
  tests_sim_libsim_la
united_programs = bench_oshbench tests_sim_sim_tests tests_unit_unit_tests

# The fuzzer links its own copies of these in place of the library's.
kept_apart = $(tests_fuzz_wire_fuzzer_SOURCES)
# Its constructor must stay out of the tools, which link only the units that they need.
kept_apart += src/memory/shared_globals.cc
# These are large by themselves, have macros of their own, or rely on staying out of line.
kept_apart += $(addprefix src/api/,access.cc atomics.cc collectives.cc fortran.cc rma.cc waits.cc)

# Each of these takes a target's name, as in libcore_la.
united_sources = $(filter-out $(kept_apart),$(filter %.cc,$($1_SOURCES)))
united_folders = $(sort $(dir $(call united_sources,$1)))
separate_objects = $(patsubst %.cc,%.$2,$(filter $(kept_apart),$(filter %.cc,$($1_SOURCES))))
objects_of = $(foreach folder,$(call united_folders,$1),$(call unit_name,$1,$(folder)).$2) \
  $(call separate_objects,$1,$2)
# An archive's members need different names, so the folder stands in it twice.
unit_name = $2$1-$(notdir $(2:/=))-unity

# These must stand before the Makefile's rules, and the rest after its variables.
$(foreach target,$(united_libraries), \
  $(eval override am_$(target)_OBJECTS = $$(call objects_of,$(target),lo)))
$(foreach target,$(united_programs), \
  $(eval override am_$(target)_OBJECTS = $$(call objects_of,$(target),o)))

include Makefile

compile_o = $(CXX)
compile_lo = $(LIBTOOL) $(AM_V_lt) --tag=CXX $(LIBTOOLFLAGS) --mode=compile $(CXX)

# gcc takes all files but the first for headers, which should not have private types.
unity_flags = -Wno-subobject-linkage -Wno-unknown-warning-option
as_one_unit = $(addprefix -include ,$(wordlist 2,$(words $1),$1)) $(firstword $1)

# usage: $(call unit_rule,TARGET,SUFFIX,FOLDER/,NAME)
define unit_rule
$4.$2: sources = $(addprefix $(srcdir)/,$(foreach source,$(call united_sources,$1), \
  $(if $(filter $3,$(dir $(source))),$(source))))
# The compiler lists the sources that it has seen. A new one shows as a change of their list.
$4.$2: $(wildcard $(srcdir)/$3local.mk $(srcdir)/$3../local.mk)
	@$$(MKDIR_P) $3
	$$(AM_V_CXX)$$(compile_$2) $$(DEFS) $$(DEFAULT_INCLUDES) $$(AM_CPPFLAGS) $$($1_CPPFLAGS) \
	  $$(CPPFLAGS) $$(or $$($1_CXXFLAGS),$$(AM_CXXFLAGS)) $$(CXXFLAGS) $$(unity_flags) \
	  -MT $$@ -MD -MP -MF $4.d -c -o $$@ $$(call as_one_unit,$$(sources))
CLEANFILES += $4.d
-include $(wildcard $4.d)
endef

unit_rules = $(foreach folder,$(call united_folders,$1), \
  $(eval $(call unit_rule,$1,$2,$(folder),$(call unit_name,$1,$(folder)))))
$(foreach target,$(united_libraries),$(call unit_rules,$(target),lo))
$(foreach target,$(united_programs),$(call unit_rules,$(target),o))
