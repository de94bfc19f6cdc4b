#include "gpu/kernel_service.h"

#include <bit>

#include "base/current_call.h"
#include "base/signals.h"
#include "net/failure.h"

namespace twill::gpu {
namespace {

using namespace std::chrono_literals;
using comm::Mode;
using kernel::Kind;

// A kernel's next request is likely within this, so a batch stays open for it.
constexpr auto batch_patience = 20us;
// Nothing that a kernel does can wake a thread, so an idle one only naps.
constexpr auto spin_time = 1ms;
constexpr auto nap = 100us;
constexpr auto nap_with_only_failures_to_find = 5ms;

static_assert(static_cast<int>(kernel::Amo::bit_xor) == static_cast<int>(AtomicOp::bit_xor));

// The table of heaps follows the control block, and the teams' room follows that.
std::size_t room_offset(int n_pes) {
  return round_up(sizeof(kernel::Control) + static_cast<std::size_t>(n_pes) * sizeof(char*), 4096);
}

std::string describe(const kernel::Failure& failure, const kernel::State& state) {
  const auto number = static_cast<int>(failure.value);
  const auto* const address = std::bit_cast<const void*>(failure.value);
  switch (failure.fault) {
    case kernel::Fault::pe:
      return concat("PE ", number, " is out of range: PEs are numbered from 0 to ",
                    state.identity.n_pes - 1);
    case kernel::Fault::address:
      return concat(
          "the ", failure.size, " bytes at ", address,
          " are not all in the device heap.\nKernels reach only blocks from shmemg_malloc.");
    case kernel::Fault::alignment:
      return concat("the address ", address, " is not aligned to ", failure.size, " bytes");
    case kernel::Fault::comparison:
      return concat("the comparison ", number, " is none of SHMEM_CMP_*");
    case kernel::Fault::signal_op:
      return concat("the signal operation ", number,
                    " is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD");
    case kernel::Fault::root:
      return concat("the root ", number, " is out of range: the team has ", failure.size, " PEs");
    case kernel::Fault::overlap:
      return "dest overlaps source";
    default:
      return unknown_team;
  }
}

}  // namespace

std::size_t KernelService::control_size(int n_pes) {
  return round_up(room_offset(n_pes) + KernelTeams::room_size(n_pes), 4096);
}

KernelService::KernelService(DeviceMemory& memory, DeviceRouter& router, DeviceLink* link,
                             comm::Workers* workers, const kernel::Identity& identity,
                             bool has_gpu_atomics, std::byte* control)
    : router_(router),
      link_(link),
      workers_(workers),
      ring_(*reinterpret_cast<kernel::Ring*>(memory.pin(sizeof(kernel::Ring)).data())),
      teams_(memory.copier(), reinterpret_cast<kernel::Control*>(control),
             control + room_offset(identity.n_pes), identity.n_pes) {
  std::vector<void*> heaps(static_cast<std::size_t>(identity.n_pes));
  for (int pe = 0; pe < identity.n_pes; ++pe)
    heaps[static_cast<std::size_t>(pe)] = router.pointer(0, pe);
  std::byte* const table = control + sizeof(kernel::Control);
  memory.copier().copy(table, heaps.data(), std::span(heaps).size_bytes());
  state_ = {.identity = identity,
            .reachable_pes = identity.n_pes,
            .heap = reinterpret_cast<char*>(memory.heap().data()),
            .heap_size = memory.heap().size(),
            .heaps = reinterpret_cast<char**>(table),
            .ring = reinterpret_cast<kernel::Ring*>(memory.gpu().device_address(&ring_)),
            .control = reinterpret_cast<kernel::Control*>(control),
            .all_mapped = std::ranges::count(heaps, nullptr) == 0,
            .has_gpu_atomics = has_gpu_atomics,
            .has_gpudirect = link != nullptr && link->has_gpudirect()};
  for (std::uint64_t ticket = 0; ticket < kernel::ring_slots; ++ticket)
    stamp(ticket, kernel::opened);
  context_.batch_session = true;
  if (!state_.all_mapped && !workers->network().settings().many_threads)
    workers->admit_any_thread();
  const BlockedSignals for_the_program(Faults::handled);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "twill-kernels");
    current_call = "a kernel's request";
    try {
      run(stop);
    } catch (const std::exception& error) {
      net::end_job_for(error);
    }
  });
}

void KernelService::stop() { thread_ = {}; }

bool KernelService::is_posted(std::uint64_t ticket) const {
  const std::atomic_ref stamp(ring_.slots[ticket % kernel::ring_slots].stamp);
  return stamp.load(std::memory_order_acquire) == ticket * kernel::phases + kernel::posted;
}

void KernelService::stamp(std::uint64_t ticket, kernel::Phase phase) {
  std::atomic_ref(ring_.slots[ticket % kernel::ring_slots].stamp)
      .store(ticket * kernel::phases + phase, std::memory_order_release);
}

void KernelService::run(const std::stop_token& stop) {
  const bool expects_requests = !state_.all_mapped || !state_.has_gpu_atomics;
  Clock::time_point last_request;
  bool has_open_batches = false;
  while (!stop.stop_requested()) {
    report_any_failure();
    if (is_posted(next_)) {
      const std::scoped_lock lock(mutex_);
      for (auto left = kernel::ring_slots; left > 0 && is_posted(next_); --left) serve_next();
      if (!unanswered_.empty()) complete();
      if (std::exchange(is_awaited_, false)) workers_->flush();
      has_open_batches = true;
      last_request = Clock::now();
      continue;
    }
    const Clock::duration idle = Clock::now() - last_request;
    if (!state_.all_mapped) {
      if (idle > batch_patience && std::exchange(has_open_batches, false)) workers_->flush();
      workers_->poll();
    }
    if (idle < spin_time) {
      yield_core();
    } else {
      std::this_thread::sleep_for(expects_requests ? nap : nap_with_only_failures_to_find);
    }
  }
}

void KernelService::drain() {
  if (state_.all_mapped) return;
  const std::scoped_lock lock(mutex_);
  // A kernel that has ended may have posted behind a ticket that a running one still holds.
  std::uint64_t end = next_ + kernel::ring_slots;
  while (end > next_ && !is_posted(end - 1)) --end;
  while (next_ < end) {
    if (is_posted(next_)) {
      serve_next();
    } else {
      complete();
      yield_core();
    }
  }
  complete();
}

void KernelService::serve_next() {
  const std::uint64_t ticket = next_;
  const std::uint64_t index = ticket % kernel::ring_slots;
  kernel::Request& request = ring_.slots[index].request;
  const std::uint64_t end = next_ += request.slots;
  carry_out(request, reinterpret_cast<std::byte*>(ring_.payloads[index]));
  if (request.wants_answer) return unanswered_.push_back(ticket);
  for (std::uint64_t each = ticket; each < end; ++each)
    stamp(each + kernel::ring_slots, kernel::opened);
}

// What wants an answer has it after the next completion, so the gets of many threads share one.
void KernelService::carry_out(kernel::Request& request, std::byte* payload) {
  const Location at{SegmentId::device_heap, request.offset};
  const auto transfer = [&](Mode mode, bool in_place) {
    return DeviceLink::Transfer{context_, at, request.size, request.pe, mode, in_place};
  };
  const auto in_heap = [&] { return reinterpret_cast<std::byte*>(state_.heap) + request.word; };
  if (request.size <= sizeof request.word) payload = reinterpret_cast<std::byte*>(&request.word);
  switch (request.kind) {
    case Kind::announce:
      is_awaited_ = true;
      [[fallthrough]];
    case Kind::put:
      return link_->put(transfer(Mode::blocking, false), payload);
    case Kind::get:
      return link_->get(transfer(Mode::nonblocking, false), payload);
    case Kind::put_in_place:
      return link_->put(transfer(Mode::nonblocking, true), in_heap());
    case Kind::get_in_place:
      return link_->get(transfer(Mode::nonblocking, true), in_heap());
    case Kind::signal:
      is_awaited_ |= !request.wants_answer;
      [[fallthrough]];
    case Kind::atomic:
      return router_.atomic(
          context_, at,
          {static_cast<AtomicOp>(request.amo), static_cast<std::uint8_t>(request.size),
           request.word, request.expected},
          request.wants_answer ? payload : nullptr, request.pe, Mode::nonblocking);
    case Kind::fence:
      return complete();
    case Kind::quiet:
      return;
  }
}

void KernelService::complete() {
  if (context_.touched.any()) {
    link_->complete(context_);
    comm::remote::quiet(*workers_, context_);
  }
  for (const std::uint64_t ticket : unanswered_) stamp(ticket, kernel::answered);
  unanswered_.clear();
}

void KernelService::report_any_failure() const {
  kernel::Failure& failure = ring_.failure;
  if (std::atomic_ref(failure.fault).load(std::memory_order_acquire) == kernel::Fault::none) return;
  fatal(concat(+failure.routine, ", in a kernel: ", describe(failure, state_)));
}

}  // namespace twill::gpu
