#include "net/direct_posts.h"

namespace twill::net {
namespace {

using Kind = Access::Kind;
using Step = Access::Step;

constexpr std::uint64_t posts_between_polls = 32;

}  // namespace

// Only within one rail can the provider keep a write or its own atomic behind the fence.
bool DirectPosts::must_wait_at_fence(const Access& access) const {
  const Peer& peer = *access.way.peer;
  if (!would_pass_fence(peer)) return false;
  return access.kind == Kind::get || !parts_.protocols.orders_writes() ||
         peer.ordering.has_fenced_stripes() || (access.step == Step::post && access.is_striped());
}

fabric::Fence DirectPosts::fence_for(const Peer& peer) const {
  return parts_.protocols.choose(Use::fence) == Protocol::flagged_fence && would_pass_fence(peer)
             ? fabric::Fence::flagged
             : fabric::Fence::none;
}

bool DirectPosts::meet_rails(Access& access) {
  Peer& peer = *access.way.peer;
  if (!parts_.rails.try_meet(peer)) return false;
  if (parts_.protocols.keeps_order() && peer.ordering.must_prove_before_stripes()) {
    if (!parts_.aggregator.ping(peer)) return false;
    peer.ordering.note_proof_for_stripes();
  }
  if (access.kind == Kind::get) access.await_batches();
  access.step = access.kind == Kind::get ? Step::post : Step::clear_way;
  return true;
}

bool DirectPosts::post(Access& access) {
  Peer& peer = *access.way.peer;
  Transfers transfers = parts_.transfers;
  if (must_wait_at_fence(access)) return false;
  if (parts_.endpoint.operations_posted() % posts_between_polls == 0) parts_.poller.poll();
  if (access.protocol == Protocol::injected_write) {
    if (!transfers.inject_write(peer, access.remote, access.local)) return false;
  } else if (access.protocol == Protocol::copied_read) {
    if (!transfers.post_copied_read(peer, access.local, access.remote)) return false;
    access.buffer_free = peer.ordering.all_transfers();
  } else if (!(access.is_striped() ? post_stripes(access) : post_transfer(access))) {
    return false;
  }
  parts_.aggregator.note_post();
  if (access.is_announced(parts_.protocols)) parts_.markers.withdraw_when_done(peer);
  access.step = access.step_after_data();
  if (access.flag && !access.is_for_provider(parts_.protocols) &&
      (!parts_.protocols.keeps_order() || access.is_striped())) {
    access.awaited = {&peer, peer.ordering.all_transfers()};
  } else if (!access.flag && access.mode == Mode::blocking) {
    access.awaited = {&peer, access.buffer_free};
  }
  return true;
}

bool DirectPosts::post_transfer(Access& access) {
  Peer& peer = *access.way.peer;
  Transfers transfers = parts_.transfers;
  if (!access.transfer) {
    access.transfer =
        access.kind == Kind::get
            ? transfers.begin_read(access.local, access.remote)
            : transfers.begin_write(peer, access.remote, access.local,
                                    {.wants_buffer_back = access.mode == Mode::blocking,
                                     .framed = access.protocol == Protocol::framed_write});
  }
  access.transfer->set_fence(fence_for(peer));
  if (!transfers.post(peer, *access.transfer)) return false;
  access.buffer_free = access.transfer->ticket();
  return true;
}

// The rails are equally fast, so they take equal parts.
bool DirectPosts::post_stripes(Access& access) {
  Peer& peer = *access.way.peer;
  if (access.stripes.empty()) {
    std::vector<Transfers> rails = parts_.rails.ready_for(peer);
    rails.push_back(parts_.transfers);
    const std::size_t size = access.local.size();
    for (std::size_t done = 0, left = std::min(rails.size(), size / least_stripe); left != 0;
         --left) {
      Transfers& rail = rails[rails.size() - left];
      const Location there = access.remote + done;
      const auto part =
          access.local.subspan(done, piece_size(there, size - done, (size - done) / left));
      access.stripes.push_back(
          {rail, access.kind == Kind::get
                     ? rail.begin_read(part, there, true)
                     : rail.begin_write(peer, there, part, {false, false, true})});
      done += part.size();
    }
    parts_.counters[Counter::stripes] += access.stripes.size();
  }
  bool is_posted = true;
  for (auto& [rail, transfer] : access.stripes) is_posted = rail.post(peer, transfer) && is_posted;
  access.buffer_free = peer.ordering.all_transfers();
  return is_posted;
}

bool DirectPosts::post_atomic(Access& access) {
  Peer& peer = *access.way.peer;
  // One on this PE may complete at once, and psm3 then spares itself a look at the network.
  if (access.pe == parts_.network.settings().my_pe ||
      parts_.endpoint.operations_posted() % posts_between_polls == 0)
    parts_.poller.poll();
  if (must_wait_at_fence(access) ||
      !Transfers(parts_.transfers)
           .post_atomic(peer, access.flag.value_or(access.remote), access.atomic,
                        access.flag ? std::span<std::byte>() : access.local, fence_for(peer)))
    return false;
  if (access.mode == Mode::blocking)
    access.awaited = {&peer, access.flag ? access.buffer_free : peer.ordering.all_transfers()};
  access.step = Step::done;
  return true;
}

}  // namespace twill::net
