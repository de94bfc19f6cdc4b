#include "runtime/host_tables.h"

#include <malloc.h>
#include <sys/mman.h>

#include "runtime/agreement.h"

namespace twill::runtime {
namespace {

using bootstrap::Bytes;
using bootstrap::Job;

// Several times what start-up and a device heap need. Only what is used takes memory.
constexpr std::size_t room_for_each_pe = 2 << 10;
constexpr std::size_t large_table = 1 << 20;

}  // namespace

void HostTables::share(Job& job, const Seat& seat, const OpenFile& open_file) {
  const std::size_t size = room_for_each_pe * static_cast<std::size_t>(job.size());
  Mapping file;
  const Attempt attempt = attempt_on_all_pes(job, [&] {
    file = Mapping::shared(open_file(seat, size).get(), size);
    madvise(file.data(), file.size(), MADV_DONTDUMP);
    if (!seat.is_keeper) mprotect(file.data(), file.size(), PROT_READ);
  });
  // The same cause keeps the heap from being shared, which has a notice.
  if (attempt.first_failed == job.rank()) debug("each PE keeps its own tables: " + attempt.cause);
  if (attempt.first_failed) return;
  file_ = std::make_shared<const Mapping>(std::move(file));
  size_ = size;
  used_ = 0;
  to_keepers_ = seat.to_keepers;
  is_keeper_ = seat.is_keeper;
}

SharedBytes HostTables::publish(Job& job, Bytes table) {
  std::size_t size = table.size();
  bootstrap::broadcast(job.edges(), bootstrap::writable_bytes_of(size));
  const bootstrap::TreeRoute route = has_room(size) ? to_keepers_ : bootstrap::TreeRoute{};
  table.resize(route.reaches_me ? size : 0);
  bootstrap::broadcast(job.edges(), table, route);
  return has_room(size) ? store(job, std::move(table), size) : SharedBytes(std::move(table));
}

SharedBytes HostTables::allgather(Job& job, std::span<const std::byte> mine) {
  const std::size_t size = mine.size() * static_cast<std::size_t>(job.size());
  if (!has_room(size)) return bootstrap::allgather(job.edges(), mine);
  return store(job, bootstrap::allgather(job.edges(), mine, to_keepers_), size);
}

SharedBytes HostTables::allgather(Job& job, Bytes card, std::size_t longest) {
  card.resize(longest);
  return allgather(job, card);
}

SharedBytes HostTables::cards_of_all_pes(Job& job, const std::function<Bytes()>& step) {
  Bytes card;
  std::size_t longest = 0;
  const auto make_card = [&] {
    card = step();
    longest = card.size();
  };
  on_all_pes(job, make_card, longest, std::ranges::max);
  return allgather(job, std::move(card), longest);
}

SharedBytes HostTables::store(Job& job, Bytes table, std::size_t size) {
  const std::span<std::byte> place = file_->bytes().subspan(used_, size);
  used_ = round_up(used_ + size, alignof(std::max_align_t));
  if (is_keeper_) std::ranges::copy(table, place.begin());
  table = Bytes();
  job.barrier();
  // The C library would keep the buffers through which the table has passed.
  if (to_keepers_.reaches_me && size >= large_table) malloc_trim(0);
  return {file_, place};
}

}  // namespace twill::runtime
