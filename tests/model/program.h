// Random programs whose results the standard fixes, for the real library and the simulated fabric.
//
// Every PE gives each origin a region of its own, and all origins add to a few shared counters. So
// anybody can work out every PE's program, and what each PE's memory must hold afterwards.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

namespace model {

using Number = std::int64_t;
using Numbers = std::vector<Number>;

constexpr std::size_t region = 4096;
constexpr std::size_t crowded = 24;  // Most steps fall on so few words, so that they meet.
constexpr std::size_t counters = 4;

// clang-format off
enum class Action : std::uint8_t {
  p, put, put_nbi, iput, put_signal, set, add, bit_xor, count,  // These only write,
  fetch_add, swap, compare_swap, fetch_add_nbi,                 // these do both,
  g, get, get_nbi, iget, fetch,                                 // these only read,
  fence, quiet, pe_quiet, start_session, stop_session           // and these do neither.
};
// clang-format on

struct Step {
  Action action;
  int pe = 0;
  std::size_t index = 0;
  Numbers operands{};
  Numbers found{};  // What the words hold before the step,
  Numbers left{};   // and after it.

  bool fetches() const { return action >= Action::fetch_add && action < Action::fence; }
  bool completes(int target) const {
    return action == Action::quiet || (action == Action::pe_quiet && pe == target);
  }
  // Whether what this step fetched must have come once `later` has been taken.
  bool is_due_after(const Step& later) const {
    return (action != Action::get_nbi && action != Action::fetch_add_nbi) || later.completes(pe);
  }
};

// What may still be under way on a word.
struct Word {
  Number value = 0;
  bool unfenced = false;
  bool incomplete = false;
  bool awaited = false;  // By a non-blocking fetch.
};

inline std::size_t words_of_memory(int pes) {
  return counters + static_cast<std::size_t>(pes) * region;
}

// Writes one origin's program, with just the fences and quiets that make its results certain.
class Author {
 public:
  Author(int origin, int pes, std::uint64_t seed, std::size_t steps)
      : random_(seed * 1009 + as_size(origin)),
        origin_(origin),
        regions_(as_size(pes), std::vector<Word>(region)),
        counters_(as_size(pes), Numbers(counters)) {
    while (program_.size() < steps) {
      // Runs of one action to one PE are what the library batches.
      const auto action = static_cast<Action>(below(static_cast<int>(Action::stop_session) + 1));
      const auto pe = static_cast<int>(below(regions_.size()));
      const bool is_run = action < Action::fence && below(8) == 0;
      for (std::size_t left = is_run ? below(40) + 1 : 1; left > 0; --left) add(action, pe, is_run);
    }
    order(Action::stop_session, 0);
    order(Action::quiet, 0);
  }

  const std::vector<Step>& program() const { return program_; }

  // Enters the program's effects on a PE into an image of that PE's memory.
  void apply(int pe, Numbers& memory) const {
    for (std::size_t i = 0; i < counters; ++i) memory[i] += counters_[as_size(pe)][i];
    for (std::size_t i = 0; i < region; ++i) memory[base() + i] = regions_[as_size(pe)][i].value;
  }

 private:
  static std::size_t as_size(int number) { return static_cast<std::size_t>(number); }
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t base() const { return counters + as_size(origin_) * region; }

  void order(Action action, int pe) {
    program_.push_back({action, pe});
    if (action > Action::pe_quiet) return;
    std::erase_if(busy_, [&](const std::pair<int, Word*>& entry) {
      if (action == Action::pe_quiet && entry.first != pe) return false;
      entry.second->unfenced = false;
      if (action == Action::fence) return false;
      entry.second->incomplete = entry.second->awaited = false;
      return true;
    });
  }

  void add(Action action, int pe, bool scattered) {
    if (action >= Action::fence) return order(action, pe);
    if (action == Action::count) {
      // Counter 0 takes the signals.
      program_.push_back({action, pe, 1 + below(counters - 1)});
      ++counters_[as_size(pe)][program_.back().index];
      return;
    }
    const bool strided = action == Action::iput || action == Action::iget;
    const bool many = strided || action == Action::put || action == Action::put_nbi ||
                      action == Action::put_signal || action == Action::get ||
                      action == Action::get_nbi;
    const std::size_t count = many ? 1 + below(below(12) == 0 && !strided ? 3000 : 6) : 1;
    const std::size_t first = below(scattered ? 1000 : crowded);
    std::vector<Word*> words;
    for (std::size_t i = 0; i < count; ++i) {
      words.push_back(&regions_[as_size(pe)][first + (strided ? 2 * i : i)]);
    }
    make_certain(action, pe, words);
    Step step{action, pe, base() + first};
    for (Word* word : words) {
      touch(step, *word);
      step.left.push_back(word->value);
    }
    if (action == Action::put_signal) ++counters_[as_size(pe)][0];
    program_.push_back(std::move(step));
  }

  void make_certain(Action action, int pe, const std::vector<Word*>& words) {
    const auto any = [&](bool Word::*flag) {
      return std::ranges::any_of(words, [&](const Word* word) { return word->*flag; });
    };
    const bool writes = action < Action::g;
    if (writes ? any(&Word::awaited) : any(&Word::incomplete)) {
      order(below(2) == 0 ? Action::quiet : Action::pe_quiet, pe);
    } else if (writes && any(&Word::unfenced)) {
      order(Action::fence, pe);
    }
  }

  void touch(Step& step, Word& word) {
    const auto operand = static_cast<Number>(random_() >> 24);
    step.operands.push_back(operand);
    step.found.push_back(word.value);
    if (!word.incomplete && !word.awaited) busy_.emplace_back(step.pe, &word);
    if (step.action == Action::get_nbi || step.action == Action::fetch_add_nbi) word.awaited = true;
    if (step.action >= Action::g) return;
    word.unfenced = word.incomplete = true;
    if (step.action == Action::add || step.action == Action::fetch_add ||
        step.action == Action::fetch_add_nbi) {
      word.value += operand;
    } else if (step.action == Action::bit_xor) {
      word.value ^= operand;
    } else if (step.action != Action::compare_swap || operand % 2 == 0) {
      word.value = operand;
    }
  }

  std::mt19937_64 random_;
  int origin_;
  std::vector<std::vector<Word>> regions_;
  std::vector<Numbers> counters_;
  std::vector<std::pair<int, Word*>> busy_;
  std::vector<Step> program_;
};

}  // namespace model
