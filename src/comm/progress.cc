// How the engine's operations complete, or are found to have failed.
#include <algorithm>

#include "comm/call.h"
#include "comm/engine.h"

namespace twill::comm {

using namespace std::chrono_literals;

void Engine::progress() {
  constexpr unsigned polls_between_clock_reads = 32;
  const unsigned polls = polls_.load(std::memory_order_relaxed) + 1;
  polls_.store(polls, std::memory_order_relaxed);
  std::array<fabric::Completion, 16> completions;
  for (int count = completions.size(), rounds = 0; count == completions.size() && rounds < 8;
       ++rounds) {
    count = endpoint_.poll(completions);
    if (count < 0) [[unlikely]]
      return fail_operation();
    for (const auto& completion : std::span(completions).first(static_cast<std::size_t>(count))) {
      // Some providers report injected operations too.
      if (completion.request != nullptr)
        complete(*static_cast<Operation*>(completion.request), completion.size);
    }
  }
  if (messenger_.has_retries()) [[unlikely]]
    messenger_.retry();
  messenger_.read_rings();
  if (!announced_.empty()) [[unlikely]]
    withdraw_announcements();
  if (tick_due_.load(std::memory_order_relaxed)) [[unlikely]]
    tick();
  if (polls % polls_between_clock_reads == 0) [[unlikely]]
    put_off_helper();
}

void Engine::complete(Operation& operation, std::size_t size) {
  if (operation.kind == Operation::Kind::receive) return messenger_.on_received(operation, size);
  if (operation.kind != Operation::Kind::send) {
    Peer& peer = *operation.peer;
    const bool atomic = operation.kind == Operation::Kind::atomic;
    if (!operation.result.empty()) {
      const void* const fetched =
          atomic ? static_cast<void*>(&operation.words.result) : operation.buffer;
      shm::copy(operation.result.data(), fetched, operation.result.size());
    }
    if (atomic) --peer.atomics_pending;
    peer.pending.remove(operation);
    peer.heard = true;
  }
  if (operation.buffer != nullptr) buffers_.give_back(operation.buffer);
  operations_.give_back(operation);
}

void Engine::fail_operation() {
  const fabric::Failure failure = endpoint_.take_failure();
  if (departures_expected_) return;
  // If the peer has died, its launcher knows the cause, and should be the one to end the job.
  std::this_thread::sleep_for(1500ms);
  const Peer* const peer =
      failure.request == nullptr ? nullptr : static_cast<Operation*>(failure.request)->peer;
  fail("an operation ", peer != nullptr ? concat("to PE ", peer->pe, " ") : "", "over ",
       choice().provider, " on ", choice().device, " failed: ", failure.cause,
       ".\nThe PE has died, or the link to it is down. `oshrun oshinfo --check` tests the links.");
}

// A program that adds to its batches between tests is still streaming; one that does not is
// waiting.
void Engine::progress_while_waiting() {
  if (std::exchange(operations_at_poll_, bursts_.operations()) == bursts_.operations()) {
    bursts_.end_run();
    messenger_.close_all_batches();
  }
  progress();
}

void Engine::poll() {
  const Guard guard(lock_, std::try_to_lock);
  if (guard) progress_while_waiting();
}

void Engine::flush() {
  const Guard guard(lock_);
  bursts_.end_run();
  messenger_.close_all_batches();
}

void Engine::pause(Guard& guard, Waiter& waiter, Peer& peer) {
  ++peer.paused_threads;
  guard.unlock();
  if (lock_.is_contended()) std::this_thread::yield();
  waiter.pause_after_poll([&] {
    return Wait{Wait::Kind::network,
                concat("for PE ", peer.pe, " to answer over ", choice().provider)};
  });
  guard.lock();
  --peer.paused_threads;
}

void Engine::await(Guard& guard, const Ticket& ticket) {
  if (ticket.done()) return;
  for (Waiter waiter;; pause(guard, waiter, *ticket.peer)) {
    progress_while_waiting();
    if (ticket.done()) return;
  }
}

Engine::Ticket Engine::start_completing(Guard& guard, Peer& peer) {
  for (Waiter waiter; !messenger_.ask_for_answer(peer); pause(guard, waiter, peer)) progress();
  // Other threads may send more while this one waits, and will not have asked for answers.
  const std::uint64_t batches = peer.batches_sent;
  if (peer.writes_unconfirmed) confirm_writes(guard, peer);
  return {&peer, peer.pending.issued(), batches};
}

void Engine::await_cpu_work(Guard& guard, Peer& peer) {
  if (!peer.has_cpu_work()) return;
  for (Waiter waiter; !messenger_.ask_for_answer(peer); pause(guard, waiter, peer)) progress();
  await(guard, {&peer, peer.atomics_pending != 0 ? peer.pending.issued() : 0, peer.batches_sent});
}

void Engine::complete_peers(Guard& guard, std::span<const int> pes) {
  bursts_.end_run();
  std::vector<Ticket> tickets;
  tickets.reserve(pes.size());
  // Another thread may change `pes` as soon as this one waits.
  for (const int pe : pes) tickets.push_back({&messenger_.peer(pe), 0, 0});
  for (Ticket& ticket : tickets) {
    Peer& peer = *ticket.peer;
    if (peer.writes_since_quiet != 0)
      peer.writes_before_quiet = std::exchange(peer.writes_since_quiet, 0);
    ticket = start_completing(guard, peer);
  }
  for (const Ticket& ticket : tickets) await(guard, ticket);
}

// Peers leave the list only when they are quiet: another thread's quiet may depend on it.
void Engine::quiet(Context& context) {
  Guard guard(lock_);
  complete_peers(guard, context.touched);
  std::erase_if(context.touched, [&](int pe) {
    const bool quiet = messenger_.peer(pe).is_quiet();
    context.is_touched[static_cast<std::size_t>(pe)] = !quiet;
    return quiet;
  });
  context.any_touched.store(!context.touched.empty(), std::memory_order_release);
}

void Engine::quiet_pes(const Context& context, std::span<const int> pes) {
  Guard guard(lock_);
  std::vector<int> used;
  std::copy_if(pes.begin(), pes.end(), std::back_inserter(used),
               [&](int pe) { return context.has_touched(pe); });
  complete_peers(guard, used);
}

void Engine::release_sources(Context& context) {
  Guard guard(lock_);
  for (const int pe : context.touched) {
    Peer& peer = messenger_.peer(pe);
    await(guard, {&peer, peer.pending.issued(), 0});
    context.is_touched[static_cast<std::size_t>(pe)] = false;
  }
  context.touched.clear();
  context.any_touched.store(false, std::memory_order_release);
}

void Engine::tick() {
  tick_due_.store(false, std::memory_order_relaxed);
  messenger_.close_all_batches();
  constexpr auto interval = 250ms;
  const Clock::time_point now = last_tick_ = Clock::now();
  if (now - last_audit_ < interval || departures_expected_) return;
  // Time for which the whole job was suspended does not count.
  audit(std::min<Clock::duration>(now - std::exchange(last_audit_, now), 4 * interval));
}

// RxM reports nothing when a link is cut. A peer that computes still answers, through its helper.
void Engine::audit(Clock::duration elapsed) {
  for (Peer* const peer : messenger_.known_peers()) {
    const bool heard = std::exchange(peer->heard, false);
    peer->silent_for =
        heard || !peer->owes_answer() ? Clock::duration{} : peer->silent_for + elapsed;
    if (peer->silent_for >= settings_.timeout) {
      fail(
          "PE ", peer->pe, " has not answered for ", settings_.timeout.count(), " s over ",
          choice().provider, " on ", choice().device, " (", choice().address,
          ").\nCheck the link with `oshrun oshinfo --check`, choose another with SHMEM_OFI_DOMAIN, "
          "or raise SHMEM_OFI_TIMEOUT.");
    }
    if (peer->unproven && !heard) messenger_.ping(*peer);
  }
}

}  // namespace twill::comm
