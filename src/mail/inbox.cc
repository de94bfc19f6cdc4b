#include "mail/inbox.h"

#include <algorithm>

namespace twill::mail {

using shm::ItemRing;
using shm::ParcelHeader;
using Writer = shm::InboxLayout::Writer;

Inbox::Inbox(const coll::Site& site, const MailboxTable& mailboxes) : mailboxes_(mailboxes) {
  const shm::InboxLayout layout(site.router.node(), site.nodes);
  if (!layout.has_rings()) return;
  const int me = site.router.my_pe();
  for (const int pe : site.nodes.pes_on(site.nodes.place_of(me).node)) {
    rings_.push_back(layout.ring(me, pe, Writer::program));
    if (pe != me && site.nodes.nodes() > 1) rings_.push_back(layout.ring(me, pe, Writer::worker));
  }
  rings_.push_back(layout.ring(me, me, Writer::worker));
}

bool Inbox::is_empty() const {
  return std::ranges::all_of(rings_,
                             [](const ItemRing& ring) { return ring.start() == ring.end(); });
}

std::size_t Inbox::serve(Witness* witness) {
  if (is_empty()) return 0;
  const char* const call = current_call;
  const auto leave = [&] {
    is_serving_ = comm::is_in_handler = false;
    current_call = call;
  };
  is_serving_ = comm::is_in_handler = true;
  try {
    witness != nullptr ? witness->serve([&] { serve_rings(witness); }) : serve_rings(nullptr);
  } catch (const std::exception& error) {
    leave();
    comm::fail("an exception escaped from a mailbox's handler: ", error.what());
  } catch (...) {
    leave();
    comm::fail("an exception escaped from a mailbox's handler");
  }
  leave();
  return std::exchange(handled_, 0);
}

// A sender that has gone direct had its earlier items put in its gateway's ring. So whatever is in
// the last ring now, all that it must follow is in the others.
void Inbox::serve_rings(Witness* witness) {
  const Position last_end = rings_.back().end();
  for (const ItemRing& ring : rings_)
    serve(ring, &ring == &rings_.back() ? last_end : ring.end(), witness);
}

void Inbox::serve(const ItemRing& ring, Position end, Witness* witness) {
  if (ring.start() == end) return;
  tsan::acquire();
  for (Position at = ring.start(); at != end;) {
    const ParcelHeader header = ring.header_at(at);
    const std::span<const std::byte> bytes(ring.bytes_at(at, header), header.size());
    const shm::ParcelLabel label = header.label();
    if (label.is_run()) {
      handle(header,
             {bytes.data(), label.item_size(), label.stride(), bytes.size() / label.stride()},
             witness);
    } else {
      add_piece(header, bytes, witness);
    }
    at = ItemRing::next(at, header);
  }
  tsan::release();
  ring.release(end);
}

void Inbox::handle(ParcelHeader header, const Items& items, Witness* witness) {
  Mailbox& mailbox = mailbox_of(header);
  const auto run_handlers = [&] {
    // With copies, the loop need not load again whatever a handler might have changed.
    const auto [first, size, stride, count] = items;
    const Handler handler = mailbox.handler;
    void* const argument = mailbox.argument;
    const int sender = mailbox.group->members().rank_of(header.sender());
    for (const std::byte* item = first; item != first + count * stride; item += stride)
      handler(item, size, sender, argument);
  };
  witness != nullptr
      ? witness->handle({mailbox.handler, header.sender(), items.size, items.count}, run_handlers)
      : run_handlers();
  mailbox.handled += static_cast<std::int64_t>(items.count);
  handled_ += items.count;
}

void Inbox::add_piece(ParcelHeader header, std::span<const std::byte> piece, Witness* witness) {
  const auto handle_whole = [&](std::span<const std::byte> item) {
    handle(header, {item.data(), item.size(), item.size(), 1}, witness);
  };
  const bool is_last = header.label().is_last_piece();
  if (is_last && !long_items_.contains(header.sender())) return handle_whole(piece);
  std::vector<std::byte>& item = long_items_[header.sender()];
  item.insert(item.end(), piece.begin(), piece.end());
  if (!is_last) return;
  handle_whole(item);
  long_items_.erase(header.sender());
}

Mailbox& Inbox::mailbox_of(ParcelHeader header) const {
  Mailbox* const mailbox = mailboxes_.numbered(header.label().mailbox());
  if (mailbox == nullptr) [[unlikely]]
    comm::fail("PE ", header.sender(), " has sent an item to a mailbox while it was destroyed");
  return *mailbox;
}

}  // namespace twill::mail
