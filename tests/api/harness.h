// What the API tests share. Every PE runs every test, so a test uses EXPECT and never ASSERT: a PE
// that left early would leave the others waiting.
#pragma once

#include <gtest/gtest.h>
#include <shmemx.h>

#include <climits>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "elements.h"
#include "routine.h"
#include "symmetric.h"

namespace api_test {

// What the command line says of the job's layout.
struct Layout {
  int pes_per_node = 0;  // 0 means all of them.
  int nodes = INT_MAX;   // Once each has had its share, dealing starts again at the first.
  bool shares_memory = true;
  std::string provider;
  std::string libfabric_folder;
  std::uint64_t seed = 1;
  bool emulated = false;

  bool on_my_node(int pe) const;
  bool is_mapped(int pe) const;
};
Layout& layout();

int me();
int n_pes();
int right_of(int pe);
int left_of(int pe);

// A PE number or count, for use as an index or seed.
inline std::size_t as_size(int number) { return static_cast<std::size_t>(number); }

// How often to repeat something in search of a race: a tenth as often on an emulated machine.
template <typename Count>
Count repeats(Count usual) {
  return layout().emulated ? (usual + 9) / 10 : usual;
}

// For EXPECT_TRUE. These name the first element that differs.
testing::AssertionResult same(const Numbers& actual, const Numbers& expected);
testing::AssertionResult same(const Bytes& actual, const Bytes& expected);

void for_each_place(const std::function<void(Place)>& test);
void for_each_route(const std::function<void(const Route&)>& test);

void sleep_ms(int milliseconds);

// Waits until an element has a value, without calling the library.
void await_outside_library(const Symmetric& array, std::size_t index, Number value);

std::size_t resident_bytes();

// A strided split that must succeed, destroyed at the end of its scope.
class Team {
 public:
  Team(shmem_team_t parent, int start, int stride, int size);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { shmem_team_destroy(handle_); }

  static Team reversed_world() { return {SHMEM_TEAM_WORLD, n_pes() - 1, -1, n_pes()}; }

  shmem_team_t handle() const { return handle_; }

 private:
  shmem_team_t handle_ = SHMEM_TEAM_INVALID;
};

// A context whose creation must succeed.
class Context {
 public:
  explicit Context(long options = 0, shmem_team_t team = SHMEM_TEAM_WORLD);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { shmem_ctx_destroy(handle_); }

  shmem_ctx_t handle() const { return handle_; }

 private:
  shmem_ctx_t handle_ = SHMEM_CTX_INVALID;
};

}  // namespace api_test
