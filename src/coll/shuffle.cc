#include "coll/shuffle.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "shm/copy.h"

namespace twill::coll {
namespace {

struct Header {
  int from;
  int to;
  std::uint64_t offset_and_size;
};
static_assert(sizeof(Header) == Piece::unit && Trays::Tray::extent % Piece::unit == 0);

constexpr std::size_t needs_size = 2 * Piece::unit;  // In a message.
static_assert(sizeof(Needs) <= needs_size);

// What a member brings to the meeting of a turn. It shares a cache line with the packet's header.
struct Vote {
  Needs needs;
  std::uint32_t goes_on;
  std::uint32_t distance;  // To the member that should fill its tray next.
};

void join_votes(void* out, const void* lower, const void* higher, std::size_t /*bytes*/) {
  Vote vote = *static_cast<const Vote*>(lower);
  const Vote& other = *static_cast<const Vote*>(higher);
  vote.needs.join(other.needs);
  vote.goes_on |= other.goes_on;
  vote.distance = std::max(vote.distance, other.distance);
  *static_cast<Vote*>(out) = vote;
}

std::array<std::byte, sizeof(Header)> header_of(const Piece& piece) {
  return std::bit_cast<std::array<std::byte, sizeof(Header)>>(
      Header{piece.from, piece.to, piece.offset * Piece::size_limit + piece.bytes.size()});
}

// Of pieces as they travel, which may come in parts of whole units.
class Reader {
 public:
  template <typename Take>
  void read(std::span<const std::byte> part, const Take& take) {
    while (part.size() >= Piece::unit) {
      if (left_ == 0) {
        std::memcpy(&header_, part.data(), sizeof header_);
        offset_ = header_.offset_and_size / Piece::size_limit;
        left_ = header_.offset_and_size % Piece::size_limit;
        part = part.subspan(sizeof header_);
      }
      const std::size_t size = std::min(left_, part.size() / Piece::unit * Piece::unit);
      if (size != 0) take(Piece{header_.from, header_.to, offset_, part.first(size)});
      offset_ += size;
      left_ -= size;
      part = part.subspan(round_up(size, Piece::unit));
    }
  }

 private:
  Header header_{};
  std::size_t offset_ = 0;
  std::size_t left_ = 0;
};

// A tray has a section for each member of the node, from its writer on, so that a
// member reads only its own. A table at its start says where each ends, in units.
std::uint16_t* ends_of_sections(Trays::Tray tray) {
  return reinterpret_cast<std::uint16_t*>(tray.data());
}

// Takes what fits off the front of `pieces`, which are in the order of the sections. Returns the
// first section that has much, or 0.
std::size_t fill(Trays::Tray tray, std::span<Piece>& pieces, std::span<const int> ranks,
                 std::size_t writer) {
  std::uint16_t* const ends = ends_of_sections(tray);
  std::size_t used = round_up(ranks.size() * sizeof *ends, Piece::unit);
  std::size_t first = 0;
  for (std::size_t section = 0; section < ranks.size(); ++section) {
    const int reader = ranks[(writer + section) % ranks.size()];
    const std::size_t start = used;
    while (!pieces.empty() && pieces.front().to == reader &&
           used + 2 * Piece::unit <= tray.size()) {
      Piece& rest = pieces.front();
      Piece part = rest;
      part.bytes = rest.bytes.first(std::min(rest.bytes.size(), tray.size() - used - Piece::unit));
      std::ranges::copy(header_of(part), &tray[used]);
      shm::copy(&tray[used + Piece::unit], part.bytes.data(), part.bytes.size());
      used += Piece::unit + round_up(part.bytes.size(), Piece::unit);
      rest.offset += part.bytes.size();
      rest.bytes = rest.bytes.subspan(part.bytes.size());
      if (rest.bytes.empty()) pieces = pieces.subspan(1);
    }
    if (first == 0 && used - start > short_gather) first = section;
    ends[section] = static_cast<std::uint16_t>(used / Piece::unit);
  }
  return first;
}

}  // namespace

void Needs::join(const Needs& other) {
  longest_blocks += std::min(other.longest_blocks, UINT64_MAX - longest_blocks);
  capacity = std::min(capacity, other.capacity);
  shuffles = std::max(shuffles, other.shuffles);
  fetches |= other.fetches;
  private_dest |= other.private_dest;
}

void PiecePile::start_with(const Needs& needs) {
  bytes_.assign(needs_size, {});
  std::memcpy(bytes_.data(), &needs, sizeof needs);
}

void PiecePile::add(const Piece& piece) {
  const std::size_t end = bytes_.size() + Piece::unit + round_up(piece.bytes.size(), Piece::unit);
  if (end > bytes_.capacity()) bytes_.reserve(std::max(end, 2 * bytes_.capacity()));
  const auto header = header_of(piece);
  bytes_.insert(bytes_.end(), header.begin(), header.end());
  bytes_.insert(bytes_.end(), piece.bytes.begin(), piece.bytes.end());
  bytes_.resize(end);
}

void PiecePile::for_each(const std::function<void(const Piece&)>& take) const {
  Reader().read(bytes_, take);
}

// A member's needs reach one member of each node, and so count once.
Needs Shuffle::deliver(const Take& take, Needs needs) {
  if (group_.layout().spans_nodes()) {
    send_to_nodes(needs);
    receive_from_nodes(take, needs);
    pile_.for_each([&](const Piece& piece) { pieces_.push_back(piece); });
  }
  if (group_.layout().locals.size() > 1) pass_on_node(take, needs);
  pieces_.clear();
  return needs;
}

// It leaves the pieces for this node.
void Shuffle::send_to_nodes(const Needs& needs) {
  const Layout& layout = group_.layout();
  const std::size_t nodes = layout.leaders.size();
  std::vector<std::vector<Piece>> by_node(nodes);
  for (const Piece& piece : pieces_)
    by_node[group_.node_index_of(group_.members()[piece.to])].push_back(piece);
  for (std::size_t step = 1; step < nodes; ++step) {
    const std::size_t node = (layout.node_index + step) % nodes;
    const std::vector<int>& ranks = group_.ranks_by_node()[node];
    pile_.start_with(needs);
    for (const Piece& piece : by_node[node]) pile_.add(piece);
    schedule_.send(group_.members()[ranks[layout.local_index % ranks.size()]], pile_.bytes());
  }
  pieces_ = std::move(by_node[layout.node_index]);
}

void Shuffle::receive_from_nodes(const Take& take, Needs& needs) {
  const Layout& layout = group_.layout();
  const std::size_t nodes = layout.leaders.size();
  const auto sort = [&](const Piece& piece) {
    piece.to == group_.rank() ? take(piece) : pile_.add(piece);
  };
  pile_.clear();
  for (std::size_t step = 1; step < nodes; ++step) {
    const auto& ranks = group_.ranks_by_node()[(layout.node_index + nodes - step) % nodes];
    for (std::size_t i = layout.local_index; i < ranks.size(); i += layout.locals.size()) {
      Reader reader;
      schedule_.receive(group_.members()[ranks[i]], std::nullopt,
                        [&](std::size_t at, std::span<const std::byte> part) {
                          if (at != 0) return reader.read(part, sort);
                          if (part.size() < needs_size)
                            fatal("refused a malformed message of a collective");
                          needs.join(*reinterpret_cast<const Needs*>(part.data()));
                          reader.read(part.subspan(needs_size), sort);
                        });
    }
  }
}

void Shuffle::pass_on_node(const Take& take, Needs& needs) {
  const Layout& layout = group_.layout();
  const std::size_t count = layout.locals.size();
  std::optional<Trays>& trays = group_.trays_;
  if (!trays) trays.emplace(group_.site().slots, group_.key(), layout);
  constexpr std::size_t most_members = Trays::Tray::extent / 2 / sizeof(std::uint16_t);
  if (count > most_members) comm::fail("an alltoallv serves at most ", most_members, " PEs a node");
  const auto place = [me = group_.rank()](const Piece& piece) {
    return std::pair(piece.to < me, piece.to);
  };
  std::sort(pieces_.begin(), pieces_.end(),
            [&](const Piece& a, const Piece& b) { return place(a) < place(b); });
  std::span<Piece> rest = pieces_;
  Vote all{};
  do {
    const std::size_t distance =
        fill(trays->filled_by(layout.local_index), rest, group_.ranks_by_node()[layout.node_index],
             layout.local_index);
    const Vote mine{needs, rest.empty() ? 0U : 1U, static_cast<std::uint32_t>(distance)};
    schedule_.exchange(Scope::node, std::as_bytes(std::span(&mine, 1)), {join_votes});
    all = *reinterpret_cast<const Vote*>(schedule_.result().data.data());
    for (std::size_t section = 1; section < count; ++section) {
      const Trays::Tray tray = trays->filled_by(layout.local_index + count - section);
      const std::uint16_t* const ends = ends_of_sections(tray);
      Reader().read(
          tray.first(ends[section] * Piece::unit).subspan(ends[section - 1] * Piece::unit), take);
    }
    trays->hand_on(all.distance);
  } while (all.goes_on != 0);
  needs = all.needs;
}

}  // namespace twill::coll
