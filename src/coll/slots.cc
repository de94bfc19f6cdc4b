#include "coll/slots.h"

#include <algorithm>

#include "comm/call.h"

namespace twill::coll {
namespace {

constexpr std::size_t slot_count = 16000;

constexpr std::uint64_t live(std::uint64_t key) { return key << 1 | 1; }
constexpr std::uint64_t retired(std::uint64_t key) { return key << 1; }

}  // namespace

struct Slots::Table {
  std::atomic<std::size_t> used;
  std::array<std::atomic<std::uint64_t>, slot_count> listings;
  alignas(4096) std::array<Slot, slot_count> slots;
};

Slots::Table& Slots::table_of(int pe) const {
  static_assert(sizeof(Table) <= shm::collectives_area_size);
  return *reinterpret_cast<Table*>(node_.area(shm::Area::collectives, pe));
}

// Slots that are still read go to the back, so that they are not looked at again and again.
std::optional<Slots::Place> Slots::reuse(std::size_t length, std::size_t tries) {
  for (tries = std::min(tries, retired_.size()); tries > 0; --tries) {
    Retired old = std::move(retired_.front());
    retired_.pop_front();
    if (old.length != length || std::ranges::any_of(old.readers, [&](Place reader) {
          return *reader.listing == live(old.key);
        })) {
      retired_.push_back(std::move(old));
      continue;
    }
    for (Packet& packet : *old.mine.slot) packet.epoch = 0;
    return old.mine;
  }
  return std::nullopt;
}

Slots::Place Slots::take(std::uint64_t key, std::size_t length) {
  constexpr std::size_t usual_tries = 8;
  const std::lock_guard lock(mutex_);
  Table& table = table_of(my_pe_);
  const std::size_t room =
      std::min(slot_count, (node_.collectives_size() - offsetof(Table, slots)) / sizeof(Slot));
  const bool is_full = table.used + length > room;
  std::optional<Place> place = reuse(length, is_full ? room : usual_tries);
  if (!place) {
    if (is_full) {
      comm::fail("this PE is in more than ", room,
                 " teams and active sets, where one that has run an alltoallv counts as ",
                 1 + slots_for_trays, ".\nDestroy the teams that are no longer needed",
                 room < slot_count ? ", or raise `ulimit -v`." : ".");
    }
    const std::size_t index = table.used.fetch_add(length);
    place = {&table.slots[index], &table.listings[index]};
  }
  *place->listing = live(key);
  return *place;
}

std::optional<Slots::Place> Slots::find(int pe, std::uint64_t key,
                                        std::optional<Place> mine) const {
  Table& table = table_of(pe);
  const std::size_t used = table.used;
  const std::size_t start =
      mine ? std::min(static_cast<std::size_t>(mine->slot - table_of(my_pe_).slots.data()), used)
           : used;
  for (std::size_t distance = 0; distance <= std::max(start, used - start); ++distance) {
    for (const std::size_t index : {start + distance, start - distance - 1}) {
      // A quick member may have finished the group's only collective, and retired.
      if (index < used && (table.listings[index] | 1) == live(key))
        return Place{&table.slots[index], &table.listings[index]};
    }
  }
  return std::nullopt;
}

void Slots::retire(std::uint64_t key, Place mine, std::vector<Place> readers, std::size_t length) {
  const std::lock_guard lock(mutex_);
  *mine.listing = retired(key);
  retired_.push_back({key, mine, std::move(readers), length});
}

SlotSet::~SlotSet() {
  const Slots::Place own = places_[mine_];
  std::erase_if(
      places_, [&](Slots::Place place) { return place.slot == nullptr || place.slot == own.slot; });
  slots_.retire(key_, own, std::move(places_), length_);
}

}  // namespace twill::coll
