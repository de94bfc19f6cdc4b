// What a provider promises and demands, from its fi_info and the table of quirks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "fabric/needs.h"

namespace twill::fabric {

// How the bytes of a write reach the target's memory.
enum class Landing : std::uint8_t {
  whole_words,  // An adapter stores each aligned word at once.
  stream,       // In order, cut anywhere, and only while the target calls the provider.
  any_order,
};

// How a thread can sleep until the provider has work.
enum class Sleep : std::uint8_t {
  on_descriptor,
  briefly_on_descriptor,
  on_sockets_if_few,  // Otherwise on the descriptor.
  on_sockets,
  in_naps,  // Nothing tells of work.
};

// What shows that a write's bytes are in the target's memory.
enum class Proof : std::uint8_t {
  nothing,
  later_read,  // One that is posted once the write has completed.
  completion,  // With Confirm::delivery.
};

// Finding the sockets to sleep on takes time for each, so a larger job needs a descriptor.
inline constexpr int most_pes_on_sockets = 16;

inline constexpr std::size_t long_message_size = 65 << 10;  // Four puts of 16 KiB, with headers.

struct Capabilities {
  // A stream takes this many pieces in one write.
  static constexpr std::size_t stream_pieces = 3;

  Landing landing = Landing::any_order;
  bool is_byte_stream = false;  // Unlike the landing, this is the same on all PEs.
  bool ordered = false;         // No write, read or message overtakes a write.
  bool orders_writes = false;   // No write overtakes a write.
  Proof proof = Proof::nothing;
  bool reads = true;
  bool atomics = false;     // Only if the job has asked for them,
  bool fence_flag = false;  // and FI_FENCE only then.
  bool needs_target =
      true;  // Writes and reads are served only while the target calls the provider.
  bool sends_credits = false;  // The provider sends messages of its own, as it receives.
  bool closes_by_handshake = false;
  bool long_messages = false;    // One of long_message_size goes in one piece.
  bool receives_slowly = false;  // A long message costs more than a write.
  Sleep sleep = Sleep::on_descriptor;
  std::size_t inject_size = 0;
  std::size_t max_transfer = 0;
  std::size_t queue_size = 0;  // Of the completion queue.

  bool local_registration = false;  // Local buffers need descriptors.
  bool virtual_addresses = false;   // A region is reached by its address, not from 0.
  bool endpoint_regions = false;    // A region belongs to one endpoint.
  bool raw_keys = false;
  std::size_t key_size = 0;
  bool isolates_jobs = false;  // Keys need not be secret.
};

// It corrects `info` where a quirk says so. `version` is libfabric's, as in 117. Throws Error if
// the provider cannot serve.
Capabilities read_capabilities(fi_info& info, unsigned version, const Needs& asked);

// What is left without these promises.
Capabilities without(Promises distrusted, Capabilities can);

}  // namespace twill::fabric
