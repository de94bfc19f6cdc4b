// The steps that pass packets and messages.
#include <algorithm>
#include <bit>
#include <functional>

#include "coll/schedule.h"

namespace twill::coll {
namespace {

constexpr const char* advice_on_calls =
    "\nAll PEs of a team must make the same calls in the same order, with the same arguments.";

[[noreturn, gnu::noinline]] void refuse_mismatch(const Signature& mine, const Signature& theirs,
                                                 int pe, const char* tense = "is") {
  const std::string other = theirs.describe();
  comm::fail("PEs made different collective calls: this one ", tense, " in ", mine.describe(),
             ", and PE ", pe, ' ', tense, " in ",
             other == mine.describe() ? "one with another type or other arguments" : other, '.',
             advice_on_calls);
}

[[noreturn]] void refuse_message(int pe) {
  comm::fail("refused a malformed message of a collective from PE ", pe);
}

// A Signature, packed so that 64 bytes of data fit beside it in a ring's slot.
struct Tag {
  Signature signature() const { return {static_cast<Routine>(routine), variant, length, detail}; }

  std::uint8_t routine;
  std::uint8_t relays;  // That its sender had completed.
  std::uint16_t variant;
  std::uint32_t size;  // Of all pieces together.
  std::uint64_t length;
  std::uint64_t detail;
};

enum class Side : bool { lower, higher };

// Adds data that comes from lower or from higher ranks than what `result` holds.
void absorb(Packet& result, std::span<const std::byte> data, Side side, const Fold& fold) {
  if (data.empty()) return;
  std::byte* const held = result.data.data();
  if (fold.apply != nullptr && result.size != 0) {
    if (data.size() != result.size) comm::fail("PEs gave a collective different lengths");
    if (side == Side::lower) return fold.apply(held, data.data(), held, result.size);
    return fold.apply(held, held, data.data(), result.size);
  }
  if (data.size() > Packet::capacity - result.size)
    comm::fail("PEs gave a collective different lengths");
  if (side == Side::lower) std::memmove(held + data.size(), held, result.size);
  shm::copy(side == Side::lower ? held : held + result.size, data.data(), data.size());
  result.size += static_cast<std::uint32_t>(data.size());
}

}  // namespace

void Schedule::post(std::span<const std::byte> data) const {
  Packet& packet = group_.slots_->mine()[group_.epoch_ % 2];
  // The header goes last, and all at once: readers take its cache line away as they spin.
  const std::size_t head = std::min<std::size_t>(data.size(), 64 - Packet::header_size);
  if (data.size() > head) shm::copy(&packet.data[head], &data[head], data.size() - head);
  if (head != 0) shm::copy(packet.data.data(), data.data(), head);
  packet.size = static_cast<std::uint32_t>(data.size());
  packet.signature = signature_;
  std::atomic_ref(packet.epoch).store(group_.epoch_, std::memory_order_release);
}

void Schedule::absorb_packet(std::size_t local, const Fold& fold) {
  const int pe = group_.layout_.locals[local];
  if (group_.slots_->find(local) == nullptr) [[unlikely]]
    until(pe, [=, this] { return group_.slots_->find(local) != nullptr; });
  then([=, this] {
    Packet& packet = (*group_.slots_->find(local))[group_.epoch_ % 2];
    until(pe, [posted = std::atomic_ref(packet.epoch), epoch = group_.epoch_] {
      return posted.load(std::memory_order_acquire) == epoch;
    });
    then([=, this, &packet] {
      if (packet.signature != signature_) [[unlikely]]
        refuse_mismatch(signature_, packet.signature, pe);
      absorb(result_, packet.bytes(), Side::higher, fold);
    });
  });
}

[[gnu::flatten]] void Schedule::exchange(Scope scope, std::span<const std::byte> mine,
                                         const Fold& fold, std::optional<std::size_t> root_node) {
  if (is_behind()) [[unlikely]]
    return then([=, this] { exchange(scope, mine, fold, root_node); });
  const Layout& here = layout();
  const bool is_flat = group_.flat_;
  ++group_.epoch_;
  if (group_.slots_ && (is_flat || !here.leads())) post(mine);
  if (scope == Scope::all) ++group_.rounds_;
  if (!is_flat && agenda_ == nullptr) router().count_wait();

  result_.size = 0;
  const bool is_relayed = root_node && here.spans_nodes();
  if (!is_flat && !here.leads()) {
    if (is_relayed) end_relay();
    return absorb_packet(0, {});
  }
  repeat(0, here.locals.size(), [=, this, own = here.local_index](std::size_t local) {
    local == own ? absorb(result_, mine, Side::higher, fold) : absorb_packet(local, fold);
  });
  if (is_flat) return;
  if (is_relayed) {
    relay_packet(*root_node);
  } else if (scope == Scope::all && here.spans_nodes()) {
    exchange_among_leaders(fold);
  }
  if (group_.slots_) then([this] { post(result_.bytes()); });
}

void Schedule::sync(Scope scope) {
  exchange(scope, {}, {});
  then([this] { router().acquire(); });
}

[[gnu::flatten]] void Group::sync(const Signature& signature) { Schedule(*this, signature).sync(); }

bool Schedule::any_member(Scope scope, bool mine) {
  const std::byte vote{mine};
  exchange(scope, std::span(&vote, 1), fold_for(ReduceOp::bit_or, Scalar::uint8));
  return result_.data.front() != std::byte{0};
}

template <typename Take>
void Schedule::receive_packet(int pe, const Take& take) {
  until_polled(pe, [=, this] {
    const std::optional<std::size_t> size = take_message(pe, std::nullopt, 0);
    if (!size) return false;
    if (*size != group_.message_.payload.size()) refuse_message(pe);
    take(group_.message_.payload);
    return true;
  });
}

[[gnu::noinline]] void Schedule::exchange_among_leaders(const Fold& fold) {
  const auto give = [&](int pe, Slice /*nodes*/) {
    then([=, this] { send(pe, result_.bytes()); });
  };
  const auto take = [&, node = layout().node_index](int pe, Slice nodes) {
    receive_packet(pe, [=, this](std::span<const std::byte> data) {
      if (nodes.contains(node)) result_.size = 0;
      absorb(result_, data, nodes.end <= node ? Side::lower : Side::higher, fold);
    });
  };
  Hypercube(layout()).walk(give, take);
  then([this] { group_.relay_allowance_ = most_relayed; });
}

[[gnu::noinline]] void Schedule::relay_packet(std::size_t root_node) {
  const auto give = [this](int pe) { then([=, this] { send(pe, result_.bytes()); }); };
  const auto take = [this](int pe) {
    receive_packet(
        pe, [this](std::span<const std::byte> data) { absorb(result_, data, Side::higher, {}); });
  };
  relay(root_node, std::min(signature_.length, Packet::capacity), give, take);
}

// A leader sends only the data, and leaves notices for its other partners. One that waits for data
// in vain gets a notice instead, and data that nobody wanted is found at the next meeting. Returns
// whether this relay is a meeting, which also keeps a root from running ahead without limit.
bool Schedule::begin_relay(std::size_t size) const {
  const std::size_t cost = std::max(size, most_relayed / most_relays);
  const bool meets = cost > group_.relay_allowance_;
  group_.relay_allowance_ = meets ? most_relayed : group_.relay_allowance_ - cost;
  return meets;
}

void Schedule::end_relay() const {
  static_assert(std::has_single_bit(2 * most_relays) && 2 * most_relays <= INT8_MAX);
  group_.relayed_.resize(2 * most_relays);
  group_.relayed_[group_.relays_++ % (2 * most_relays)] = signature_;
}

void Schedule::post_message(int pe, std::span<const std::byte> data, bool is_notice) {
  then([=, this] {
    const Tag tag{static_cast<std::uint8_t>(signature_.routine),
                  group_.relays_,
                  static_cast<std::uint16_t>(signature_.variant),
                  static_cast<std::uint32_t>(data.size()),
                  signature_.length,
                  signature_.detail};
    const net::OutgoingCollective message{group_.key(), std::bit_cast<net::CollectiveTag>(tag),
                                          data, is_notice};
    agenda_ == nullptr ? comm::remote::send_collective(*router().workers(), pe, message)
                       : until_finished(net::CollectiveSend{pe, message});
  });
}

[[gnu::flatten]] std::optional<std::size_t> Schedule::take_message(int pe,
                                                                   std::optional<std::size_t> size,
                                                                   std::size_t done) const {
  net::CollectiveMessage& message = group_.message_;
  const std::vector<Signature>& relayed = group_.relayed_;
  while (comm::remote::take_collective(*router().workers(), pe, group_.key(), message)) {
    const auto tag = std::bit_cast<Tag>(message.tag);
    const auto age = static_cast<std::int8_t>(group_.relays_ - tag.relays);
    if (age > 0 && message.is_notice) continue;
    if (age > 0 && !relayed.empty())
      refuse_mismatch(relayed[tag.relays % relayed.size()], tag.signature(), pe, "was");
    if (age != 0 || message.is_notice || tag.signature() != signature_)
      refuse_mismatch(signature_, tag.signature(), pe);
    if (tag.size != size.value_or(tag.size) || done + message.payload.size() > tag.size)
      refuse_message(pe);
    return tag.size;
  }
  return std::nullopt;
}

void Schedule::receive(int pe, std::span<std::byte> data) {
  receive(pe, data.size(), [data](std::size_t offset, std::span<const std::byte> piece) {
    shm::copy(&data[offset], piece.data(), piece.size());
  });
}

void Schedule::tell(int pe, std::uint64_t word) {
  then([=, this] {
    word_ = word;
    send(pe, std::as_bytes(std::span(&word_, 1)));
  });
}

void Schedule::hear(int pe) {
  receive(pe, std::as_writable_bytes(std::span(&word_, 1)));
  then([this] { router().acquire(); });
}

void refuse_unreceived_broadcasts(comm::Workers& workers) {
  for (const auto& [pe, bytes] :
       comm::with_lock(workers.shared(), std::mem_fn(&net::Worker::unclaimed_collectives))) {
    const auto tag = std::bit_cast<Tag>(bytes);
    if (tag.signature().routine != Routine::broadcast) continue;
    comm::fail("PEs made different collective calls: PE ", pe, " was in ",
               tag.signature().describe(), ", and this one was not.", advice_on_calls);
  }
}

}  // namespace twill::coll
