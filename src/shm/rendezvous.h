// How the PEs of a host pass each other their memory files: through the first of them, over a
// Unix socket that has no file, and only to the same user's holders of a secret.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "base/handles.h"

namespace twill::shm {

class Rendezvous {
 public:
  // Travels only in the job's own exchange. Anyone can list the socket's name, but not the secret.
  struct Invitation {
    std::uint64_t name = 0;
    std::array<std::uint64_t, 2> secret{};
  };

  // Called with each other member's files, which are closed afterwards.
  using Receiver = std::function<void(std::size_t member, std::span<const int> files)>;

  static constexpr std::size_t max_files = 2;

  // Starts to listen. If it cannot, a later exchange through this PE fails.
  Rendezvous();

  const Invitation& invitation() const { return invitation_; }

  // All `members` call this with member 0's invitation, and get that member's `file`. If it has
  // none, all throw Error. An exchange may follow, once all have returned.
  UniqueFd hand_out(const Invitation& first, std::size_t member, std::size_t members,
                    UniqueFd file);

  // All `members` call this with member 0's invitation and as many files each. Throws Error.
  void exchange(const Invitation& first, std::size_t member, std::size_t members,
                std::span<const int> files, const Receiver& receive);

 private:
  void host(std::size_t members, std::span<const int> files, const Receiver& receive);

  Invitation invitation_;
  UniqueFd listener_;
};

}  // namespace twill::shm
