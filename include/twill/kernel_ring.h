// A kernel's end of the ring to the host: requests, and reports of mistakes.
//
// Invariant: a thread holds one ticket at a time, and waits only for earlier tickets or for its own
// answer. So the ring moves on however many threads are resident.
#ifndef TWILL_KERNEL_RING_H
#define TWILL_KERNEL_RING_H

#include "kernel_primitives.h"

namespace twill::kernel {

// The host ends the job. A trap here would let the program fail first, with a vaguer message.
[[noreturn]] TWILL_OUTLINE void fail(const char* routine, Fault fault, uint64_t value,
                                     uint64_t size = 0) {
  if (state.n_pes == 0) {
    __assert_fail(
        "this GPU is not prepared for kernels. Call cudaSetDevice, and then "
        "shmem_init_thread with SHMEM_DEVICE_KERNEL_INIT",
        "twill", 0, routine);
  }
  if (count_up(state.control->failures) == 0) {
    Failure& failure = state.ring->failure;
    failure.value = value;
    failure.size = size;
    for (size_t i = 0; i + 1 < sizeof failure.routine && routine[i] != '\0'; ++i)
      failure.routine[i] = routine[i];
    store_release(reinterpret_cast<uint32_t*>(&failure.fault), static_cast<uint32_t>(fault));
  }
  for (;;) __nanosleep(1000000);
}

class Ticket {
 public:
  // Waits until the slot is free.
  template <typename Group = Thread>
  static TWILL_INLINE Ticket take() {
    Ticket ticket(0);
    if (Group::rank() == 0) {
      ticket.number_ = count_up(state.control->tickets);
      ticket.await(opened);
    }
    return Ticket(Group::share(ticket.number_));
  }

  TWILL_INLINE Request& request() const { return slot().request; }
  TWILL_INLINE void* data(size_t size) const {
    if (size <= sizeof(uint64_t)) return &request().word;
    return state.ring->payloads[number_ % ring_slots];
  }
  TWILL_INLINE void post() const { store_release(&slot().stamp, number_ * phases + posted); }
  // Each look crosses the bus.
  TWILL_INLINE void await(Phase phase) const {
    for (Backoff backoff(0); load_acquire(&slot().stamp) != number_ * phases + phase;)
      backoff.pause();
  }
  // After an answer.
  TWILL_INLINE void give_back() const {
    store_release(&slot().stamp, (number_ + ring_slots) * phases + opened);
  }

 private:
  TWILL_INLINE explicit Ticket(uint64_t number) : number_(number) {}
  TWILL_INLINE Slot& slot() const { return state.ring->slots[number_ % ring_slots]; }

  uint64_t number_;
};

// Returns the answer's word, if the request wants one.
TWILL_OUTLINE uint64_t ask(Kind kind, bool wants_answer, int pe = 0, size_t offset = 0,
                           size_t size = 0, uint64_t word = 0, Amo amo = {},
                           uint64_t expected = 0) {
  const Ticket ticket = Ticket::take();
  ticket.request() = {kind, amo, wants_answer, pe, offset, size, word, expected};
  ticket.post();
  if (!wants_answer) return 0;
  ticket.await(answered);
  word = load(&ticket.request().word);
  ticket.give_back();
  return word;
}

TWILL_INLINE size_t heap_offset(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(state.heap);
}

TWILL_INLINE bool is_in_heap(const void* address, size_t size) {
  return heap_offset(address) < state.heap_size && size <= state.heap_size - heap_offset(address);
}

// A put or a get. `local` is free, or filled, once the group has met again.
template <typename Group>
TWILL_OUTLINE void transfer(Kind kind, size_t offset, char* local, size_t size, int pe) {
  const bool is_get = kind == Kind::get;
  if (state.has_gpudirect && size >= least_in_place && is_in_heap(local, size)) {
    if (Group::rank() == 0) {
      ask(is_get ? Kind::get_in_place : Kind::put_in_place, true, pe, offset, size,
          heap_offset(local));
    }
    return;
  }
  for (size_t done = 0, piece = 0; done < size; done += piece) {
    // Pieces end on a word, so that a wait never sees half of one.
    piece = slot_payload - (offset + done) % sizeof(uint4);
    if (piece > size - done) piece = size - done;
    const Ticket ticket = Ticket::take<Group>();
    if (!is_get) copy<Group>(ticket.data(piece), local + done, piece);
    Group::meet();
    if (Group::rank() == 0) {
      Request& request = ticket.request();
      request.kind = kind;
      request.wants_answer = is_get;
      request.pe = pe;
      request.offset = offset + done;
      request.size = piece;
      ticket.post();
      if (is_get) ticket.await(answered);
    }
    if (!is_get) continue;
    Group::meet();
    copy<Group, Source::remote>(local + done, ticket.data(piece), piece);
    Group::meet();
    if (Group::rank() == 0) ticket.give_back();
  }
}

}  // namespace twill::kernel

#endif
