#include "binding.h"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/option_values.h"
#include "base/system_files.h"

namespace twill::launcher {
namespace {

using Machine = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Machine load_machine(const char* synthetic, bool with_l3caches) {
  // The plug-ins find devices, and take longer to load than a whole job does to start. The PEs'
  // environment has been copied by now.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return {nullptr, hwloc_topology_destroy};
  Machine machine(topology, hwloc_topology_destroy);
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  if (with_l3caches) {
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
#if HWLOC_API_VERSION >= 0x00020100
  // This one visits every CPU, and so waits its turn on those that are busy.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
  if ((synthetic != nullptr && hwloc_topology_set_synthetic(topology, synthetic) != 0) ||
      hwloc_topology_load(topology) != 0) {
    machine.reset();
  }
  return machine;
}

// The usable CPUs of each object of one type, neighbours next to each other.
std::vector<Cpus> units_of(const Machine& machine, hwloc_obj_type_t type) {
  const Bitmap usable(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_get_cpubind(machine.get(), usable.get(), HWLOC_CPUBIND_THREAD) != 0) {
    hwloc_bitmap_fill(usable.get());
  }
  std::vector<Cpus> units;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(machine.get(), type, object)) != nullptr) {
    Cpus cpus;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0;) {
      if (hwloc_bitmap_isset(usable.get(), static_cast<unsigned>(cpu)) != 0) cpus.push_back(cpu);
    }
    // Two kinds of memory make two NUMA nodes with the same CPUs.
    if (!cpus.empty() && (units.empty() || units.back() != cpus)) units.push_back(cpus);
  }
  return units;
}

hwloc_obj_type_t type_of(BindTo what) {
  if (what == BindTo::hwthread) return HWLOC_OBJ_PU;
  if (what == BindTo::l3cache) return HWLOC_OBJ_L3CACHE;
  if (what == BindTo::numa) return HWLOC_OBJ_NUMANODE;
  return what == BindTo::package ? HWLOC_OBJ_PACKAGE : HWLOC_OBJ_CORE;
}

std::vector<Cpus> required_units(const Machine& machine, BindTo what) {
  std::vector<Cpus> units = machine ? units_of(machine, type_of(what)) : std::vector<Cpus>{};
  if (!units.empty()) return units;
  throw Error(concat("cannot bind the PEs: hwloc finds no ", hwloc_obj_type_string(type_of(what)),
                     " here.\nUse --bind-to none."));
}

// Those of `units` that have any of these CPUs.
std::vector<Cpus> overlapping(std::vector<Cpus> units, const Cpus& cpus) {
  std::erase_if(units, [&](const Cpus& unit) {
    return std::ranges::find_first_of(unit, cpus) == unit.end();
  });
  return units;
}

Cpus united(const std::vector<Cpus>& units) {
  Cpus cpus;
  for (const Cpus& unit : units) cpus.insert(cpus.end(), unit.begin(), unit.end());
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

// A PE is dealt to a part of the host, and takes the next free slots there: cores, or hardware
// threads. It is bound to whatever holds those slots.
class Mapper {
 public:
  Mapper(BindTo what, const MapBy& map_by, const char* synthetic)
      : pes_in_a_row_(static_cast<std::size_t>(map_by.pes_on_each.value_or(1))),
        width_(static_cast<std::size_t>(map_by.cpus_of_each.value_or(1))) {
    const Machine machine =
        load_machine(synthetic, what == BindTo::l3cache || map_by.part == BindTo::l3cache);
    const BindTo slot = map_by.counts_hwthreads || map_by.part == BindTo::hwthread
                            ? BindTo::hwthread
                            : BindTo::core;
    const BindTo part = map_by.part.value_or(slot);
    if (what == BindTo::automatic) what = map_by.cpus_of_each ? slot : part;
    targets_ = required_units(machine, what);
    const std::vector<Cpus> slots = required_units(machine, slot);
    // Several cores for a PE are neighbours, unless each core was to get a number of PEs.
    if (part > BindTo::core || map_by.pes_on_each) {
      for (const Cpus& each : required_units(machine, part)) {
        slots_by_part_.push_back(overlapping(slots, each));
      }
    } else {
      slots_by_part_ = {slots};
    }
    takes_one_thread_ = what == BindTo::hwthread;
  }

  Cpus cpus_of(std::size_t pe) const {
    const std::size_t row = pe / pes_in_a_row_;
    const std::vector<Cpus>& slots = slots_by_part_[row % slots_by_part_.size()];
    const std::size_t place = row / slots_by_part_.size() * pes_in_a_row_ + pe % pes_in_a_row_;
    Cpus taken;
    for (std::size_t i = 0; i < std::min(width_, slots.size()); ++i) {
      const Cpus& slot = slots[(place * width_ + i) % slots.size()];
      taken.insert(taken.end(), slot.begin(), takes_one_thread_ ? slot.begin() + 1 : slot.end());
    }
    return united(overlapping(targets_, taken));
  }

  std::size_t slots_wanted(std::size_t pes) const { return pes * width_; }
  std::size_t slots() const {
    std::size_t count = 0;
    for (const std::vector<Cpus>& slots : slots_by_part_) count += slots.size();
    return count;
  }

 private:
  std::size_t pes_in_a_row_;
  std::size_t width_;
  std::vector<std::vector<Cpus>> slots_by_part_;
  std::vector<Cpus> targets_;
  bool takes_one_thread_ = false;
};

void fill_by_mapping(std::vector<Cpus>& plan, BindTo what, const MapBy& map_by,
                     const char* synthetic) {
  const Mapper mapper(what, map_by, synthetic);
  if (mapper.slots_wanted(plan.size()) > mapper.slots()) {
    // As without --map-by, unless a binding was asked for.
    if (what == BindTo::automatic && !map_by.cpus_of_each) return;
    warn(concat("the PEs want ", mapper.slots_wanted(plan.size()), " CPUs, and this host has ",
                mapper.slots(), ", so they share"));
  }
  for (std::size_t pe = 0; pe < plan.size(); ++pe) plan[pe] = mapper.cpus_of(pe);
}

}  // namespace

Cpus mapped_cpus(BindTo what, const MapBy& map_by, int rank_on_host) {
  if (what == BindTo::none) return {};
  MapBy spread = map_by;
  if (!spread.binds()) spread.part = what;
  return Mapper(what, spread, nullptr).cpus_of(static_cast<std::size_t>(rank_on_host));
}

int count_parts(BindTo part) {
  const Machine machine = load_machine(nullptr, part == BindTo::l3cache);
  return static_cast<int>(required_units(machine, part).size());
}

void bind_to(const Cpus& cpus) {
  if (cpus.empty()) return;
  std::vector<cpu_set_t> set(static_cast<std::size_t>(cpus.back()) / CPU_SETSIZE + 1);
  const std::size_t size = set.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), size, set.data());
  if (sched_setaffinity(0, size, set.data()) != 0) {
    warn(concat("a PE runs unbound: cannot bind it to CPU ", cpus[0], ": ", system_message(errno)));
  }
}

std::string own_cpus() { return std::string(unquoted(process_status("Cpus_allowed_list"))); }

std::vector<Cpus> plan_binding(BindTo what, int pes, const char* synthetic, const MapBy& map_by) {
  std::vector<Cpus> plan(static_cast<std::size_t>(pes));
  if (what != BindTo::none && map_by.binds()) {
    fill_by_mapping(plan, what, map_by, synthetic);
    return plan;
  }
  const bool automatic = what == BindTo::automatic;
  if (what == BindTo::none || (automatic && pes == 1)) return plan;
  const Machine machine = load_machine(synthetic, what == BindTo::l3cache);
  std::vector<Cpus> units;
  if (automatic) {
    if (machine) units = units_of(machine, HWLOC_OBJ_CORE);
    if (machine && units.size() < plan.size()) units = units_of(machine, HWLOC_OBJ_PU);
    // With more PEs than CPUs, only the kernel knows which of them can run.
    if (units.size() < plan.size()) return plan;
  } else {
    units = required_units(machine, what);
  }
  const std::size_t share = automatic ? units.size() / plan.size() : 1;
  for (std::size_t pe = 0; pe < plan.size(); ++pe) {
    const std::size_t first = pe * units.size() / plan.size();
    for (std::size_t unit = first; unit < first + share; ++unit) {
      plan[pe].insert(plan[pe].end(), units[unit].begin(), units[unit].end());
    }
    std::sort(plan[pe].begin(), plan[pe].end());
  }
  return plan;
}

}  // namespace twill::launcher
