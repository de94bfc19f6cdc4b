// An alltoall of blocks whose sizes only their senders know.
//
// A first shuffle carries the short blocks, a notice of each long one, and the members' needs.
// Mostly those show that all have room; if not, the members vote. The long blocks then move
// straight from array to array if one end is symmetric: all are put, or those that can be are
// fetched. More shuffles carry the rest.
#include "coll/collectives.h"
#include "coll/shuffle.h"
#include "coll/steps.h"

namespace twill::coll {
namespace {

struct Notice {
  static constexpr std::size_t offset = Piece::offset_limit - 1;
  static constexpr std::uint64_t private_memory = UINT64_MAX;

  std::uint64_t size = 0;                 // 0 for a block that is not long.
  std::uint64_t source = private_memory;  // A packed Location.
};
static_assert(sizeof(Notice) <= Piece::unit);

class UnequalAlltoall {
 public:
  UnequalAlltoall(Group& group, UnequalBlocks<std::byte, std::size_t> dest)
      : schedule_(group, {Routine::alltoallv}),
        group_(group),
        shuffle_(schedule_),
        dest_(dest),
        me_(static_cast<std::size_t>(group.rank())),
        blocks_(group.size()) {}

  bool run(std::size_t capacity, UnequalBlocks<const std::byte, const std::size_t> source) {
    find_sources(source, capacity);
    schedule_.count_round();
    const Needs needs = announce(capacity);
    std::size_t end = 0;
    for (std::size_t rank = 0; rank < blocks_.size(); ++rank) {
      blocks_[rank].in_dest = dest_.offsets != nullptr ? dest_.offsets[rank] : end;
      end += dest_.sizes[rank] = blocks_[rank].incoming;
    }
    if (end != 0 && end <= capacity && dest_.start == nullptr) comm::fail("dest is NULL");
    if (needs.longest_blocks > needs.capacity && schedule_.any_member(Scope::all, end > capacity))
      return false;

    const bool puts = needs.private_dest == 0 &&
                      (needs.shuffles != 0 || (needs.fetches != 0 && swaps_by_puts(schedule_)));
    densely(schedule_, [&] { puts ? put() : fetch(); });
    store({group_.rank(), group_.rank(), 0, blocks_[me_].outgoing});
    arrived_.for_each([this](const Piece& piece) { store(piece); });
    if (!puts) carry(needs.shuffles);
    schedule_.quiet();
    if (puts || needs.fetches != 0) schedule_.sync();
    return true;
  }

 private:
  // To one member, and from it.
  struct Blocks {
    std::span<const std::byte> outgoing;
    Notice told;
    std::size_t incoming = 0;
    std::size_t in_dest = 0;
    Notice heard;
  };

  std::size_t rank_after(std::size_t step) const { return (me_ + step) % blocks_.size(); }

  void find_sources(UnequalBlocks<const std::byte, const std::size_t> source,
                    std::size_t capacity) {
    std::size_t total = 0;
    for (const std::size_t size : std::span(source.sizes, blocks_.size())) {
      if (size >= Notice::offset - total)
        comm::fail("the sizes of the source's blocks add up to 16 TiB or more");
      total += size;
    }
    if (total == 0) return;
    if (source.start == nullptr) comm::fail("source is NULL");
    if (dest_.offsets == nullptr &&
        overlap(dest_.start, std::min(capacity, Notice::offset), source.start, total))
      source.start = copy_of(schedule_, source.start, total).data();
    for (std::size_t rank = 0, next = 0; rank < blocks_.size(); next += source.sizes[rank++]) {
      blocks_[rank].outgoing = {
          source.start + (source.offsets != nullptr ? source.offsets[rank] : next),
          source.sizes[rank]};
    }
  }

  std::uint64_t place_of(std::span<const std::byte> block, comm::Access access) const {
    return group_.site().bounds.locate(block.data(), block.size(), access).packed();
  }

  Needs announce(std::size_t capacity) {
    Needs needs{blocks_[me_].outgoing.size(), capacity};
    needs.private_dest = capacity != 0 && !reachable_at(schedule_, dest_.start) ? 1 : 0;
    const std::size_t longest = std::max(medium_gather / blocks_.size(), least_enclosed);
    std::size_t to_carry = 0;
    for (std::size_t step = 1; step < blocks_.size(); ++step) {
      const auto rank = static_cast<int>(rank_after(step));
      Blocks& blocks = blocks_[rank_after(step)];
      const std::span<const std::byte> block = blocks.outgoing;
      if (block.empty()) continue;
      needs.longest_blocks = std::max(needs.longest_blocks, block.size());
      const bool is_near = schedule_.router().node().is_mapped(group_.members()[rank]);
      if (block.size() <= (is_near ? std::min(longest, short_gather) : longest)) {
        shuffle_.add({group_.rank(), rank, 0, host_source(schedule_, block.data(), block.size())});
        continue;
      }
      blocks.told.size = block.size();
      if (reachable_at(schedule_, block.data())) {
        blocks.told.source = place_of(block, comm::Access::read);
        needs.fetches = 1;
      } else {
        to_carry += block.size();
      }
      shuffle_.add(
          {group_.rank(), rank, Notice::offset, std::as_bytes(std::span(&blocks.told, 1))});
    }
    needs.shuffles =
        static_cast<std::uint32_t>((to_carry + shuffled_at_once - 1) / shuffled_at_once);
    blocks_[me_].incoming = blocks_[me_].outgoing.size();
    const auto take = [this](const Piece& piece) {
      Blocks& blocks = blocks_.at(static_cast<std::size_t>(piece.from));
      if (piece.offset != Notice::offset) {
        blocks.incoming += piece.bytes.size();
        return arrived_.add(piece);
      }
      std::memcpy(&blocks.heard, piece.bytes.data(), std::min(piece.bytes.size(), sizeof(Notice)));
      blocks.incoming = blocks.heard.size;
    };
    return shuffle_.deliver(take, needs);
  }

  // Receivers first tell where.
  void put() {
    std::vector<std::uint64_t> here(blocks_.size());
    for (std::size_t rank = 0; rank < blocks_.size(); ++rank) {
      const Blocks& blocks = blocks_[rank];
      if (blocks.heard.size == 0) continue;
      here[rank] = place_of({dest_.start + blocks.in_dest, blocks.incoming}, comm::Access::write);
      shuffle_.add(
          {group_.rank(), static_cast<int>(rank), 0, std::as_bytes(std::span(&here[rank], 1))});
    }
    std::vector<std::uint64_t> there(blocks_.size(), Notice::private_memory);
    shuffle_.deliver([&](const Piece& piece) {
      std::memcpy(&there.at(static_cast<std::size_t>(piece.from)), piece.bytes.data(),
                  std::min(piece.bytes.size(), sizeof(std::uint64_t)));
    });
    for (std::size_t step = 1; step < blocks_.size(); ++step) {
      const std::size_t rank = rank_after(step);
      if (there[rank] == Notice::private_memory) continue;
      put_across(schedule_, Location::unpack(there[rank]), blocks_[rank].outgoing.data(),
                 blocks_[rank].outgoing.size(), group_.members()[static_cast<int>(rank)]);
    }
  }

  void fetch() {
    for (std::size_t step = blocks_.size() - 1; step > 0; --step) {
      const Blocks& blocks = blocks_[rank_after(step)];
      const std::uint64_t source = blocks.heard.source;
      if (source == Notice::private_memory) continue;
      get_across(schedule_, dest_.start + blocks.in_dest, Location::unpack(source), blocks.incoming,
                 group_.members()[static_cast<int>(rank_after(step))]);
    }
  }

  void carry(std::size_t shuffles) {
    std::size_t step = 1;
    std::size_t done = 0;
    for (; shuffles > 0; --shuffles) {
      for (std::size_t room = shuffled_at_once; room != 0 && step < blocks_.size();) {
        Blocks& blocks = blocks_[rank_after(step)];
        const std::size_t size =
            blocks.told.source == Notice::private_memory ? blocks.told.size : 0;
        if (done == 0) blocks.outgoing = host_source(schedule_, blocks.outgoing.data(), size);
        const auto part = blocks.outgoing.subspan(done, std::min(room, size - done));
        if (!part.empty())
          shuffle_.add({group_.rank(), static_cast<int>(rank_after(step)), done, part});
        room -= part.size();
        done += part.size();
        if (done == size) {
          done = 0;
          ++step;
        }
      }
      shuffle_.deliver([this](const Piece& piece) { store(piece); });
    }
  }

  void store(const Piece& piece) {
    const Blocks& blocks = blocks_.at(static_cast<std::size_t>(piece.from));
    if (piece.offset + piece.bytes.size() > blocks.incoming)
      fatal("refused a malformed message of a collective");
    if (!piece.bytes.empty()) {
      schedule_.copy(dest_.start + blocks.in_dest + piece.offset, piece.bytes.data(),
                     piece.bytes.size());
    }
  }

  Schedule schedule_;
  Group& group_;
  Shuffle shuffle_;
  UnequalBlocks<std::byte, std::size_t> dest_;
  std::size_t me_;
  std::vector<Blocks> blocks_;  // By rank.
  PiecePile arrived_;
};

}  // namespace

bool alltoallv(Group& group, UnequalBlocks<std::byte, std::size_t> dest, std::size_t capacity,
               UnequalBlocks<const std::byte, const std::size_t> source) {
  return UnequalAlltoall(group, dest).run(capacity, source);
}

}  // namespace twill::coll
