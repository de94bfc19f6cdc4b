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

std::optional<Slots::Place> Slots::reuse() {
  const auto unread = std::find_if(retired_.begin(), retired_.end(), [](const Retired& old) {
    return std::none_of(old.readers.begin(), old.readers.end(),
                        [&](const Place& reader) { return *reader.listing == live(old.key); });
  });
  if (unread == retired_.end()) return std::nullopt;
  const Place place = unread->mine;
  std::swap(*unread, retired_.back());
  retired_.pop_back();
  for (Packet& packet : *place.slot) packet.epoch = 0;
  return place;
}

Slots::Place Slots::take(std::uint64_t key) {
  const std::lock_guard lock(mutex_);
  Table& table = table_of(my_pe_);
  std::optional<Place> place = reuse();
  if (!place) {
    if (table.used == slot_count) {
      comm::fail("this PE is in more than ", slot_count,
                 " teams and active sets.\nDestroy the teams that are no longer needed.");
    }
    const std::size_t index = table.used++;
    place = {&table.slots[index], &table.listings[index]};
  }
  *place->listing = live(key);
  return *place;
}

std::optional<Slots::Place> Slots::find(int pe, std::uint64_t key) const {
  Table& table = table_of(pe);
  for (std::size_t index = table.used; index-- > 0;) {
    // A quick member may have finished the group's only collective, and retired.
    if ((table.listings[index] | 1) == live(key))
      return Place{&table.slots[index], &table.listings[index]};
  }
  return std::nullopt;
}

void Slots::retire(std::uint64_t key, Place mine, std::vector<Place> readers) {
  const std::lock_guard lock(mutex_);
  *mine.listing = retired(key);
  retired_.push_back({key, mine, std::move(readers)});
}

}  // namespace twill::coll
