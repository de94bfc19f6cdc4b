// How the engine ends its traffic, so that the endpoint can close.
#include "comm/engine.h"

namespace twill::comm {

// A PE that has only been written to, read or sent atomics learns of this one from the ping.
void Engine::drain() {
  Guard guard(lock_);
  const std::vector<int> pes = known_pes();
  for (const int pe : pes) {
    Peer& peer = messenger_.peer(pe);
    for (Waiter waiter; (peer.unproven || traits().sends_credits) && !messenger_.ping(peer);
         pause(guard, waiter, peer))
      progress();
  }
  complete_peers(guard, pes);
}

void Engine::expect_departures() {
  const Guard guard(lock_);
  departures_expected_ = true;
}

// Credits cannot be seen, and reading a message or a credit may send one. Once all else has
// arrived, each end of a connection sends at most one more. So the rounds see off, in turn: the
// watchdog's last questions, the credits for those, one credit each way, and the reading of the
// last.
void Engine::come_to_rest(const std::function<void()>& barrier) {
  constexpr int rounds = 5;
  for (int round = 0; traits().sends_credits && round < rounds; ++round) {
    flush_connections();
    barrier();
  }
  const Guard guard(lock_);
  endpoint_.declare_at_rest();
}

// Reads what has arrived, and waits until all that this PE has sent has arrived too.
void Engine::flush_connections() {
  Guard guard(lock_);
  const bool expected = std::exchange(departures_expected_, false);
  const std::vector<int> pes = known_pes();
  for (const int pe : pes) {
    progress();
    // The read that proves writes follows credits too, and draws none.
    messenger_.peer(pe).writes_unconfirmed = true;
  }
  complete_peers(guard, pes);
  departures_expected_ = expected;
}

std::vector<int> Engine::known_pes() const {
  std::vector<int> pes;
  for (const Peer* const peer : messenger_.known_peers()) pes.push_back(peer->pe);
  return pes;
}

}  // namespace twill::comm
