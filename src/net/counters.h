// What a worker counts. SHMEM_DEBUG prints the counts at the end. shmemx_counter publishes their
// names and order, so a new one goes last.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/text.h"

// clang-format off
#define TWILL_COUNTERS(row)                                                          \
  row(posts)                 /* Operations given to the provider. */                 \
  row(peers)                 /* Workers that this one has talked to. */              \
  row(messages_received)     /* Active messages. */                                  \
  row(ring_messages)         /* Active messages sent through a ring. */              \
  row(batches)               /* Batches sent, pings included. */                     \
  row(small_operations)      /* Operations that were small enough for a batch. */    \
  row(writes)                /* Direct writes, and batches that fetch nothing. */    \
  row(reads)                 /* Direct reads, and batches that fetch. */             \
  row(applied_batches)       /* Batches from peers, without their pings. */          \
  row(answers)               /* Replies with data that a peer fetched. */            \
  row(copied_bytes)          /* Bytes of direct transfers that the pool carried. */  \
  row(registered_bytes)      /* Bytes that were registered for one transfer. */      \
  row(refused_registrations) /* Transfers that fell back to the pool. */             \
  row(most_held_bytes)       /* The most bytes of messages that have waited here. */ \
  row(stray_messages)        /* Messages from outside the job, which are ignored. */ \
  row(lock_waits)            /* Times that a thread found the worker's lock taken. */ \
  row(stripes)               /* Parts of large transfers, one for each rail. */
// clang-format on

namespace twill::net {

#define TWILL_COUNTER_NAME(name) name,
enum class Counter : std::uint8_t { TWILL_COUNTERS(TWILL_COUNTER_NAME) };
#undef TWILL_COUNTER_NAME

class Counters {
 public:
  std::uint64_t& operator[](Counter counter) { return counts_[static_cast<std::size_t>(counter)]; }
  std::uint64_t operator[](Counter counter) const {
    return counts_[static_cast<std::size_t>(counter)];
  }

#define TWILL_COUNTER_TEXT(name) #name,
  static constexpr std::array names{TWILL_COUNTERS(TWILL_COUNTER_TEXT)};
#undef TWILL_COUNTER_TEXT

  // "posts 12, peers 1, ...".
  std::string describe() const {
    std::string text;
    for (std::size_t i = 0; i < names.size(); ++i)
      text += concat(i == 0 ? "" : ", ", names[i], ' ', counts_[i]);
    return text;
  }

 private:
  std::array<std::uint64_t, names.size()> counts_{};
};

}  // namespace twill::net
