// How the engine sends the letters of collectives, and picks them up.
#include <algorithm>

#include "comm/engine.h"

namespace twill::comm {

void Engine::send_mail(int pe, Draft letter) {
  Guard guard(lock_);
  Peer& peer = messenger_.peer(pe);
  messenger_.close_all_batches();
  std::uint64_t reading_body = 0;
  std::span<const std::byte> rest = letter.body;
  do {
    letter.body = rest.first(std::min(rest.size(), Mailroom::annex_size));
    if (!write_cell(peer, letter)) {
      letter.body = rest.first(std::min(rest.size(), Mailroom::longest_in_message));
      for (Waiter waiter; !messenger_.send_mail(peer, letter); pause(guard, waiter, peer))
        progress();
    } else if (!Mailroom::fits_in_cell(letter.body.size())) {
      reading_body = peer.pending.issued();
    }
    rest = rest.subspan(letter.body.size());
  } while (!rest.empty());
  // The PE may now compute, and its partner would wait for the helper to retry.
  for (Waiter waiter; !peer.backlog.empty(); pause(guard, waiter, peer)) progress();
  await(guard, {&peer, reading_body, 0});
}

// A letter stays behind earlier operations, as programs that sync with no quiet come to expect.
bool Engine::write_cell(Peer& peer, const Draft& letter) {
  const std::optional<std::size_t> offset = Mailroom::free_cell(peer.mail, letter.body.size());
  if (!offset || peer.has_cpu_work() || !traits().ordered) return false;
  const Mailroom::Cell cell = Mailroom::make_cell(peer.mail, letter);
  const fabric::Piece piece{target({SegmentId::status, *offset}, peer), cell.used()};
  if (piece.data.size() > traits().inject_size) return false;
  const bool written = Mailroom::fits_in_cell(letter.body.size())
                           ? endpoint_.inject_write(piece.to, piece.data)
                           : write_with_annex(peer, letter.body, piece);
  if (!written) return false;
  Mailroom::count_cell(peer.mail);
  peer.unproven = true;
  return true;
}

bool Engine::write_with_annex(Peer& peer, std::span<const std::byte> body, fabric::Piece cell) {
  const std::optional<fabric::RemoteRegion>& annexes = peer.mail.their_annexes;
  if (!annexes || traits().landing != fabric::Landing::stream || !operations_.has_room() ||
      !buffers_.has(BufferPool::Purpose::own_operation))
    return false;
  Operation& operation = operations_.take(Operation::Kind::transfer, &peer, buffers_.take());
  cell.data = {operation.buffer, std::copy(cell.data.begin(), cell.data.end(), operation.buffer)};
  const fabric::Target annex{peer.pe, annexes->base + Mailroom::annex_offset(peer.mail),
                             annexes->key};
  if (endpoint_.write_pieces(std::array{fabric::Piece{annex, body}, cell},
                             fabric::Confirm::buffer_free, operation)) {
    peer.pending.add(operation);
    return true;
  }
  buffers_.give_back(operation.buffer);
  operations_.give_back(operation);
  return false;
}

bool Engine::take_mail(int pe, std::uint64_t key, Letter& letter) {
  const Guard guard(lock_);
  Peer& peer = messenger_.peer(pe);
  if (messenger_.take_mail(peer, key, letter)) return true;
  progress_while_waiting();
  return messenger_.take_mail(peer, key, letter);
}

}  // namespace twill::comm
