// Messages between PEs: batches, their answers, and the mail of collectives. Each peer gets them in
// order, and has a window of unanswered batches. Nothing here waits; the engine's lock guards it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "comm/message_ring.h"
#include "comm/pools.h"

namespace twill::comm {

class Messenger {
 public:
  enum class Answer : bool { optional, wanted };

  static constexpr std::size_t receive_buffers = 32;

  Messenger(fabric::Endpoint& endpoint, BufferPool& buffers, OperationPool& operations,
            const Segments& segments, int my_pe, int job_size);

  Peer& peer(int pe) {
    Peer* const known = peers_[static_cast<std::size_t>(pe)].get();
    return known != nullptr ? *known : add_peer(pe);
  }
  Peer& known_peer(int pe) { return *peers_[static_cast<std::size_t>(pe)]; }
  std::span<Peer* const> known_peers() const { return known_; }
  void set_device_server(DeviceServer* server) { device_ = server; }

  // False while the window is full or the pool is empty, as for the next two.
  bool open_batch(Peer& peer);
  // Sends the open batch, and sees to it that an answer will cover all batches so far.
  bool ask_for_answer(Peer& peer);
  bool send_mail(Peer& peer, const Draft& letter);
  // Asks for an answer even if there is no batch to answer for.
  bool ping(Peer& peer);

  void close_batch(Peer& peer, Answer answer);
  void close_all_batches();
  // Some of these may have closed.
  std::span<Peer* const> peers_with_batches() const { return open_; }

  bool take_mail(Peer& peer, std::uint64_t key, Letter& letter);

  void set_status_regions(std::span<const fabric::RemoteRegion> by_pe) { status_regions_ = by_pe; }
  // Whether a peer's write is part-way through any of these locations.
  bool is_being_written(const WriteMarker& range) const;

  void on_received(Operation& receive, std::size_t size);
  // Returns whether there were any.
  bool read_rings() {
    bool any = false;
    for (Peer* const peer : std::span(known_).first(rings_given_)) {
      if (!ring_of(*peer).is_empty_at(peer->next_order_in)) [[unlikely]]
        any = read_ring(*peer) || any;
    }
    return any;
  }
  bool has_retries() const { return !stuck_.empty() || !unposted_.empty(); }
  void retry();

 private:
  Peer& add_peer(int pe);
  static std::size_t ring_offset(std::uint32_t lane) {
    return StatusLayout::message_rings + (lane - 1) * MessageRing::bytes;
  }
  MessageRing ring_of(const Peer& peer) const {
    return MessageRing(segments_.address({SegmentId::status, ring_offset(peer.lane_here)}));
  }
  bool read_ring(Peer& peer);
  bool has_ring_slot(const Peer& peer, std::span<const std::byte> message) const;
  void accept(Peer& source, std::span<const std::byte> message);
  void send(Peer& peer, std::span<std::byte> message, MessageKind kind, Answer answer);
  bool transmit(Peer& peer, std::span<std::byte> message);
  void offer_annexes(Peer& peer);
  void post_receive(Operation& receive);
  void mark_stuck(Peer& peer);
  void deliver_held(Peer& peer);
  bool deliver(Peer& peer, std::span<const std::byte> message);
  bool accept_batch(Peer& peer, std::span<const std::byte> body, bool wants_answer);

  fabric::Endpoint& endpoint_;
  BufferPool& buffers_;
  OperationPool& operations_;
  const Segments& segments_;
  DeviceServer* device_ = nullptr;
  int my_pe_;
  std::vector<std::unique_ptr<Peer>> peers_;
  std::vector<Peer*> known_;
  std::vector<Peer*> open_;
  std::vector<Peer*> stuck_;  // With a backlog, or with messages held.
  std::vector<Operation*> unposted_;
  std::span<const fabric::RemoteRegion> status_regions_;
  std::size_t rings_given_ = 0;
  Mailroom mailroom_;
};

}  // namespace twill::comm
