// Fortran's locks. One is a default INTEGER, half of what C's queue lock needs, so it is a ticket
// lock: on one PE, the high half of the word is the next ticket and the low half the one served.
#include <map>
#include <mutex>

#include "api/entry.h"
#include "api/fortran.h"

namespace twill::api::fortran {
namespace {

using runtime::Runtime;
using Ticket = std::uint16_t;

constexpr std::uint32_t one_ticket = 1U << 16;

Ticket next_in(std::uint32_t word) { return static_cast<Ticket>(word / one_ticket); }
Ticket served_in(std::uint32_t word) { return static_cast<Ticket>(word); }

// The locks that this PE holds.
class HeldLocks {
 public:
  bool contains(const void* lock) {
    const std::lock_guard guard(mutex_);
    return tickets_.contains(lock);
  }
  void add(const void* lock, Ticket ticket) {
    const std::lock_guard guard(mutex_);
    tickets_[lock] = ticket;
  }
  Ticket take(const void* lock) {
    const std::lock_guard guard(mutex_);
    const auto held = tickets_.extract(lock);
    if (!held) comm::fail("this PE does not hold the lock at ", lock);
    return held.mapped();
  }

 private:
  std::mutex mutex_;
  std::map<const void*, Ticket> tickets_;
};

// Never destroyed: an exit handler may use a lock.
HeldLocks& held_locks() {
  static auto* const locks = new HeldLocks;
  return *locks;
}

int home_of(Runtime& runtime, const std::uint32_t* lock) {
  if (static_cast<std::uint32_t>(runtime.n_pes()) >= one_ticket)
    comm::fail("a Fortran lock serves at most ", one_ticket - 1, " PEs");
  const Location at = runtime.bounds().locate_word(lock, sizeof *lock, comm::Access::write);
  return static_cast<int>(at.offset / sizeof *lock % static_cast<std::size_t>(runtime.n_pes()));
}

void await_turn(Runtime& runtime, std::uint32_t* lock) {
  const int home = home_of(runtime, lock);
  if (!comm::wait_policy.threaded && held_locks().contains(lock))
    comm::fail("this PE holds the lock at ", static_cast<void*>(lock), " already");
  const Name name = current_call;
  const std::uint32_t before = pshmem_uint32_atomic_fetch_add(lock, one_ticket, home);
  const Ticket mine = next_in(before);
  // The further back in the queue, the longer a PE leaves the home PE alone.
  const auto least_turn = std::chrono::microseconds(runtime.router().workers() != nullptr ? 5 : 0);
  auto ahead = static_cast<Ticket>(mine - served_in(before));
  Clock::time_point last_look = now();
  runtime.router().await(
      [&] {
        if (ahead != 0 && now() - last_look >= (ahead - 1) * least_turn) {
          ahead = static_cast<Ticket>(mine - served_in(pshmem_uint32_atomic_fetch(lock, home)));
          last_look = now();
        }
        current_call = name;
        return ahead == 0;
      },
      [&] {
        return comm::Wait{comm::Wait::Kind::value,
                          concat("for the lock at ", static_cast<void*>(lock))};
      });
  runtime.router().acquire();
  held_locks().add(lock, mine);
}

bool take_if_free(Runtime& runtime, std::uint32_t* lock) {
  const int home = home_of(runtime, lock);
  const std::uint32_t seen = pshmem_uint32_atomic_fetch(lock, home);
  if (next_in(seen) != served_in(seen) ||
      pshmem_uint32_atomic_compare_swap(lock, seen, seen + one_ticket, home) != seen)
    return false;
  runtime.router().acquire();
  held_locks().add(lock, next_in(seen));
  return true;
}

void end_turn(Runtime& runtime, std::uint32_t* lock) {
  const int home = home_of(runtime, lock);
  const Ticket mine = held_locks().take(lock);
  pshmem_quiet();
  // When the low half wraps round, its carry must not reach the high one. The add fetches, so that
  // it does not linger in a batch.
  pshmem_uint32_atomic_fetch_add(lock, mine == one_ticket - 1 ? 1 - one_ticket : 1, home);
}

}  // namespace
}  // namespace twill::api::fortran

using namespace twill::api;
using namespace twill::api::fortran;

TWILL_FORTRAN(void, shmem_set_lock, std::uint32_t* lock) {
  TWILL_KEEP_NAME;
  with_runtime("shmem_set_lock", [&](Runtime& runtime) { await_turn(runtime, lock); });
}

TWILL_FORTRAN(Integer, shmem_test_lock, std::uint32_t* lock) {
  TWILL_KEEP_NAME;
  return with_runtime("shmem_test_lock",
                      [&](Runtime& runtime) { return take_if_free(runtime, lock) ? 0 : 1; });
}

TWILL_FORTRAN(void, shmem_clear_lock, std::uint32_t* lock) {
  TWILL_KEEP_NAME;
  with_runtime("shmem_clear_lock", [&](Runtime& runtime) { end_turn(runtime, lock); });
}
