// The express path is taken where it should be, and ends a job whose link drops. The model and the
// tests of order run through it too.
#include <gmock/gmock.h>

#include "job.h"

namespace sim {
namespace {

using twill::AtomicOp;

const Shape two_nodes{.pes_on_nodes = {1, 1}};

// The general path connects, and opens the lane.
twill::comm::Express& connected(Pe& pe) {
  pe.router().fetch(pe.context(), word(0), {}, 1);
  pe.router().quiet(pe.context());
  return *pe.express_for(pe.context());
}

TEST(Express, TakesLoneOperationsOnVerbs) {
  Job job(profile_named("verbs"), 1, two_nodes);
  job.fabric().refuse_nothing();
  const std::string failure = job.run([&](Pe& pe) {
    if (pe.number() != 0) return;
    twill::comm::Express& express = connected(pe);
    for (const std::uint64_t value : {0UL, 1UL, 2UL, 1UL << 63, ~0UL, 0xfedcba9876543210}) {
      std::uint64_t seen = 7;
      job.check(express.put(pe.heap(), &value, 8, 1), "a lone put was refused");
      job.check(express.fetch(pe.heap(), {AtomicOp::add, 8, 1}, 1, seen) && seen == value,
                "a fetch-add was refused or wrong");
      job.check(express.get(&seen, pe.heap(), 8, 1) && seen == value + 1,
                "a get was refused or wrong");
      pe.quiet(pe.context());
    }
  });
  EXPECT_EQ(failure, "");
}

TEST(Express, LeavesStreamsAndMistakesToTheGeneralPath) {
  Job job(profile_named("verbs"), 1, two_nodes);
  job.fabric().refuse_nothing();
  const std::string failure = job.run([&](Pe& pe) {
    if (pe.number() != 0) return;
    twill::comm::Express& express = connected(pe);
    std::uint64_t value = 0;
    const auto* const end = reinterpret_cast<std::byte*>(pe.heap()) + two_nodes.heap_size;
    job.check(!express.get(&value, end - 4, 8, 1) && !express.get(&value, &value, 8, 1) &&
                  !express.reaches(2) && !express.reaches(-1),
              "it took a bad address or PE");
    for (value = 0; value < 1000; ++value)
      pe.put(pe.context(), word(value), &value, 8, 1, Mode::blocking);
    job.check(!express.get(&value, pe.heap(), 8, 1), "a get overtook a batch");
    pe.quiet(pe.context());
    job.check(pe.workers().count(twill::net::Counter::posts) < 20, "the stream was not batched");
  });
  EXPECT_EQ(failure, "");
}

TEST(Express, ADroppedLinkEndsItsWaits) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Job job(profile_named("verbs"), seed, two_nodes);
    const std::string failure = job.run([&](Pe& pe) {
      if (pe.number() != 0) return;
      connected(pe);
      job.fabric().cut(0, 1, seed % 2 == 0 ? Fabric::Cut::silently : Fabric::Cut::with_errors);
      std::uint64_t value = 0;
      if (seed % 3 == 0) pe.get(pe.context(), &value, word(0), 8, 1);
      if (seed % 3 == 1) pe.fetch(pe.context(), word(0), {}, 1);
      pe.put(pe.context(), word(0), &value, 8, 1, Mode::blocking);
      pe.quiet(pe.context());
      job.check(false, "it went on");
    });
    EXPECT_THAT(failure, testing::AnyOf(testing::HasSubstr("PE 1 has not answered"),
                                        testing::HasSubstr("the link to it is down")))
        << seed;
  }
}

}  // namespace
}  // namespace sim
