#include "fabric/queues.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/handles.h"
#include "base/option_values.h"
#include "base/system_files.h"
#include "base/text.h"
#include "fabric/capabilities.h"
#include "fabric/library.h"

namespace twill::fabric {
namespace {

constexpr const char* universe_variable = "FI_UNIVERSE_SIZE";
constexpr const char* transmit_variable = "FI_OFI_RXM_MSG_TX_SIZE";
constexpr const char* receive_variable = "FI_OFI_RXM_MSG_RX_SIZE";

constexpr std::uint64_t usual_depth = 128;
constexpr std::uint64_t shared_depth = 4096;
// RxM's flow control returns credits by half a queue, and keeps one back to send them with.
constexpr std::uint64_t least_depth = 8;
// Each posted receive pins a buffer, so a large job gets shorter queues on any device.
constexpr std::uint64_t most_receives = 32768;

std::uint64_t number_in(const char* name) {
  return std::min<std::uint64_t>(leading_number(variable(name)).value_or(0), INT32_MAX);
}

bool is_on(const char* name) { return parse_switch(variable(name)).value_or(false); }

// A PE's connection to itself has two ends.
std::uint64_t connections(int peers) { return static_cast<std::uint64_t>(std::max(peers, 1)) + 1; }

std::uint64_t or_else(std::uint64_t given, std::uint64_t fallback) {
  return given != 0 ? given : fallback;
}

}  // namespace

QueueSizes queue_sizes_in_environment() {
  return {number_in(universe_variable), number_in(transmit_variable), number_in(receive_variable),
          is_on("FI_OFI_RXM_USE_SRX")};
}

void use_queue_sizes(const QueueSizes& sizes) {
  set_default(universe_variable, concat(sizes.universe));
  set_default(transmit_variable, concat(sizes.transmit));
  set_default(receive_variable, concat(sizes.receive));
}

QueueSizes size_verbs_queues(QueueSizes given, int peers, DeviceLimits limits) {
  QueueSizes sizes = given;
  sizes.universe = or_else(given.universe, connections(peers));
  for (std::uint64_t depth = usual_depth; depth >= least_depth; depth /= 2) {
    sizes.transmit = or_else(given.transmit, std::min(depth, limits.max_qp_wr));
    sizes.receive = or_else(
        given.receive, std::min(given.shared_receive ? shared_depth : depth, limits.max_qp_wr));
    if (sizes.completion_entries() <= limits.max_cqe &&
        depth * connections(peers) <= most_receives) {
      return sizes;
    }
  }
  // Connections are made on first use, so the queue need not cover every peer for a job to start.
  while (given.universe == 0 && sizes.universe > 1 && sizes.completion_entries() > limits.max_cqe) {
    --sizes.universe;
  }
  return sizes;
}

QueueSizes with_room_for_guests(QueueSizes sizes, std::uint64_t guests, DeviceLimits limits) {
  // Every job pays for them. A large one has room anyway, as few of its transmit queues are full.
  constexpr std::uint64_t most_guests = 64;
  const std::uint64_t least = sizes.universe;
  sizes.universe += std::min(guests, most_guests);
  while (sizes.universe > least && sizes.completion_entries() > limits.max_cqe) --sizes.universe;
  return sizes;
}

// A peer's window keeps its receives few, so what fills the queue is this PE's own operations.
unsigned guests_that_fit(const QueueSizes& sizes, int peers) {
  constexpr std::uint64_t ample_entries = 2560;
  if (sizes.completion_entries() >= ample_entries) return UINT_MAX;
  const std::uint64_t room = sizes.universe - std::min(sizes.universe, connections(peers));
  return static_cast<unsigned>(room / (connections(peers) - 1));
}

bool rxm_receives_in_place() {
  return load_library().receives_tcp_in_place && users_value("FI_OFI_RXM_BUFFER_SIZE").empty() &&
         parse_switch(variable("FI_OFI_RXM_ENABLE_DYN_RBUF")).value_or(true) &&
         parse_switch(variable("FI_OFI_RXM_ENABLE_DIRECT_SEND")).value_or(true);
}

// RxM refuses a connection from a process that has another limit.
void shrink_rxm_buffers(bool all_hosts_do) {
  set_default("FI_OFI_RXM_BUFFER_SIZE", "1024");
  set_default("FI_OFI_RXM_EAGER_LIMIT", all_hosts_do ? concat(long_message_size) : "16384");
}

QueueSizes size_software_queues(QueueSizes given, int peers) {
  // A completion queue in software grows when it is full.
  constexpr std::uint64_t most_universe = 1024;
  return {or_else(given.universe, std::min(connections(peers), most_universe)),
          or_else(given.transmit, usual_depth), or_else(given.receive, usual_depth),
          given.shared_receive};
}

std::optional<std::string> queue_problem(const QueueSizes& sizes, const std::string& device,
                                         DeviceLimits limits) {
  for (const auto& [name, depth] : std::array{std::pair{transmit_variable, sizes.transmit},
                                              std::pair{receive_variable, sizes.receive}}) {
    if (depth <= limits.max_qp_wr) continue;
    return concat(name, "=", depth, " is more than ", device, " allows: its max_qp_wr is ",
                  limits.max_qp_wr, ".\nUnset ", name, ", or lower it.");
  }
  if (sizes.completion_entries() <= limits.max_cqe) return std::nullopt;
  std::vector<std::string> given;
  for (const char* const name : {universe_variable, transmit_variable, receive_variable}) {
    if (!users_value(name).empty()) given.emplace_back(name);
  }
  return concat(universe_variable, "=", sizes.universe, ", ", transmit_variable, "=",
                sizes.transmit, " and ", receive_variable, "=", sizes.receive, " need ",
                sizes.completion_entries(), " completion entries, but the max_cqe of ", device,
                " is ", limits.max_cqe,
                given.empty() ? ".\nSet those variables lower."
                              : concat(".\nUnset or lower ", join(given, " and "), "."));
}

std::uint64_t pool_bytes(const QueueSizes& sizes, int peers) {
  constexpr std::uint64_t chunk = 1024;  // Pools grow by this many buffers.
  constexpr std::uint64_t header = 512;
  const std::uint64_t buffer = or_else(number_in("FI_OFI_RXM_BUFFER_SIZE"), 16384) + header;
  const std::uint64_t receives = sizes.receive * (sizes.shared_receive ? 1 : connections(peers));
  const std::uint64_t transmits = or_else(number_in("FI_OFI_RXM_TX_SIZE"), 2048);
  return (round_up(receives, chunk) + round_up(transmits, chunk)) * buffer;
}

std::optional<std::uint64_t> pinning_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
    return std::nullopt;
  // The capability counts only outside user namespaces, where every user id maps to itself.
  const std::string users = first_line("/proc/self/uid_map");
  const bool privileged =
      (leading_number(process_status("CapEff"), 16).value_or(0) >> CAP_IPC_LOCK & 1) != 0 &&
      (users.empty() || users.ends_with("4294967295"));
  if (privileged) return std::nullopt;
  return limit.rlim_cur;
}

std::string explain_pinning(std::string_view provider, std::uint64_t limit, std::uint64_t own_bytes,
                            std::uint64_t pool_bytes) {
  const ComparedSizes text{limit, own_bytes + pool_bytes};
  return concat(
      "RLIMIT_MEMLOCK is ", text(limit), ", but ", provider.substr(0, provider.find(';')),
      " must pin ", text(own_bytes + pool_bytes), " (", text(own_bytes),
      " of symmetric memory and buffers, and ", text(pool_bytes),
      " of libfabric's).\nRaise it with `ulimit -l unlimited` (memlock in limits.conf; "
      "LimitMEMLOCK for slurmd or sshd)",
      limit > pool_bytes ? concat(", or lower ", as_spelt("SHMEM_SYMMETRIC_SIZE"), ".") : ".");
}

}  // namespace twill::fabric
