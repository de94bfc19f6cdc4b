// Steps of start-up that succeed on all PEs or fail on all, with one message for the whole job.
// Each is one exchange, whose size does not depend on the job's.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <thread>

#include "bootstrap/job.h"
#include "comm/call.h"

namespace twill::runtime {

// For a fault that all PEs know of. PE `speaker` reports it.
[[noreturn]] inline void fail_together(const bootstrap::Job& job, int speaker,
                                       const std::string& cause) {
  if (job.rank() == speaker) comm::fail(cause);
  // The launcher ends this PE once the speaker has been heard.
  std::this_thread::sleep_for(std::chrono::seconds(4));
  end_job(1);
}

// Stands for none where a PE's number travels.
inline constexpr int no_pe = -1;

struct Attempt {
  std::optional<int> first_failed;
  std::string cause;  // Of this PE's failure.
};

// Replaces `value`, which `step` may set, by that of all PEs. `merge` takes the value of some PEs
// and that of the next higher ones, and returns that of both.
template <typename Step, typename Value, typename Merge>
Attempt attempt_on_all_pes(bootstrap::Job& job, const Step& step, Value& value,
                           const Merge& merge) {
  static_assert(std::has_unique_object_representations_v<Value>, "padding would be sent too");
  struct Outcome {
    Value value;
    int first_failed;
  };
  bootstrap::Bytes mine(sizeof(Outcome));
  const auto outcome_in = [](bootstrap::Bytes& bytes) -> Outcome& {
    return *reinterpret_cast<Outcome*>(bytes.data());
  };
  Attempt attempt;
  try {
    step();
    outcome_in(mine).first_failed = no_pe;
  } catch (const std::exception& error) {
    attempt.cause = error.what();
    outcome_in(mine).first_failed = job.rank();
  }
  outcome_in(mine).value = value;
  bootstrap::Bytes all = bootstrap::reduce(
      job.edges(), std::move(mine), [&](bootstrap::Bytes& lower, const bootstrap::Bytes& higher) {
        Outcome& both = outcome_in(lower);
        const Outcome& next = bootstrap::records_in<Outcome>(higher).front();
        both.value = merge(both.value, next.value);
        if (both.first_failed == no_pe) both.first_failed = next.first_failed;
      });
  value = outcome_in(all).value;
  if (const int pe = outcome_in(all).first_failed; pe != no_pe) attempt.first_failed = pe;
  return attempt;
}

template <typename Step>
Attempt attempt_on_all_pes(bootstrap::Job& job, const Step& step) {
  char nothing = 0;
  return attempt_on_all_pes(job, step, nothing, std::ranges::max);
}

// The same, but if the step threw on any PE, the job ends.
template <typename... Arguments>
void on_all_pes(bootstrap::Job& job, Arguments&&... arguments) {
  const Attempt attempt = attempt_on_all_pes(job, std::forward<Arguments>(arguments)...);
  if (attempt.first_failed) fail_together(job, *attempt.first_failed, attempt.cause);
}

// Of a run of PEs: what the first has, and the first that has something else.
template <typename Card>
struct Comparison {
  Card first{};
  Card other{};
  std::int64_t first_pe = 0;
  std::int64_t other_pe = no_pe;

  static Comparison of(int pe, const Card& card) { return {card, {}, pe, no_pe}; }

  static Comparison merge(const Comparison& lower, const Comparison& higher) {
    if (lower.other_pe != no_pe) return lower;
    if (higher.first != lower.first)
      return {lower.first, higher.first, lower.first_pe, higher.first_pe};
    return {lower.first, higher.other, lower.first_pe, higher.other_pe};
  }

  std::optional<int> dissenter() const {
    return other_pe == no_pe ? std::nullopt : std::optional(static_cast<int>(other_pe));
  }
};

}  // namespace twill::runtime
