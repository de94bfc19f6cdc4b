#include "observe/race_detector.h"

#include <gtest/gtest.h>

namespace twill::observe {
namespace {

using Type = RaceEvent::Type;
using Events = std::vector<RaceEvent>;

constexpr int pes = 3;
constexpr int sender = 0;
constexpr int receiver = 1;
constexpr int straggler = 2;
constexpr std::uint64_t first_word = 8;
constexpr std::uint64_t second_word = 16;

// A word's address also stands for the site that writes it.
RaceEvent name_of_put(std::uint64_t word) {
  RaceEvent event{.type = Type::site_name, .pe = sender, .site = word};
  event.remote.start = 'a' + word;
  return event;
}

RaceEvent put(std::uint64_t word) {
  return {.writes_remote = true,
          .pe = sender,
          .target = receiver,
          .site = word,
          .context = 1,
          .remote = {word, 8}};
}

RaceEvent wait_for(std::uint64_t word) {
  return {.type = Type::waited, .pe = receiver, .target = receiver, .remote = {word, 8}};
}

RaceEvent enter(int pe) { return {.type = Type::enter, .pe = pe}; }
RaceEvent leave(int pe) { return {.type = Type::leave, .pe = pe, .target = pes}; }

// Of events between two barriers, if the straggler leaves the first after `delay` of them.
std::vector<std::string> reports_on(Events events, std::size_t delay) {
  std::vector<std::string> reports;
  RaceDetector detector(
      pes, [](std::uint64_t word) { return "word " + std::to_string(word); },
      [&](const std::string& message) { reports.push_back(message); });
  const auto take = [&](const Events& some) {
    for (const RaceEvent& event : some) detector.take(event);
  };
  events.insert(events.begin() + static_cast<std::ptrdiff_t>(delay), leave(straggler));
  take({name_of_put(first_word), name_of_put(second_word)});
  take({enter(sender), enter(receiver), enter(straggler), leave(sender), leave(receiver)});
  take(events);
  take({enter(sender), enter(receiver), enter(straggler)});
  take({leave(sender), leave(receiver), leave(straggler)});
  return reports;
}

TEST(RaceDetector, TwoFlagsNeedNoFenceHoweverLateAThirdPeLeavesTheBarrier) {
  const Events events{put(first_word), put(second_word), wait_for(second_word),
                      wait_for(first_word)};
  for (std::size_t delay = 0; delay <= events.size(); ++delay)
    EXPECT_EQ(reports_on(events, delay), std::vector<std::string>{}) << "delay " << delay;
}

TEST(RaceDetector, AFlagAfterDataNeedsAFenceHoweverLateAThirdPeLeavesTheBarrier) {
  const Events events{put(first_word), put(second_word), wait_for(second_word)};
  for (std::size_t delay = 0; delay <= events.size(); ++delay) {
    const std::vector<std::string> reports = reports_on(events, delay);
    ASSERT_EQ(reports.size(), 1U) << "delay " << delay;
    EXPECT_TRUE(reports.front().starts_with("possible race on word 8 of PE 1")) << reports.front();
  }
}

}  // namespace
}  // namespace twill::observe
