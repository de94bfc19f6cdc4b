// Collectives of every length, back to back, on PEs that arrive late.
#include "coll/collectives.h"
#include "job.h"

namespace sim {
namespace {

using namespace std::chrono_literals;
namespace coll = twill::coll;

constexpr std::size_t longest = 40000;

class Rounds {
 public:
  Rounds(Job& job, Pe& pe)
      : job_(job),
        pe_(pe),
        pes_(static_cast<std::size_t>(job.size())),
        me_(static_cast<std::size_t>(pe.number())),
        source_(pe.heap()),
        dest_(pe.heap() + longest * pes_) {}

  void run(std::size_t round, std::uint64_t kind, std::size_t count) {
    const auto term = [round](std::size_t pe, std::size_t i) {
      return static_cast<std::int64_t>(round * 1000003 + pe * 7919 + i);
    };
    const auto sum = [&](std::size_t pes, std::size_t i) {
      std::int64_t total = 0;
      for (std::size_t pe = 0; pe < pes; ++pe) total += term(pe, i);
      return total;
    };
    for (std::size_t i = 0; i < count * pes_; ++i) source_[i] = term(me_, i);
    coll::Group& world = pe_.world();
    const coll::Fold add = coll::fold_for(coll::ReduceOp::sum, coll::scalar_of<std::int64_t>());
    const std::size_t root = round % pes_;
    switch (kind) {
      case 0:
        coll::reduce(world, dest_, source_, 8 * count, add);
        return expect("sum", count, [&](std::size_t i) { return sum(pes_, i); });
      case 1:
        coll::scan(world, dest_, source_, 8 * count, add, coll::Scan::inclusive);
        return expect("scan", count, [&](std::size_t i) { return sum(me_ + 1, i); });
      case 2:
        coll::broadcast(world, dest_, source_, 8 * count, static_cast<int>(root),
                        coll::RootDest::written);
        return expect("broadcast", count, [&](std::size_t i) { return term(root, i); });
      case 3:
        coll::fcollect(world, dest_, source_, 8 * count);
        return expect("fcollect", count * pes_,
                      [&](std::size_t i) { return term(i / count, i % count); });
      default:
        coll::alltoall(world, dest_, source_, {8, count, 8, 8});
        return expect("alltoall", count * pes_,
                      [&](std::size_t i) { return term(i / count, me_ * count + i % count); });
    }
  }

 private:
  template <typename Expected>
  void expect(const char* name, std::size_t count, const Expected& expected) {
    for (std::size_t i = 0; i < count; ++i)
      job_.check(dest_[i] == expected(i), "PE ", me_, " has a wrong element ", i, " of ", count,
                 " in a ", name);
    pe_.world().sync();
  }

  Job& job_;
  Pe& pe_;
  std::size_t pes_;
  std::size_t me_;
  std::int64_t* source_;
  std::int64_t* dest_;
};

using Collectives = Simulated;

TEST_P(Collectives, GiveTheirResultsAtEveryLength) {
  for_each_seed([](std::uint64_t seed) {
    Shape shape = shape_for(seed);
    shape.heap_size = 2 * 6 * 8 * longest;
    Job job(GetParam(), seed, shape);
    return job.run([&](Pe& pe) {
      Rounds rounds(job, pe);
      std::mt19937_64 same_on_all(seed);
      for (std::size_t round = 0; round < 10; ++round) {
        constexpr std::array<std::size_t, 4> limits{8, 300, 4000, longest};
        const std::size_t limit = limits[same_on_all() % limits.size()];
        if (job.chance().one_in(8)) pe.compute(3ms);
        rounds.run(round, round % 5, 1 + same_on_all() % limit);
      }
    });
  });
}

TWILL_ON_ALL_PROFILES(Collectives);

}  // namespace
}  // namespace sim
