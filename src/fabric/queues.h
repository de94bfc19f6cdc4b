// The sizes of RxM's queues, and the memory that it pins for them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace twill::fabric {

struct DeviceLimits {
  std::uint64_t max_cqe = 0;
  std::uint64_t max_qp_wr = 0;
};

// Zero stands for a size that is still open.
struct QueueSizes {
  std::uint64_t universe = 0;
  std::uint64_t transmit = 0;
  std::uint64_t receive = 0;
  bool shared_receive = false;  // One receive queue serves all peers.

  // RxM makes its completion queue this long, whatever size it is asked for.
  std::uint64_t completion_entries() const {
    return transmit * universe + receive * (shared_receive ? 1 : universe);
  }
};

// From libfabric's variables, whether the user set them or use_queue_sizes did.
QueueSizes queue_sizes_in_environment();
void use_queue_sizes(const QueueSizes& sizes);

// Both fill in what `given` leaves open.
QueueSizes size_verbs_queues(QueueSizes given, int peers, DeviceLimits limits);
QueueSizes size_software_queues(QueueSizes given, int peers);

// Peers' private workers connect too, and a completion queue that overflows is lost. This widens
// the universe for some of those `guests`, as far as the device allows.
QueueSizes with_room_for_guests(QueueSizes sizes, std::uint64_t guests, DeviceLimits limits);

// How many private workers each peer may have. Only a small universe, as the user may set, limits
// it.
unsigned guests_that_fit(const QueueSizes& sizes, int peers);

// Whether RxM over TCP reads a message straight into the buffer that was posted for it.
bool rxm_receives_in_place();
// It then needs no long buffers of its own, of which it touches 1,024 for each direction.
void shrink_rxm_buffers(bool all_hosts_do);

// Cause and remedy, if the sizes are more than the device allows.
std::optional<std::string> queue_problem(const QueueSizes& sizes, const std::string& device,
                                         DeviceLimits limits);

// What RxM pins over verbs once all peers are connected and busy.
std::uint64_t pool_bytes(const QueueSizes& sizes, int peers);

// RLIMIT_MEMLOCK, or nothing if this process may pin any amount.
std::optional<std::uint64_t> pinning_limit();

// Cause and remedy, with both numbers.
std::string explain_pinning(std::string_view provider, std::uint64_t limit, std::uint64_t own_bytes,
                            std::uint64_t pool_bytes);

}  // namespace twill::fabric
