// A PE's latest calls, in a ring that all its threads write.
#pragma once

#include "observe/thread_log.h"

namespace twill::observe {

class Timeline {
 public:
  using Ticket = std::uint64_t;

  explicit Timeline(std::size_t bytes)
      : events_(std::max<std::size_t>(bytes / sizeof(Event), 16)) {}

  Ticket begin(const Operation& operation, std::uint32_t thread, std::uint32_t site, Nanos now);
  void end(Ticket ticket, const Operation& operation, bool is_met, Nanos now);

  // In a failing job other threads may still be making calls. `freeze` keeps them out, though each
  // may finish the event that it is writing.
  void freeze() { is_frozen_ = true; }
  void copy_to(Record& record, const ClockMap& clock, Nanos now) const;

 private:
  static constexpr Ticket none = UINT64_MAX;

  // Null once it has been overwritten.
  Event* find(Ticket ticket);

  SparseTable<Event> events_;
  std::atomic<Ticket> next_{0};
  std::atomic<bool> is_frozen_{false};
};

}  // namespace twill::observe
