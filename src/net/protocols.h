// The ways of moving data, and the table that chooses among them. Only this reads a provider's
// capabilities: all other code asks the table.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "fabric/capabilities.h"
#include "memory/segment.h"

namespace twill::net {

// protocols.cc says what each needs and guarantees.
enum class Protocol : std::uint8_t {
  none,
  batch,
  long_batch,
  message_put,
  injected_write,
  rdma_write,
  framed_write,
  announced_write,
  striped_write,
  held_put,
  strided_entry,
  signalled_message,
  message_get,
  copied_read,
  rdma_read,
  striped_read,
  message_atomic,
  direct_atomic,
  provider_atomic,
  counted_fence,
  write_ordering_fence,
  flagged_fence,
  awaited_fence,
  flush_read,
  predicted_delivery,
  delivery_complete,
  read_after_completion,
  acknowledgement,
  ring_message,
  awaited_ring_message,
  overflow_write,
  injected_message,
  sent_message,
  pushed_data,
  fetched_data,
  in_place,
  copied_buffer,
  registered_buffer,
  plain_close,
  quiesced_close,
};

// What a protocol is chosen for. A lone operation is one that is not in a stream.
enum class Use : std::uint8_t {
  put,
  device_put,
  streamed_put,
  put_before_flag,
  strided_put,
  signalled_put,
  get,
  streamed_get,
  blocking_atomic,
  other_atomic,
  fence,
  quiet,
  message,
  collective,
  swap,
  local_buffer,
  close,
};
inline constexpr std::size_t use_count = static_cast<std::size_t>(Use::close) + 1;

// An adapter cuts a write into packets from its start, which must therefore be a word's.
inline constexpr std::size_t shortest_packet = 256;
// Below this, copying costs less than a registration, or than a round trip.
inline constexpr std::size_t least_bulk = 64 << 10;
// A shorter stripe would save less time than its proof of delivery takes.
inline constexpr std::size_t least_stripe = 128 << 10;

std::string_view name_of(Protocol protocol);
std::string_view name_of(Use use);

class ProtocolTable {
 public:
  struct Job {
    bool batch = true;
    int pes = 2;
    std::size_t buffers = 0;  // In a worker's pool.
    std::size_t rails = 1;
  };
  struct Row {
    std::size_t longest = SIZE_MAX;
    Protocol protocol = Protocol::none;
  };

  ProtocolTable(const fabric::Capabilities& provider, const Job& job);

  Protocol choose(Use use, std::size_t size = 0) const {
    const Row* row = rows(use).data();
    while (size > row->longest) [[unlikely]]++ row;
    return row->protocol;
  }
  // By rising size. The last has no limit, and so have any that are left over.
  std::span<const Row> rows(Use use) const { return rows_[static_cast<std::size_t>(use)]; }
  bool has(Use use, Protocol protocol) const;

  // --- What follows from the protocols that were chosen.
  // Whether no write, read or message overtakes a write.
  bool keeps_order() const { return choose(Use::fence) == Protocol::counted_fence; }
  // Whether a write that follows a fence may be posted at once.
  bool orders_writes() const { return choose(Use::fence) != Protocol::awaited_fence; }
  // Whether the provider runs all atomics on the segment, so that no CPU may.
  bool provider_runs_atomics(SegmentId segment = SegmentId::heap) const {
    return choose(Use::other_atomic) == Protocol::provider_atomic && segment < SegmentId::status;
  }
  // Whether a wait must mind the write markers.
  bool may_tear() const { return may_tear_; }
  // Whether a write's completion says less than that it has landed.
  bool completes_early() const { return completes_early_; }
  // Whether writes and reads are served only while their target polls.
  bool needs_target() const { return needs_target_; }
  // Whether a lone message asks for an acknowledgement even if no quiet is expected.
  bool acknowledges_all() const { return acknowledges_all_; }
  std::size_t buffer_size() const { return buffer_size_; }
  std::size_t longest_piece() const { return longest_piece_; }
  // A longer pause between operations ends a stream.
  std::chrono::microseconds longest_gap() const { return longest_gap_; }
  // Never on_sockets_if_few.
  fabric::Sleep sleep() const { return sleep_; }

  // For people: a line for each row, and then what each protocol in them needs and guarantees.
  std::string describe_rows() const;
  std::string describe_protocols() const;

 private:
  std::array<std::array<Row, 4>, use_count> rows_;
  bool may_tear_;
  bool completes_early_;
  bool needs_target_;
  bool acknowledges_all_;
  std::size_t buffer_size_;
  std::size_t longest_piece_;
  std::chrono::microseconds longest_gap_;
  fabric::Sleep sleep_;
};

}  // namespace twill::net
