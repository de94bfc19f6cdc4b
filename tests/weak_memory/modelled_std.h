// Included before the library's code, this hands its atomics, fences, copies and mutexes to the
// checker with no change to that code: inside the namespace twill, `std::` finds these first.
#pragma once

#include <linux/membarrier.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <type_traits>

#include "checker.h"

namespace twill {
namespace std {

using namespace ::std;

template <typename T>
class atomic_ref {
 public:
  explicit atomic_ref(T& word) : word_(&word) {}

  T load(memory_order order = memory_order_seq_cst) const {
    if (!checker::is_modelled(word_)) return *word_;
    return from_bits(checker::load(word_, size, order));
  }
  void store(T value, memory_order order = memory_order_seq_cst) const {
    if (checker::is_modelled(word_)) return checker::store(word_, size, bits(value), order);
    *word_ = value;
  }
  bool compare_exchange_strong(T& expected, T value) const {
    const T old = from_bits(checker::compare_swap(word_, size, bits(expected), bits(value)));
    return ::std::exchange(expected, old) == old;
  }
  T exchange(T value) const { return change(checker::Change::swap, value); }
  T fetch_add(T value) const { return change(checker::Change::add, value); }
  T fetch_and(T value) const { return change(checker::Change::bit_and, value); }
  T fetch_or(T value) const { return change(checker::Change::bit_or, value); }
  T fetch_xor(T value) const { return change(checker::Change::bit_xor, value); }

 private:
  static constexpr size_t size = sizeof(T[1]);

  static uint64_t bits(T value) {
    uint64_t word = 0;
    ::std::memcpy(&word, &value, size);
    return word;
  }
  static T from_bits(uint64_t word) {
    T value{};
    ::std::memcpy(static_cast<void*>(&value), &word, size);
    return value;
  }
  T change(checker::Change how, T value) const {
    if constexpr (is_integral_v<T>) {
      if (!checker::is_modelled(word_) && how == checker::Change::add)
        return ::std::exchange(*word_, static_cast<T>(*word_ + value));
    }
    return from_bits(checker::change(word_, size, how, bits(value), memory_order_seq_cst));
  }

  T* word_;
};

template <typename T>
class atomic {
 public:
  constexpr atomic(T value = {}) : word_(value) {}

  T load(memory_order order = memory_order_seq_cst) const { return ref().load(order); }
  void store(T value, memory_order order = memory_order_seq_cst) { ref().store(value, order); }
  T exchange(T value) { return ref().exchange(value); }
  operator T() const { return load(); }
  void operator=(T value) { store(value); }
  void operator&=(T value) { ref().fetch_and(value); }
  void operator|=(T value) { ref().fetch_or(value); }
  T fetch_add(T value) { return ref().fetch_add(value); }
  void operator++() { ref().fetch_add(1); }
  void operator--() { ref().fetch_add(static_cast<T>(-1)); }

 private:
  atomic_ref<T> ref() const { return atomic_ref<T>(word_); }

  mutable T word_;
};

// One that is not modelled belongs to a single thread.
class mutex {
 public:
  void lock() {
    if (checker::is_modelled(this)) checker::lock(this);
  }
  bool try_lock() { return !checker::is_modelled(this) || checker::try_lock(this); }
  void unlock() {
    if (checker::is_modelled(this)) checker::unlock(this);
  }
};

inline void atomic_thread_fence(memory_order order) { checker::fence(order); }
inline void memcpy(void* to, const void* from, size_t size) { checker::copy(to, from, size); }
inline void memmove(void* to, const void* from, size_t size) { checker::copy(to, from, size); }

}  // namespace std

// Only membarrier is called through this.
inline long syscall(long /*number*/, int command, int /*flags*/, int /*cpu*/) {
  if (command == MEMBARRIER_CMD_PRIVATE_EXPEDITED) checker::membarrier();
  return 0;
}

template <typename Word>
Word modelled_load(const Word* word, int order) {
  return std::atomic_ref(*const_cast<Word*>(word)).load(static_cast<std::memory_order>(order));
}

}  // namespace twill

#define __atomic_load_n modelled_load
#include "base/expected_race.h"
#undef __atomic_load_n

// The checker's threads are all one to the system.
#include "base/clock.h"
#define yield_core checker::yield
#define __builtin_thread_pointer checker::thread_pointer
