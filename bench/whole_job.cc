#include "whole_job.h"

#include <shmem.h>

#include <algorithm>

namespace twill::bench {
namespace {

// Times `call(destination, source)`. Every call leaves the same result.
template <typename Call>
Figures time_collective(const Session& session, const Words& given, const Words& expected,
                        const Call& call) {
  const Buffer source = session.allocate(Side::local, given.size() * sizeof(Word));
  const Buffer destination = session.allocate(Side::remote, expected.size() * sizeof(Word));
  source.write(given);
  const auto run = [&](std::size_t count) {
    for (; count > 0; --count) {
      if (call(destination.words(), source.words()) != 0) throw Error("the collective failed.");
    }
  };
  const auto check = [&](std::size_t, std::size_t) {
    destination.expect(expected, destination.size());
  };
  return measure(session, {one_at_a_time, [&] { destination.clear(); }, run, check});
}

// A block for each PE, with the seed that the function gives it.
template <typename Seed>
Words blocks(const Session& session, std::size_t size, const Seed& seed) {
  Words all;
  for (int pe = 0; pe < session.pes; ++pe) {
    const Words block = pattern(seed(pe), size);
    all.insert(all.end(), block.begin(), block.end());
  }
  return all;
}

struct Cell {
  int pe;
  std::size_t index;

  // Above zero, and different for every cell of the job.
  Word label() const { return (static_cast<Word>(pe) << 40) + index + 1; }
};

// A sequence of a table's cells that another PE can repeat.
class RandomCells {
 public:
  RandomCells(int seed, int pes, std::size_t cells_per_pe)
      : state_(pattern(seed, sizeof(Word)).front()),
        pes_(static_cast<Word>(pes)),
        cells_per_pe_(cells_per_pe) {}

  // Multiplying splits a fraction into PE and index, where a division would outlast the access.
  Cell next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    const Wide scaled = Wide{state_} * pes_;
    const Wide within = Wide{static_cast<Word>(scaled)} * cells_per_pe_;
    return {static_cast<int>(scaled >> 64), static_cast<std::size_t>(within >> 64)};
  }

 private:
  __extension__ using Wide = unsigned __int128;

  Word state_;
  Word pes_;
  Word cells_per_pe_;
};

// Collective.
Word sum_over_pes(Word value) {
  static Word part;
  static Word sum;
  part = value;
  shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, &sum, &part, 1);
  return sum;
}

}  // namespace

Figures time_barrier(const Session& session) {
  const auto run = [](std::size_t count) {
    for (; count > 0; --count) shmem_barrier_all();
  };
  return measure(session, {one_at_a_time, [] {}, run, [](std::size_t, std::size_t) {}});
}

Figures time_broadcast(const Session& session, std::size_t size) {
  const Words data = pattern(0, size);
  // The root moves on, or PE 0 would run ahead and time only its own sending.
  Figures timing = time_collective(session, data, data, [&](Word* to, const Word* from) {
    int status = 0;
    for (int root = 0; root < session.pes; ++root) {
      status |= shmem_broadcastmem(SHMEM_TEAM_WORLD, to, from, size, root);
    }
    return status;
  });
  timing.operations_per_sample *= static_cast<std::size_t>(session.pes);
  return timing.converted([&](double seconds) { return seconds / session.pes; });
}

Figures time_sum(const Session& session, std::size_t size) {
  const auto pes = static_cast<Word>(session.pes);
  Words given = pattern(0, size);
  Words expected = given;
  for (Word& word : given) word *= static_cast<Word>(session.me) + 1;
  for (Word& word : expected) word *= pes * (pes + 1) / 2;
  return time_collective(session, given, expected, [&](Word* to, const Word* from) {
    return shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, to, from, given.size());
  });
}

Figures time_fcollect(const Session& session, std::size_t size) {
  return time_collective(session, pattern(session.me, size),
                         blocks(session, size, [](int pe) { return pe; }),
                         [&](Word* to, const Word* from) {
                           return shmem_fcollectmem(SHMEM_TEAM_WORLD, to, from, size);
                         });
}

Figures time_alltoall(const Session& session, std::size_t size) {
  const auto seed = [](int from, int to) { return from * 4099 + to; };
  return time_collective(session,
                         blocks(session, size, [&](int pe) { return seed(session.me, pe); }),
                         blocks(session, size, [&](int pe) { return seed(pe, session.me); }),
                         [&](Word* to, const Word* from) {
                           return shmem_alltoallmem(SHMEM_TEAM_WORLD, to, from, size);
                         });
}

Figures time_random_adds(const Session& session, std::size_t size) {
  const Buffer table = session.allocate(Side::remote, size);
  const RandomCells first(session.me, session.pes, size / sizeof(Word));
  RandomCells cells = first;
  const auto reset = [&] {
    table.clear();
    cells = first;
  };
  const auto run = [&](std::size_t count) {
    for (; count > 0; --count) {
      const Cell cell = cells.next();
      shmem_uint64_atomic_add(table.words() + cell.index, 1, cell.pe);
    }
    shmem_barrier_all();
  };
  // Weighing each add by its cell's label exposes one that is lost, repeated or misplaced.
  const auto check = [&](std::size_t count, std::size_t runs) {
    Word balance = 0;
    cells = first;
    for (std::size_t add = 0; add < count * runs; ++add) balance += cells.next().label();
    Cell cell{session.me, 0};
    for (const Word adds : table.read()) {
      balance -= adds * cell.label();
      ++cell.index;
    }
    if (sum_over_pes(balance) != 0) throw Error("wrong data: the table lacks the adds made.");
  };
  return measure(session, {whole_job, reset, run, check});
}

Figures time_random_gets(const Session& session, std::size_t size) {
  constexpr std::size_t window_size = 1 << 16;  // Gets from one quiet to the next.
  const Buffer table = session.allocate(Side::remote, size);
  const Buffer results = session.allocate(Side::local, window_size * sizeof(Word));
  Words labels(size / sizeof(Word));
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = Cell{session.me, i}.label();
  table.write(labels);

  RandomCells cells(session.me, session.pes, labels.size());
  RandomCells last_window = cells;
  const auto run = [&](std::size_t count) {
    const std::size_t window = std::min(count, window_size);
    for (; count > 0; count -= window) {
      last_window = cells;
      for (std::size_t i = 0; i < window; ++i) {
        const Cell cell = cells.next();
        shmem_uint64_get_nbi(results.words() + i, table.words() + cell.index, 1, cell.pe);
      }
      shmem_quiet();
    }
    shmem_barrier_all();
  };
  const auto check = [&](std::size_t count, std::size_t) {
    Words expected(std::min(count, window_size));
    for (Word& word : expected) word = last_window.next().label();
    results.expect(expected, expected.size() * sizeof(Word));
  };
  return measure(session, {whole_job, [&] { results.clear(); }, run, check});
}

}  // namespace twill::bench
