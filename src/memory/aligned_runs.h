// Finds the shortest free run that holds a block of one alignment, without trying each run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

namespace twill {

// A treap in the order of the runs, in which each node knows the most room below it.
class AlignedRuns {
 public:
  using Run = std::pair<std::size_t, std::size_t>;  // Size and offset.

  // `room` is what is left of the run after its first aligned address.
  void insert(Run run, std::size_t room);
  void erase(Run run);
  std::optional<Run> first_with_room(std::size_t room);

  // The nodes that all calls have visited.
  std::uint64_t steps() const { return steps_; }

 private:
  struct Node;
  using Tree = std::unique_ptr<Node>;
  struct Node {
    Run run;
    std::size_t room;
    std::size_t most_room;
    std::uint64_t priority;
    Tree before;
    Tree after;
  };

  Tree updated(Tree tree);
  // The second has `run` and all later ones.
  std::pair<Tree, Tree> split(Tree tree, Run run);
  Tree merge(Tree before, Tree after);
  Tree without(Tree tree, Run run);

  Tree root_;
  std::uint64_t steps_ = 0;
};

}  // namespace twill
