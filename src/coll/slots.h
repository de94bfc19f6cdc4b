// Where the members of a group on one node post their packets.
//
// Each PE takes any free slot of its own and lists it under the group's key, so creating a group
// needs no agreement, and threads can create several at once.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "coll/packet.h"
#include "shm/node.h"

namespace twill::coll {

// Packets alternate. A PE overwrites one only after its readers have posted the next, and so have
// finished with it.
using Slot = std::array<Packet, 2>;
// The row that a group takes for its trays, at its first alltoallv.
inline constexpr std::size_t slots_for_trays = 8;

class Slots {
 public:
  struct Place {
    Slot* slot = nullptr;
    std::atomic<std::uint64_t>* listing = nullptr;
  };

  Slots(const shm::Node& node, int my_pe) : node_(node), my_pe_(my_pe) {}

  // The first of `length` slots in a row. Ends the job if none are left.
  Place take(std::uint64_t key, std::size_t length = 1);
  // PEs that make the same groups mostly take the same slots, so the search starts at `mine`.
  std::optional<Place> find(int pe, std::uint64_t key, std::optional<Place> mine = {}) const;
  // It does not wait: the slot is used again once all `readers` have retired theirs.
  void retire(std::uint64_t key, Place mine, std::vector<Place> readers, std::size_t length = 1);

 private:
  struct Table;
  struct Retired {
    std::uint64_t key;
    Place mine;
    std::vector<Place> readers;
    std::size_t length;
  };

  Table& table_of(int pe) const;
  std::optional<Place> reuse(std::size_t length, std::size_t tries);

  const shm::Node& node_;
  int my_pe_;
  std::mutex mutex_;
  std::deque<Retired> retired_;
};

// A slot of each member of a group on this node. A member reads those of all who read its own.
class SlotSet {
 public:
  // `pes` outlasts it, and has this PE at `mine`.
  SlotSet(Slots& slots, std::uint64_t key, std::span<const int> pes, std::size_t mine,
          std::size_t length = 1)
      : slots_(slots), key_(key), pes_(pes), mine_(mine), length_(length), places_(pes.size()) {
    places_[mine] = slots.take(key, length);
  }
  SlotSet(const SlotSet&) = delete;
  SlotSet& operator=(const SlotSet&) = delete;
  ~SlotSet();

  Slot& mine() const { return *places_[mine_].slot; }
  // Null until that member has taken its slot.
  Slot* find(std::size_t member) {
    Slots::Place& place = places_[member];
    if (place.slot == nullptr) [[unlikely]]
      place = slots_.find(pes_[member], key_, places_[mine_]).value_or(place);
    return place.slot;
  }

 private:
  Slots& slots_;
  std::uint64_t key_;
  std::span<const int> pes_;
  std::size_t mine_;
  std::size_t length_;
  std::vector<Slots::Place> places_;
};

}  // namespace twill::coll
