// The values of --bind-to and --map-by, as Open MPI and Hydra spell them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace twill::launcher {

enum class BindTo : std::uint8_t { automatic, none, hwthread, core, l3cache, numa, package };

struct MapBy {
  bool hosts_in_turn = false;      // PE 0 on the first host, PE 1 on the second.
  std::optional<BindTo> part;      // The kind of a host's parts to which its PEs are dealt in turn.
  std::optional<int> pes_on_each;  // A part, or else a host, is filled before the next.
  std::optional<int> cpus_of_each;
  bool counts_hwthreads = false;  // As CPUs, in place of cores.

  // Whether it has a say in which CPUs a PE gets.
  bool binds() const { return part || cpus_of_each; }
};

// Both add to `map_by`, and throw Error.
BindTo parse_bind_to(const std::string& text, MapBy& map_by);
void parse_map_by(const std::string& text, MapBy& map_by);

}  // namespace twill::launcher
