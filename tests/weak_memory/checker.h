// Runs a few threads many times over, in the orders and with the stale loads that the C++ memory
// model allows. Relacy does the search; this keeps its macros away from the library's code.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace checker {

// A fault to put into the code under test, to show that the search would find one.
enum class Weakening : std::uint8_t { none, no_release, no_acquire, no_membarrier };

struct Scenario {
  // Memory outside these ranges is not modelled. Each run starts from what the memory holds.
  std::vector<std::span<const std::byte>> atomics;
  std::vector<std::span<const std::byte>> data;  // Accesses with no order between them are a fault.
  std::vector<std::function<void()>> threads;    // At most three.
  std::function<void()> in_the_end = [] {};
  bool is_too_long_to_exhaust = false;  // It then gets only random runs.
};

// Nothing if no run fails, or else the history of one that does.
std::optional<std::string> find_fault(const Scenario& scenario, Weakening weakening);

// The rest is for the scenario's threads.
void require(bool condition);
void yield();
// In place of the thread pointer. The first thread shares its own with the code that sets up.
const void* thread_pointer();

enum class Change : std::uint8_t { swap, add, bit_and, bit_or, bit_xor };

bool is_modelled(const void* address);
std::uint64_t load(const void* word, std::size_t size, std::memory_order order);
void store(void* word, std::size_t size, std::uint64_t value, std::memory_order order);
// Both return the old value.
std::uint64_t change(void* word, std::size_t size, Change how, std::uint64_t operand,
                     std::memory_order order);
std::uint64_t compare_swap(void* word, std::size_t size, std::uint64_t expected,
                           std::uint64_t value);
// Word by word. An atomic word is loaded or stored as a CPU would: relaxed.
void copy(void* to, const void* from, std::size_t size);
void fence(std::memory_order order);
void membarrier();

void lock(const void* mutex);
bool try_lock(const void* mutex);
void unlock(const void* mutex);

}  // namespace checker
