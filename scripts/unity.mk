# Compiles the files of a folder as one unit. Most of a single file's time goes to the headers and
# templates that it has in common with its neighbours.

united_libraries = libbase_la libcore_la liblauncher_la liboshinfo_la libpmiwire_la libtwill_la \
  tests_sim_libsim_la
united_programs = bench_oshbench launcher_oshrun src_tools_oshinfo tests_sim_sim_tests \
  tests_unit_unit_tests

# The fuzzer links its own copies of these in place of the library's, so they get their own units.
fuzzed_sources = $(tests_fuzz_wire_fuzzer_SOURCES)
# Its constructor must stay out of the tools, which link only the units that they need.
kept_apart = src/memory/shared_globals.cc
# scripts/check-arm optimises this one alone.
kept_apart += src/coll/fold.cc
# The other entry points are large by themselves, have macros of their own, or must stay out of line.
short_entry_points = counters fortran_heap fortran_locks fortran_real16 gpu memory ordering \
  setup teams
kept_apart += $(filter-out $(short_entry_points:%=src/api/%.cc),$(libtwill_la_SOURCES))

# Cold code sets up, allocates, reports or calls the GPU's driver: no transfer, wait or collective
# spends its time there. It has units of its own, which also get COLD_CXXFLAGS.
cold_sources = launcher/% \
  $(foreach folder,base bootstrap cuda memory observe runtime tools,src/$(folder)/%) \
  $(filter-out %/endpoint.cc %/socket_watch.cc,$(filter src/fabric/%,$(libcore_la_SOURCES)))

# Each of these takes a target's name, as in libcore_la. Members are words of the form UNIT:FILE.
sources_of = $(filter %.cc,$($1_SOURCES))
members_of = $(if $($1_members),,$(eval $1_members := $(call group,$1)))$($1_members)
united_sources_of = $(filter-out $(kept_apart),$(call sources_of,$1))
group = $(call deal,$1,$(filter-out $(cold_sources) $(fuzzed_sources),$(call united_sources_of,$1))) \
  $(call deal,$1-fuzzed,$(filter $(fuzzed_sources),$(call united_sources_of,$1))) \
  $(call deal,$1-cold,$(filter $(cold_sources),$(call united_sources_of,$1)))
deal = $(shell $(AWK) -v target=$1 -v root=$(srcdir) -f $(srcdir)/scripts/group_sources.awk $2)
units_of = $(sort $(foreach member,$(call members_of,$1),$(firstword $(subst :, ,$(member)))))
objects_of = $(addsuffix .$2,$(call units_of,$1) $(basename $(filter $(kept_apart),$(call sources_of,$1))))

# These must stand before the Makefile's rules, and the rest after its variables.
$(foreach target,$(united_libraries), \
  $(eval override am_$(target)_OBJECTS = $$(call objects_of,$(target),lo)))
$(foreach target,$(united_programs), \
  $(eval override am_$(target)_OBJECTS = $$(call objects_of,$(target),o)))

# The library's long units come first, so that no core idles at the end.
.DEFAULT_GOAL := all
all-am: libtwill.la

include Makefile

compile_o = $(CXX)
compile_lo = $(LIBTOOL) $(AM_V_lt) --tag=CXX $(LIBTOOLFLAGS) --mode=compile $(CXX)

# gcc takes all files but the first for headers, which should not have private types.
unity_flags = -Wno-subobject-linkage -Wno-unknown-warning-option
as_one_unit = $(addprefix -include ,$(wordlist 2,$(words $1),$1)) $(firstword $1)

# usage: $(call unit_rule,TARGET,SUFFIX,UNIT)
# A change to any file of the folder, to their list or to these rules may deal them out anew.
define unit_rule
$3.$2: $(filter $(dir $3)%,$(call sources_of,$1)) $(srcdir)/scripts/unity.mk \
  $(wildcard $(srcdir)/$(dir $3)local.mk $(srcdir)/$(dir $3)../local.mk)
	@$$(MKDIR_P) $$(@D)
	$$(AM_V_CXX)$$(compile_$2) $$(DEFS) $$(DEFAULT_INCLUDES) $$(AM_CPPFLAGS) $$($1_CPPFLAGS) \
	  $$(CPPFLAGS) $$(or $$($1_CXXFLAGS),$$(AM_CXXFLAGS)) $$(CXXFLAGS) $$(unity_flags) \
	  $(if $(findstring -cold-,$3),$$(COLD_CXXFLAGS)) \
	  -MT $$@ -MD -MP -MF $3.d -c -o $$@ \
	  $(call as_one_unit,$(patsubst $3:%,$(srcdir)/%,$(filter $3:%,$(call members_of,$1))))
CLEANFILES += $3.d
-include $(wildcard $3.d)
endef

unit_rules = $(foreach unit,$(call units_of,$1),$(eval $(call unit_rule,$1,$2,$(unit))))
$(foreach target,$(united_libraries),$(call unit_rules,$(target),lo))
$(foreach target,$(united_programs),$(call unit_rules,$(target),o))
