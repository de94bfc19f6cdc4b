#include "coll/group.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/hash.h"
#include "comm/call.h"

namespace twill::coll {
namespace {

[[noreturn]] void refuse_mismatch(const Signature& mine, const Signature& theirs, int pe) {
  const std::string other = theirs.describe();
  comm::fail(
      "PEs made different collective calls: this one is in ", mine.describe(), ", and PE ", pe,
      " is in ", other == mine.describe() ? "one with another type or other arguments" : other,
      ".\nAll PEs of a team must make the same calls in the same order, with the same arguments.");
}

[[noreturn]] void refuse_letter(int pe) {
  comm::fail("refused a malformed message of a collective from PE ", pe);
}

struct Heading {
  std::array<std::byte, sizeof(Signature)> signature;
  std::uint32_t size;  // Of all pieces together.
};

enum class Side : bool { lower, higher };

// Adds data that comes from lower or from higher ranks than what `result` holds.
void absorb(Note& result, std::span<const std::byte> data, Side side, const Fold& fold) {
  if (data.empty()) return;
  std::byte* const held = result.data.data();
  if (fold.apply != nullptr && result.size != 0) {
    if (data.size() != result.size) comm::fail("PEs gave a collective different lengths");
    if (side == Side::lower) return fold.apply(held, data.data(), held, result.size);
    return fold.apply(held, held, data.data(), result.size);
  }
  if (data.size() > Note::capacity - result.size)
    comm::fail("PEs gave a collective different lengths");
  if (side == Side::lower) std::memmove(held + data.size(), held, result.size);
  shm::copy(side == Side::lower ? held : held + result.size, data.data(), data.size());
  result.size += static_cast<std::uint32_t>(data.size());
}

}  // namespace

Group::Group(const Site& site, comm::PeSet members, std::uint64_t key)
    : site_(site), key_(key), rank_(members.rank_of(site.router.my_pe())) {
  context_.pes = std::move(members);
}

Group::~Group() {
  if (places_.empty()) return;
  const Slots::Place mine = places_[layout_.local_index];
  std::erase_if(places_, [&](Slots::Place place) {
    return place.slot == nullptr || place.slot == mine.slot;
  });
  site_.slots.retire(key_, mine, std::move(places_));
}

void Group::lay_out() {
  const int my_node = site_.node_of[static_cast<std::size_t>(router().my_pe())];
  std::map<int, int> leader_by_node;
  for (int rank = 0; rank < members().size(); ++rank) {
    const int pe = members()[rank];
    const int node = site_.node_of[static_cast<std::size_t>(pe)];
    leader_by_node.try_emplace(node, pe);
    if (rank == rank_) layout_.local_index = layout_.locals.size();
    if (node == my_node) layout_.locals.push_back(pe);
  }
  for (const auto& [node, leader] : leader_by_node) layout_.leaders.push_back(leader);
  layout_.node_index = node_index_of(router().my_pe());
  flat_ = !layout_.spans_nodes() && layout_.locals.size() <= most_flat_members;
  if (layout_.locals.size() == 1) return;
  places_.resize(layout_.locals.size());
  places_[layout_.local_index] = site_.slots.take(key_);
}

std::size_t Group::node_index_of(int pe) const {
  const auto by_node = [&](int a, int b) {
    return site_.node_of[static_cast<std::size_t>(a)] < site_.node_of[static_cast<std::size_t>(b)];
  };
  const auto& leaders = layout_.leaders;
  return static_cast<std::size_t>(std::lower_bound(leaders.begin(), leaders.end(), pe, by_node) -
                                  leaders.begin());
}

comm::Wait Group::wait_for(int pe) const {
  return {comm::Wait::Kind::collective, concat("in the team of ", members().describe()), pe,
          &members(), mix(key_, rounds_) | 1};
}

void Group::post(const Signature& signature, std::span<const std::byte> data) {
  Note& note = (*places_[layout_.local_index].slot)[epoch_ % 2];
  // The header goes last, and all at once: readers take its cache line away as they spin.
  const std::size_t head = std::min<std::size_t>(data.size(), 64 - Note::header_size);
  if (data.size() > head) std::memcpy(&note.data[head], &data[head], data.size() - head);
  if (head != 0) shm::copy(note.data.data(), data.data(), head);
  note.size = static_cast<std::uint32_t>(data.size());
  note.signature = signature;
  std::atomic_ref(note.epoch).store(epoch_, std::memory_order_release);
}

const Note& Group::await_note(std::size_t local, const Signature& signature) {
  const int pe = layout_.locals[local];
  const auto describe = [&] { return wait_for(pe); };
  Slots::Place& place = places_[local];
  if (place.slot == nullptr) [[unlikely]] {
    router().await(
        [&] { return (place = site_.slots.find(pe, key_).value_or(place)).slot != nullptr; },
        describe);
  }
  Note& note = (*place.slot)[epoch_ % 2];
  const std::atomic_ref posted(note.epoch);
  router().await(
      [posted, epoch = epoch_] { return posted.load(std::memory_order_acquire) == epoch; },
      describe);
  if (note.signature != signature) [[unlikely]]
    refuse_mismatch(signature, note.signature, pe);
  return note;
}

void Group::exchange(Scope scope, const Signature& signature, std::span<const std::byte> mine,
                     const Fold& fold, Note& result) {
  const Layout& here = layout();
  const bool gathers = flat_ || here.leads();
  ++epoch_;
  if (!places_.empty() && (flat_ || !here.leads())) post(signature, mine);
  if (scope == Scope::all) ++rounds_;

  result.size = 0;
  result.signature = signature;
  if (!gathers) return absorb(result, await_note(0, signature).bytes(), Side::higher, {});
  for (std::size_t local = 0; local < here.locals.size(); ++local) {
    absorb(result, local == here.local_index ? mine : await_note(local, signature).bytes(),
           Side::higher, fold);
  }
  if (flat_) return;
  if (scope == Scope::all && here.spans_nodes()) exchange_among_leaders(fold, result);
  if (!places_.empty()) post(signature, result.bytes());
}

void Group::sync(const Signature& signature, Scope scope) {
  Note nothing;
  exchange(scope, signature, {}, {}, nothing);
  router().acquire();
}

bool Group::any_member(bool mine, const Signature& signature) {
  const std::byte vote{mine};
  Note any;
  exchange(Scope::all, signature, std::span(&vote, 1), fold_for(ReduceOp::bit_or, Scalar::uint8),
           any);
  return any.data.front() != std::byte{0};
}

void Group::exchange_among_leaders(const Fold& fold, Note& result) {
  const auto give = [&](int pe, Slice /*nodes*/) { send(pe, result.signature, result.bytes()); };
  const auto take = [&](int pe, Slice nodes) {
    if (await_letter(pe, result.signature) != letter_.body.size()) refuse_letter(pe);
    if (nodes.contains(layout_.node_index)) result.size = 0;
    absorb(result, letter_.body, nodes.end <= layout_.node_index ? Side::lower : Side::higher,
           fold);
  };
  Hypercube(layout_).walk(give, take);
}

void Group::send(int pe, const Signature& signature, std::span<const std::byte> data) {
  const Heading heading{std::bit_cast<decltype(Heading::signature)>(signature),
                        static_cast<std::uint32_t>(data.size())};
  router().engine()->send_mail(pe, {key_, std::bit_cast<comm::Heading>(heading), data});
}

std::size_t Group::await_letter(int pe, const Signature& signature) {
  comm::Engine& engine = *router().engine();
  for (comm::Waiter waiter; !engine.take_mail(pe, key_, letter_);)
    waiter.pause_after_poll([&] { return wait_for(pe); });
  const auto heading = std::bit_cast<Heading>(letter_.heading);
  const auto theirs = std::bit_cast<Signature>(heading.signature);
  if (theirs != signature) refuse_mismatch(signature, theirs, pe);
  return heading.size;
}

std::span<const std::byte> Group::await_piece(int pe, const Signature& signature, std::size_t size,
                                              std::size_t done) {
  if (await_letter(pe, signature) != size || letter_.body.size() > size - done) refuse_letter(pe);
  return letter_.body;
}

void Group::receive(int pe, const Signature& signature, std::span<std::byte> data) {
  receive(pe, signature, data.size(), [&](std::size_t offset, std::span<const std::byte> piece) {
    std::memcpy(&data[offset], piece.data(), piece.size());
  });
}

void Group::tell(int pe, const Signature& signature, std::uint64_t word) {
  send(pe, signature, std::as_bytes(std::span(&word, 1)));
}

std::uint64_t Group::hear(int pe, const Signature& signature) {
  std::uint64_t word = 0;
  receive(pe, signature, std::as_writable_bytes(std::span(&word, 1)));
  router().acquire();
  return word;
}

}  // namespace twill::coll
