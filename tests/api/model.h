// Checks the library against the model's random programs.
#pragma once

#include <shmem.h>

#include <cstddef>
#include <cstdint>

#include "symmetric.h"

namespace api_test {

class ModelCheck {
 public:
  explicit ModelCheck(Place place);  // Collective.

  // Runs the calling PE's program and checks what it fetched. Other threads may run other checks.
  void run(shmem_ctx_t context, std::uint64_t seed, std::size_t steps);

  // Call this once all PEs have run.
  void expect_memory() const;

 private:
  Longs memory_;
  Numbers expected_;
};

}  // namespace api_test
