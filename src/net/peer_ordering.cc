#include "net/peer_ordering.h"

namespace twill::net {

void PeerOrdering::note_lone_put(WriteMarker range) {
  assert(opened_ != sent_);
  lone_puts_ = {lone_puts_.end == 0 ? range.start : std::min(lone_puts_.start, range.start),
                std::max(lone_puts_.end, range.end)};
}

Ack PeerOrdering::send_batch(std::size_t size, Ack ack) {
  assert(opened_ != sent_);
  // A ping may come on top of a full window, and has no entries.
  sizes_[sent_ % window] = static_cast<std::uint32_t>(sizes_[sent_ % window] + size);
  unapplied_bytes_ += size;
  if (++sent_ - std::max(asked_, applied_) > window / 2 ||
      (unapplied_bytes_ >= allowance_ / 2 && !awaits_ack()))
    ack = Ack::wanted;
  if (ack == Ack::wanted) asked_ = sent_;
  // Writes go unproven only on an ordered fabric. The batch follows them, so it proves them too.
  has_unproven_writes_ = false;
  return ack;
}

bool PeerOrdering::acknowledge(std::uint16_t applied) {
  const auto newly = static_cast<std::uint16_t>(applied - applied_);
  if (newly > sent_ - applied_) return false;
  for (const std::uint64_t last = applied_ + newly; applied_ != last; ++applied_)
    unapplied_bytes_ -= std::exchange(sizes_[applied_ % window], 0);
  if (!has_batches()) {
    has_batched_put_ = false;
    lone_puts_ = {};
  }
  return true;
}

}  // namespace twill::net
