#include "model.h"

#include <algorithm>
#include <deque>
#include <random>

#include "harness.h"

namespace api_test {
namespace {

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
  Numbers found{};  // What the words hold before the step.
};

// What may still be under way on a word.
struct Word {
  Number value = 0;
  bool unfenced = false;
  bool incomplete = false;
  bool awaited = false;  // By a non-blocking fetch.
};

// Writes one origin's program, with just the fences and quiets that make its results certain.
class Author {
 public:
  Author(int origin, std::uint64_t seed, std::size_t steps)
      : random_(seed * 1009 + as_size(origin)),
        origin_(origin),
        regions_(as_size(n_pes()), std::vector<Word>(region)),
        counters_(as_size(n_pes()), Numbers(counters)) {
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
    for (Word* word : words) touch(step, *word);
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

// Takes one step, fetching into `fetched`.
void perform(const Step& step, shmem_ctx_t ctx, const Longs& memory, long* fetched) {
  long* word = memory.at(step.index);
  const long* values = step.operands.data();
  const std::size_t count = step.operands.size();
  const int pe = step.pe;
  // clang-format off
  switch (step.action) {
    case Action::p: return shmem_p(ctx, word, *values, pe);
    case Action::put: return shmem_put(ctx, word, Numbers(step.operands).data(), count, pe);
    case Action::put_nbi: return shmem_put_nbi(ctx, word, values, count, pe);
    case Action::iput: return shmem_iput(ctx, word, values, 2, 1, count, pe);
    case Action::put_signal:
      return shmem_put_signal(ctx, word, values, count, static_cast<std::uint64_t*>(memory.address()),
                              1, SHMEM_SIGNAL_ADD, pe);
    case Action::set: return shmem_atomic_set(ctx, word, *values, pe);
    case Action::add: return shmem_atomic_add(ctx, word, *values, pe);
    case Action::bit_xor: return shmem_atomic_xor(ctx, word, *values, pe);
    case Action::count: return shmem_atomic_inc(ctx, word, pe);
    case Action::fetch_add: *fetched = shmem_atomic_fetch_add(ctx, word, *values, pe); return;
    case Action::swap: *fetched = shmem_atomic_swap(ctx, word, *values, pe); return;
    case Action::compare_swap:
      *fetched = shmem_atomic_compare_swap(ctx, word, step.found[0] + *values % 2, *values, pe);
      return;
    case Action::fetch_add_nbi: return shmem_atomic_fetch_add_nbi(ctx, fetched, word, *values, pe);
    case Action::g: *fetched = shmem_g(ctx, word, pe); return;
    case Action::get: return shmem_get(ctx, fetched, word, count, pe);
    case Action::get_nbi: return shmem_get_nbi(ctx, fetched, word, count, pe);
    case Action::iget: return shmem_iget(ctx, fetched, word, 1, 2, count, pe);
    case Action::fetch: *fetched = shmem_atomic_fetch(ctx, word, pe); return;
    case Action::fence: return shmem_ctx_fence(ctx);
    case Action::quiet: return shmem_ctx_quiet(ctx);
    case Action::pe_quiet: return shmem_ctx_pe_quiet(ctx, &pe, 1);
    case Action::start_session: return shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
    case Action::stop_session: return shmem_ctx_session_stop(ctx);
  }
  // clang-format on
}

}  // namespace

ModelCheck::ModelCheck(Place place)
    : memory_(counters + as_size(n_pes()) * region, place), expected_(memory_.read()) {}

void ModelCheck::run(shmem_ctx_t context, std::uint64_t seed, std::size_t steps) {
  for (int origin = 0; origin < n_pes(); ++origin) {
    Author(origin, seed, steps).apply(me(), expected_);
  }
  const Author author(me(), seed, steps);
  std::deque<std::pair<const Step*, Numbers>> fetches;
  const auto is_due = [](const Step& fetch, const Step& step) {
    const bool blocks = fetch.action != Action::get_nbi && fetch.action != Action::fetch_add_nbi;
    return blocks || step.action == Action::quiet ||
           (step.action == Action::pe_quiet && step.pe == fetch.pe);
  };
  for (const Step& step : author.program()) {
    const bool reads = step.action >= Action::fetch_add && step.action < Action::fence;
    if (reads) fetches.emplace_back(&step, Numbers(step.found.size(), garbage));
    perform(step, context, memory_, reads ? fetches.back().second.data() : nullptr);
    std::erase_if(fetches, [&](const std::pair<const Step*, Numbers>& entry) {
      const Step& fetch = *entry.first;
      if (!is_due(fetch, step)) return false;
      EXPECT_TRUE(same(entry.second, fetch.found))
          << "seed " << seed << ", step " << &fetch - author.program().data() << ": action "
          << static_cast<int>(fetch.action) << " on word " << fetch.index << " of PE " << fetch.pe;
      return true;
    });
  }
}

void ModelCheck::expect_memory() const { EXPECT_TRUE(same(memory_.read(), expected_)); }

namespace {

TEST(Model, RandomProgramsGiveTheModelsResults) {
  const Context created;
  std::uint64_t seed = 4 * layout().seed;
  for_each_place([&](Place place) {
    for (shmem_ctx_t context : {SHMEM_CTX_DEFAULT, created.handle()}) {
      ModelCheck check(place);
      check.run(context, seed++, repeats<std::size_t>(2500));
      shmem_barrier_all();
      check.expect_memory();
    }
  });
}

}  // namespace
}  // namespace api_test
