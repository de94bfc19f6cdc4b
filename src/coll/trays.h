// Where the members of a group on one node leave data for each other, turn by turn.
//
// In a turn each member fills a tray, all meet, and each reads the others'. Two sets alternate, so
// a tray is refilled after the meeting to which its readers come when they are done.
//
// Trays change hands. The member that has read one fills it next, as its cache now has the lines.
// Taking them back from there would double the cost of a turn between distant cores.
#pragma once

#include "base/hash.h"
#include "coll/layout.h"
#include "coll/slots.h"

namespace twill::coll {

class Trays {
 public:
  // Beyond 64 KiB, the meetings are too few to matter.
  using Tray = std::span<std::byte, slots_for_trays / 2 * sizeof(Slot)>;

  Trays(Slots& slots, std::uint64_t key, const Layout& layout)
      : count_(layout.locals.size()),
        slots_(slots, mix(key, "trays"), layout.locals, layout.local_index, slots_for_trays) {}

  // Another member's may be asked for once they have met.
  Tray filled_by(std::size_t member) {
    auto* const pair =
        reinterpret_cast<std::byte*>(slots_.find((member + offsets_[set_]) % count_));
    return Tray(pair + set_ * Tray::extent, Tray::extent);
  }
  // Ends a turn. All give the same distance, and each tray goes to the member so far after its
  // writer.
  void hand_on(std::size_t distance) {
    offsets_[set_] = (offsets_[set_] + count_ - distance) % count_;
    set_ = 1 - set_;
  }

 private:
  std::size_t count_;
  SlotSet slots_;
  std::array<std::size_t, 2> offsets_{};  // From each member to the owner of the tray that it has.
  std::size_t set_ = 0;
};

}  // namespace twill::coll
