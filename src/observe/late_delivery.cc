#include "observe/late_delivery.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <set>

#include "base/hash.h"
#include "base/signals.h"
#include "net/failure.h"

namespace twill::observe {
namespace {

using namespace std::chrono_literals;

// A program may wait for a put with no quiet, even outside the library.
constexpr auto longest_hold = 10ms;
constexpr std::uint64_t reads_between_deliveries = 64;
// Long enough for another PE to act on what has overtaken an operation.
constexpr auto pause_length = 2ms;
constexpr std::uint64_t certain_pauses = 8;
constexpr std::size_t most_held = 4096;
constexpr std::size_t most_copied = 16 << 20;

auto destination_of(const Operation& operation) {
  return std::pair(operation.context, operation.pe);
}

}  // namespace

LateDelivery::LateDelivery(const comm::Router& router, unsigned seed)
    : router_(router), random_(mix(seed, static_cast<unsigned>(router.my_pe()))) {
  const BlockedSignals blocked(Faults::handled);
  thread_ = std::thread(&LateDelivery::serve, this);
}

bool LateDelivery::intercept(const Operation& operation) {
  const std::lock_guard lock(mutex_);
  const Kind kind = operation.kind;
  ++calls_;
  if (can_hold(operation)) {
    hold(operation);
    return true;
  }
  if (kind == Kind::fence) {
    latest_fence_[operation.context] = calls_;
  } else if (completes(kind)) {
    // Nothing may be left for memory that is freed.
    const bool is_for_all = operation.context == nullptr || kind == Kind::allocation;
    deliver_if([&](const Held& held) {
      return (is_for_all || held.operation.context == operation.context) &&
             (operation.pes.empty() || std::ranges::count(operation.pes, held.operation.pe) != 0);
    });
  } else if (kind == Kind::wait && operation.mode == comm::Mode::blocking) {
    deliver_writes();
  } else if ((is_transfer(kind) && kind != Kind::get) || kind == Kind::send) {
    const std::uint64_t fence = latest_fence_[operation.context];
    deliver_if([&](const Held& held) {
      return destination_of(held.operation) == destination_of(operation) && held.number < fence &&
             !held.operation.is_pure_read();
    });
  }
  const bool may_be_polling = kind == Kind::get || kind == Kind::fetch || kind == Kind::wait ||
                              kind == Kind::serve || kind == Kind::completion;
  if (may_be_polling && ++reads_ % reads_between_deliveries == 0) deliver_writes();
  if (is_collective(kind) || kind == Kind::unlock || kind == Kind::send ||
      (is_transfer(kind) && !operation.is_pure_read()))
    latest_visible_ = calls_;
  return false;
}

bool LateDelivery::can_hold(const Operation& operation) const {
  const bool returns_data = operation.mode == comm::Mode::blocking && operation.kind != Kind::put;
  return is_transfer(operation.kind) && !returns_data && !operation.at.on_device() &&
         !(operation.flag && operation.flag->on_device()) &&
         !is_in_device_memory(router_, operation.local);
}

void LateDelivery::hold(const Operation& operation) {
  if (held_.size() >= most_held || copied_bytes_ >= most_copied)
    deliver_if([](const Held& /*held*/) { return true; });
  Held& held = held_.emplace_back(Held{operation, {}, calls_, latest_fence_[operation.context]});
  if (!operation.is_pure_read()) writes_due_ = std::min(writes_due_, Clock::now() + longest_hold);
  if (operation.mode != comm::Mode::blocking || operation.bytes() == 0) return;
  const Blocks& blocks = operation.blocks;
  held.copy.resize(operation.bytes());
  for (std::size_t block = 0; block < blocks.count; ++block) {
    std::memcpy(&held.copy[block * blocks.size],
                static_cast<const std::byte*>(operation.local) + blocks.source_offset(block),
                blocks.size);
  }
  held.operation.local = held.copy.data();
  held.operation.blocks.source_stride = static_cast<std::ptrdiff_t>(blocks.size);
  copied_bytes_ += held.copy.size();
}

template <typename Select>
void LateDelivery::deliver_if(const Select& is_due) {
  if (std::ranges::none_of(held_, is_due)) return;
  const auto first = std::stable_partition(held_.begin(), held_.end(), std::not_fn(is_due));
  std::vector<Held> due(std::make_move_iterator(first), std::make_move_iterator(held_.end()));
  held_.erase(first, held_.end());
  if (held_.empty()) writes_due_ = Clock::time_point::max();
  disorder(due);
  for (auto held = due.begin(); held != due.end(); ++held) {
    const Operation& operation = held->operation;
    pause_if_overtaken(*held);
    perform(router_, operation);
    copied_bytes_ -= held->copy.size();
    const auto next = std::next(held);
    const bool has_equal = next != due.end() && next->fence == held->fence &&
                           destination_of(next->operation) == destination_of(operation);
    if (!has_equal && held->number < latest_fence_[operation.context])
      router_.fence(*operation.context);
  }
  if (router_.workers() != nullptr) router_.workers()->flush();
}

void LateDelivery::deliver_writes() {
  deliver_if([](const Held& held) { return !held.operation.is_pure_read(); });
  writes_due_ = Clock::time_point::max();
}

// Mostly the newest goes first, which is the worst for a flag after its data.
void LateDelivery::disorder(std::vector<Held>& due) {
  if (random_() % 4 != 0) {
    std::ranges::reverse(due);
  } else {
    std::ranges::shuffle(due, random_);
  }
  std::map<std::pair<comm::Context*, int>, std::size_t> turn_of;
  for (const Held& held : due) turn_of.try_emplace(destination_of(held.operation), turn_of.size());
  std::ranges::stable_sort(due, {}, [&](const Held& held) {
    return std::pair(turn_of[destination_of(held.operation)], held.fence);
  });
}

// A call site pauses ever less often, so that long loops stay fast.
void LateDelivery::pause_if_overtaken(const Held& held) {
  if (held.operation.is_pure_read()) return;
  if (held.number > latest_visible_) {
    latest_visible_ = held.number;
    return;
  }
  if (std::exchange(paused_for_, latest_visible_) == latest_visible_) return;
  if (random_() % ++times_overtaken_[held.operation.call.caller] >= certain_pauses) return;
  if (router_.workers() != nullptr) router_.workers()->flush();
  std::this_thread::sleep_for(pause_length);
}

void LateDelivery::drain() {
  const std::lock_guard lock(mutex_);
  std::set<comm::Context*> contexts;
  for (const Held& held : held_) contexts.insert(held.operation.context);
  deliver_if([](const Held& /*held*/) { return true; });
  for (comm::Context* const context : contexts) router_.quiet(*context);
}

void LateDelivery::serve() try {
  pthread_setname_np(pthread_self(), "twill-order");
  for (; !is_stopping_; std::this_thread::sleep_for(longest_hold / 4)) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && Clock::now() > writes_due_) deliver_writes();
  }
} catch (const std::exception& error) {
  net::end_job_for(error);
}

void LateDelivery::stop() {
  is_stopping_ = true;
  thread_.join();
}

}  // namespace twill::observe
