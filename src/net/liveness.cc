#include "net/liveness.h"

#include "base/debuggers.h"
#include "base/error.h"
#include "net/peer.h"

namespace twill::net {

void Liveness::audit(Clock::time_point time) {
  constexpr std::chrono::milliseconds interval(250);
  if (time - last_audit_ < interval || expects_shutdown_) return;
  // Time for which the whole job was suspended does not count.
  const auto elapsed =
      std::min<Clock::duration>(time - std::exchange(last_audit_, time), 4 * interval);
  const Seconds timeout = parts_.network.settings().timeout;
  for (const auto& peer : parts_.peers.all()) {
    SignsOfLife& life = peer->life;
    const bool heard = std::exchange(life.heard_, false);
    const bool owes =
        peer->ordering.awaits_peer() || peer->messages.has_backlog() || life.refusing_;
    life.silent_for_ = heard || !owes ? Clock::duration{} : life.silent_for_ + elapsed;
    if (life.silent_for_ >= timeout && find_stopped_in_debugger()) life.silent_for_ = {};
    if (life.silent_for_ >= timeout) {
      const fabric::Choice& choice = parts_.network.choice();
      throw Error(concat("PE ", peer->pe(), " has not answered for ", timeout.count(), " s over ",
                         choice.provider, " on ", choice.device, " (", choice.address,
                         ").\nCheck the link with `oshrun oshinfo --check`, choose another with ",
                         as_spelt("SHMEM_OFI_DOMAIN"), ", or raise ", as_spelt("SHMEM_OFI_TIMEOUT"),
                         "."));
    }
    if (life.unproven_ && !heard) aggregator_.ping(*peer);
  }
}

}  // namespace twill::net
