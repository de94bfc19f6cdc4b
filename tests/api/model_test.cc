#include "model.h"

#include <deque>

#include "../model/program.h"
#include "harness.h"

namespace api_test {
namespace {

using model::Action;
using model::Author;
using model::Step;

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

// The memory starts as zeros. To read it here would race with the programs of faster PEs.
ModelCheck::ModelCheck(Place place)
    : memory_(model::words_of_memory(n_pes()), place), expected_(model::words_of_memory(n_pes())) {}

void ModelCheck::run(shmem_ctx_t context, std::uint64_t seed, std::size_t steps) {
  for (int origin = 0; origin < n_pes(); ++origin) {
    Author(origin, n_pes(), seed, steps).apply(me(), expected_);
  }
  const Author author(me(), n_pes(), seed, steps);
  std::deque<std::pair<const Step*, Numbers>> fetches;
  for (const Step& step : author.program()) {
    const bool reads = step.fetches();
    if (reads) fetches.emplace_back(&step, Numbers(step.found.size(), garbage));
    perform(step, context, memory_, reads ? fetches.back().second.data() : nullptr);
    std::erase_if(fetches, [&](const std::pair<const Step*, Numbers>& entry) {
      const Step& fetch = *entry.first;
      if (!fetch.is_due_after(step)) return false;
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
