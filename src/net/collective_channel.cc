#include "net/collective_channel.h"

#include <algorithm>

#include "net/peer.h"
#include "shm/copy.h"

namespace twill::net {

bool CollectiveChannel::send(Peer& peer, OutgoingCollective& rest) {
  const CollectiveHeader header{rest.key, rest.tag};
  // Cutting a payload at this size leaves its elements whole.
  const std::size_t longest =
      (parts_.buffers.size() - sizeof(Header) - sizeof header - ActiveMessages::room_to_seal) / 64 *
      64;
  if (auto& notice = peer.collectives.unsent_notice_; notice && notice->key == rest.key)
    notice.reset();
  do {
    const auto piece = rest.payload.first(std::min(rest.payload.size(), longest));
    if (!send_piece(peer, MessageKind::collective, header, piece)) return false;
    rest.payload = rest.payload.subspan(piece.size());
  } while (!rest.payload.empty());
  return true;
}

bool CollectiveChannel::send_piece(Peer& peer, MessageKind kind, const CollectiveHeader& header,
                                   std::span<const std::byte> piece) {
  if (!parts_.buffers.has(BufferPool::Purpose::reply)) return false;
  std::byte* const message = parts_.buffers.take();
  std::memcpy(message + sizeof(Header), &header, sizeof header);
  std::byte* const payload = message + sizeof(Header) + sizeof header;
  if (!piece.empty()) shm::copy(payload, piece.data(), piece.size());
  peer.life.note_sent(Ack::optional);
  messages_.send(peer, {message, payload + piece.size()}, kind, Ack::optional);
  return true;
}

bool CollectiveChannel::leave_notice(Peer& peer, const CollectiveHeader& notice) {
  std::optional<CollectiveHeader>& unsent = peer.collectives.unsent_notice_;
  if (unsent && unsent->key != notice.key && !send_notice(peer)) return false;
  unsent = notice;
  if (!std::exchange(peer.collectives.is_listed_, true)) with_notices_.push_back(&peer);
  return true;
}

bool CollectiveChannel::send_notice(Peer& peer) {
  std::optional<CollectiveHeader>& unsent = peer.collectives.unsent_notice_;
  if (unsent && send_piece(peer, MessageKind::notice, *unsent, {})) unsent.reset();
  return !unsent;
}

void CollectiveChannel::send_notices() {
  std::erase_if(with_notices_, [&](Peer* peer) {
    peer->collectives.is_listed_ = !send_notice(*peer);
    return !peer->collectives.is_listed_;
  });
}

Verdict CollectiveChannel::on_message(Peer& peer, MessageKind kind,
                                      std::span<const std::byte> body) {
  // Nobody picks up the last notice of a team that is gone.
  constexpr std::ptrdiff_t most_notices = 16;
  const auto header = decode_collective_header(body);
  if (!header) return Verdict::malformed;
  std::list<CollectiveMessage>& arrived = peer.collectives.arrived_;
  const bool is_notice = kind == MessageKind::notice;
  if (is_notice && std::ranges::count(arrived, true, &CollectiveMessage::is_notice) == most_notices)
    arrived.erase(std::ranges::find(arrived, true, &CollectiveMessage::is_notice));
  if (spares_.empty()) spares_.emplace_back();
  arrived.splice(arrived.end(), spares_, spares_.begin());
  CollectiveMessage& filed = arrived.back();
  filed.is_notice = is_notice;
  filed.key = header->key;
  filed.tag = header->tag;
  filed.payload.assign(body.begin() + sizeof *header, body.end());
  return Verdict::accepted;
}

bool CollectiveChannel::take(Peer& peer, std::uint64_t key, CollectiveMessage& message) {
  if (!messages_.polls_rings()) messages_.read_ring(peer);
  std::list<CollectiveMessage>& arrived = peer.collectives.arrived_;
  const auto found = std::ranges::find(arrived, key, &CollectiveMessage::key);
  if (found == arrived.end()) return false;
  std::swap(message, *found);
  spares_.splice(spares_.begin(), arrived, found);
  return true;
}

}  // namespace twill::net
