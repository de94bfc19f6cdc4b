#include "coll/layout.h"

#include <gtest/gtest.h>

#include <map>

#include "coll/steps.h"
#include "thread_job.h"

namespace twill::coll {
namespace {

struct Step {
  bool gives;
  std::size_t partner;
  Slice nodes;
};

std::deque<Step> walk_of(std::size_t node, std::size_t nodes) {
  Layout layout;
  for (std::size_t each = 0; each < nodes; ++each)
    layout.leaders.push_back(static_cast<int>(3 * each));
  layout.node_index = node;
  std::deque<Step> steps;
  const auto recorder = [&](bool gives) {
    return [&steps, gives](int pe, Slice slice) {
      steps.push_back({gives, static_cast<std::size_t>(pe / 3), slice});
    };
  };
  Hypercube(layout).walk(recorder(true), recorder(false));
  return steps;
}

// Plays all leaders' walks against each other. A give never waits, and a take waits for its give.
class Walks {
 public:
  explicit Walks(std::size_t nodes) {
    for (std::size_t node = 0; node < nodes; ++node) {
      steps.push_back(walk_of(node, nodes));
      held.push_back({node, node + 1});
    }
  }

  bool advance(std::size_t node) {
    if (steps[node].empty()) return false;
    const Step step = steps[node].front();
    Slice& mine = held[node];
    if (step.gives) {
      EXPECT_EQ(ends(step.nodes), ends(mine));
      EXPECT_TRUE(in_flight.insert({{node, step.partner}, mine}).second);
    } else {
      const auto message = in_flight.extract({step.partner, node});
      if (!message) return false;
      EXPECT_EQ(ends(step.nodes), ends(message.mapped()));
      // Only a run next to its own keeps a fold in the order of the ranks.
      EXPECT_TRUE(step.nodes.size() == held.size() || step.nodes.end == mine.start ||
                  step.nodes.start == mine.end);
      mine = {std::min(mine.start, step.nodes.start), std::max(mine.end, step.nodes.end)};
    }
    steps[node].pop_front();
    return true;
  }

  std::vector<std::deque<Step>> steps;
  std::vector<Slice> held;
  std::map<std::pair<std::size_t, std::size_t>, Slice> in_flight;

 private:
  static std::pair<std::size_t, std::size_t> ends(Slice slice) { return {slice.start, slice.end}; }
};

TEST(Hypercubes, EveryLeaderGetsAllDataInOrderAndInFewSteps) {
  for (std::size_t nodes = 1; nodes <= 70; ++nodes) {
    SCOPED_TRACE(nodes);
    Walks walks(nodes);
    for (const auto& steps : walks.steps) EXPECT_LE(steps.size(), 2 * std::bit_width(nodes));
    for (bool moved = true; std::exchange(moved, false);) {
      for (std::size_t node = 0; node < nodes; ++node) moved |= walks.advance(node);
    }
    EXPECT_TRUE(walks.in_flight.empty());
    for (std::size_t node = 0; node < nodes; ++node) {
      EXPECT_TRUE(walks.steps[node].empty()) << "node " << node << " waits for ever";
      EXPECT_EQ(walks.held[node].size(), nodes);
    }
  }
}

TEST(Layouts, TheLowestRankOfEachNodeLeads) {
  ThreadJob job(7);
  const std::vector node_of{0, 1, 2, 0, 1, 2, 0};
  const Site site{job[3].router, job[3].bounds, job[3].slots, NodeMap(node_of)};
  Group backwards(site, {6, -1, 6}, 1);
  const Layout& layout = backwards.layout();
  EXPECT_EQ(backwards.rank(), 3);
  EXPECT_EQ(layout.locals, (std::vector{6, 3}));
  EXPECT_EQ(layout.leaders, (std::vector{6, 4, 5}));
  EXPECT_EQ(layout.local_index, 1U);
  EXPECT_EQ(layout.node_index, 0U);
  EXPECT_EQ(backwards.node_index_of(2), 2U);

  Group one_node(site, {3, 3, 2}, 2);
  EXPECT_TRUE(one_node.layout().leads());
  EXPECT_FALSE(one_node.layout().spans_nodes());
}

TEST(Slices, CoverTheWholeOnceAndAreCutOnCacheLines) {
  for (const std::size_t size : {0U, 1U, 63U, 64U, 65U, 1000U, 4096U, 100001U}) {
    for (std::size_t parts = 1; parts <= 20; ++parts) {
      const Slice whole{128, 128 + size};
      std::size_t next = whole.start;
      for (std::size_t index = 0; index < parts; ++index) {
        const Slice slice = slice_of(whole, index, parts);
        EXPECT_EQ(slice.start, std::exchange(next, slice.end));
        EXPECT_TRUE(slice.end % 64 == 0 || slice.end == whole.end);
        EXPECT_LE(slice.size(), size / parts + 64);
      }
      EXPECT_EQ(next, whole.end);
    }
  }
}

}  // namespace
}  // namespace twill::coll
