// Steps of start-up that succeed on all PEs or fail on all, with one message for the whole job.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <string>
#include <thread>
#include <vector>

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

template <typename Card>
struct Attempt {
  std::vector<Card> cards;  // What each PE's step returned, or zeros.
  std::optional<int> first_failed;
  std::string cause;  // Of this PE's failure.
};

template <typename Step>
auto attempt_on_all_pes(bootstrap::Job& job, const Step& step) {
  using Card = decltype(step());
  struct Outcome {
    Card card;
    bool failed;
  };
  // The padding is sent too.
  Outcome mine;
  std::memset(static_cast<void*>(&mine), 0, sizeof mine);
  Attempt<Card> attempt;
  try {
    mine.card = step();
  } catch (const std::exception& error) {
    attempt.cause = error.what();
    mine.failed = true;
  }
  attempt.cards.reserve(static_cast<std::size_t>(job.size()));
  for (const Outcome& outcome : job.allgather(mine)) {
    if (outcome.failed && !attempt.first_failed)
      attempt.first_failed = static_cast<int>(attempt.cards.size());
    attempt.cards.push_back(outcome.card);
  }
  return attempt;
}

// Returns what `step` returned on each PE. If it threw on any, the job ends.
template <typename Step>
auto on_all_pes(bootstrap::Job& job, const Step& step) {
  auto attempt = attempt_on_all_pes(job, step);
  if (attempt.first_failed) fail_together(job, *attempt.first_failed, attempt.cause);
  return std::move(attempt.cards);
}

// Every PE's `card` in order, padded with zeros to the longest of `sizes`.
inline std::vector<std::byte> gather_cards(bootstrap::Job& job, std::vector<std::byte> card,
                                           std::span<const std::size_t> sizes) {
  card.resize(*std::max_element(sizes.begin(), sizes.end()));
  std::vector<std::byte> all(card.size() * sizes.size());
  job.allgather_bytes(card, all, {});
  return all;
}

// The same as on_all_pes, for a step that returns bytes of any length.
template <typename Step>
std::vector<std::byte> cards_of_all_pes(bootstrap::Job& job, const Step& step) {
  std::vector<std::byte> card;
  const auto sizes = on_all_pes(job, [&] { return (card = step()).size(); });
  return gather_cards(job, std::move(card), sizes);
}

}  // namespace twill::runtime
