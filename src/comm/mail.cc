#include "comm/mail.h"

#include <algorithm>
#include <bit>

#include "base/hash.h"

namespace twill::comm {
namespace {

using Cell = Mailroom::Cell;
using Words = std::array<std::uint64_t, sizeof(Cell) / sizeof(std::uint64_t)>;

constexpr std::uint8_t in_annex = UINT8_MAX;

std::size_t cell_offset(std::uint8_t ring, std::uint8_t count) {
  return Mailroom::first_ring_offset +
         ((ring - 1U) * Mailroom::cells_in_ring + count % Mailroom::cells_in_ring) * sizeof(Cell);
}

std::size_t annex_of(std::uint8_t count) {
  return count % Mailroom::cells_in_ring * Mailroom::annex_size;
}

// Never 0, which marks a cell as read.
std::uint64_t digest_of(const Cell& cell) {
  const auto words = std::bit_cast<Words>(cell);
  const std::size_t used = cell.used().size() / sizeof words[0];
  std::uint64_t digest = 0;
  for (std::size_t i = 1; i < used; ++i) digest += mix(i, words[i]);
  return digest | 1;
}

// Of the next cell to read. It stays in bounds whatever the cell says.
std::span<const std::byte> body_of(const Cell& cell, const Correspondence& with) {
  if (cell.envelope.ring_or_size != in_annex || with.my_annexes == nullptr) {
    return std::span(cell.body).first(
        std::min<std::size_t>(cell.envelope.ring_or_size, cell.body.size()));
  }
  std::size_t size = 0;
  std::memcpy(&size, cell.body.data(), sizeof size);
  return {with.my_annexes + annex_of(with.cells_read), std::min(size, Mailroom::annex_size)};
}

}  // namespace

std::span<const std::byte> Mailroom::Cell::used() const {
  const std::size_t size = envelope.ring_or_size == in_annex
                               ? sizeof(std::size_t)
                               : std::min<std::size_t>(envelope.ring_or_size, body.size());
  return std::as_bytes(std::span(this, 1))
      .first(offsetof(Cell, body) + round_up(size, sizeof digest));
}

std::size_t Mailroom::ring_count() const {
  const std::size_t room = status_.size() - std::min(status_.size(), first_ring_offset);
  return std::min<std::size_t>(room / (cells_in_ring * sizeof(Cell)), UINT8_MAX);
}

// The first letter is a message even if a cell is free, or the peer would never learn of its ring.
std::optional<std::size_t> Mailroom::free_cell(const Correspondence& with, std::size_t body_size) {
  const auto unread = static_cast<std::uint8_t>(with.cells_written - with.cells_freed);
  if (!with.ring_offered || with.their_ring == 0 || unread >= cells_in_ring) return std::nullopt;
  if (!fits_in_cell(body_size) && !with.their_annexes) return std::nullopt;
  return cell_offset(with.their_ring, with.cells_written);
}

std::size_t Mailroom::annex_offset(const Correspondence& with) {
  return annex_of(with.cells_written);
}

Cell Mailroom::make_cell(const Correspondence& with, const Draft& letter) {
  const std::size_t size = letter.body.size();
  Cell cell{0, {letter.key, with.letters_sent, with.cells_read, in_annex, letter.heading}, {}};
  if (fits_in_cell(size)) {
    cell.envelope.ring_or_size = static_cast<std::uint8_t>(size);
    std::copy(letter.body.begin(), letter.body.end(), cell.body.begin());
  } else {
    std::memcpy(cell.body.data(), &size, sizeof size);
  }
  cell.digest = digest_of(cell);
  return cell;
}

void Mailroom::count_cell(Correspondence& with) {
  ++with.letters_sent;
  ++with.cells_written;
}

std::byte* Mailroom::write_message(Correspondence& with, const Draft& letter, std::byte* message) {
  if (with.my_ring == 0 && rings_given_ < ring_count()) with.my_ring = ++rings_given_;
  with.ring_offered = true;
  const Envelope envelope{letter.key, with.letters_sent++, with.cells_read, with.my_ring,
                          letter.heading};
  std::memcpy(message, &envelope, sizeof envelope);
  return std::copy(letter.body.begin(), letter.body.end(), message + sizeof envelope);
}

bool Mailroom::read_cells(Correspondence& with) {
  for (bool any = false; with.my_ring != 0; any = true) {
    auto* const shared =
        reinterpret_cast<std::uint64_t*>(&status_[cell_offset(with.my_ring, with.cells_read)]);
    Words words;
    const std::atomic_ref digest(shared[0]);
    if (digest.load(std::memory_order_acquire) == 0) return any;
    for (std::size_t i = 0; i < words.size(); ++i)
      words[i] = std::atomic_ref(shared[i]).load(std::memory_order_acquire);
    const auto cell = std::bit_cast<Cell>(words);
    if (cell.digest != digest_of(cell) || cell.envelope.number != with.letters_received) return any;
    digest.store(0, std::memory_order_release);
    file(with, cell.envelope, body_of(cell, with));
    ++with.cells_read;
  }
  return false;
}

Mailroom::Outcome Mailroom::read_message(Correspondence& with, std::span<const std::byte> message) {
  Envelope envelope{};
  if (message.size() < sizeof envelope) return Outcome::malformed;
  std::memcpy(&envelope, message.data(), sizeof envelope);
  if (envelope.ring_or_size > ring_count()) return Outcome::malformed;
  read_cells(with);
  if (envelope.number != with.letters_received) return Outcome::early;
  const auto body = message.subspan(sizeof envelope);
  with.their_ring = envelope.ring_or_size;
  with.needs_annexes =
      !fits_in_cell(body.size()) && with.my_ring != 0 && with.my_annexes == nullptr;
  file(with, envelope, body);
  return Outcome::accepted;
}

void Mailroom::file(Correspondence& with, const Envelope& envelope,
                    std::span<const std::byte> body) {
  ++with.letters_received;
  with.cells_freed = envelope.cells_read;
  if (spare_.empty()) spare_.emplace_back();
  with.waiting.splice(with.waiting.end(), spare_, spare_.begin());
  Letter& filed = with.waiting.back();
  filed.key = envelope.key;
  filed.heading = envelope.heading;
  filed.body.assign(body.begin(), body.end());
}

bool Mailroom::take(Correspondence& with, std::uint64_t key, Letter& letter) {
  const auto found = std::find_if(with.waiting.begin(), with.waiting.end(),
                                  [key](const Letter& each) { return each.key == key; });
  if (found == with.waiting.end()) return false;
  std::swap(letter, *found);
  spare_.splice(spare_.begin(), with.waiting, found);
  return true;
}

}  // namespace twill::comm
