#include "memory/aligned_runs.h"

#include <algorithm>

#include "base/hash.h"

namespace twill {

void AlignedRuns::insert(Run run, std::size_t room) {
  auto [before, after] = split(std::move(root_), run);
  Tree node = std::make_unique<Node>(Node{run, room, room, mix(run.first, run.second), {}, {}});
  root_ = merge(merge(std::move(before), std::move(node)), std::move(after));
}

void AlignedRuns::erase(Run run) { root_ = without(std::move(root_), run); }

std::optional<AlignedRuns::Run> AlignedRuns::first_with_room(std::size_t room) {
  for (const Node* node = root_.get(); node != nullptr && node->most_room >= room; ++steps_) {
    if (node->before && node->before->most_room >= room) {
      node = node->before.get();
    } else if (node->room >= room) {
      return node->run;
    } else {
      node = node->after.get();
    }
  }
  return std::nullopt;
}

AlignedRuns::Tree AlignedRuns::updated(Tree tree) {
  ++steps_;
  tree->most_room = std::max({tree->room, tree->before ? tree->before->most_room : 0,
                              tree->after ? tree->after->most_room : 0});
  return tree;
}

std::pair<AlignedRuns::Tree, AlignedRuns::Tree> AlignedRuns::split(Tree tree, Run run) {
  if (!tree) return {};
  if (tree->run < run) {
    auto [before, after] = split(std::move(tree->after), run);
    tree->after = std::move(before);
    return {updated(std::move(tree)), std::move(after)};
  }
  auto [before, after] = split(std::move(tree->before), run);
  tree->before = std::move(after);
  return {std::move(before), updated(std::move(tree))};
}

AlignedRuns::Tree AlignedRuns::merge(Tree before, Tree after) {
  if (!before) return after;
  if (!after) return before;
  if (before->priority > after->priority) {
    before->after = merge(std::move(before->after), std::move(after));
    return updated(std::move(before));
  }
  after->before = merge(std::move(before), std::move(after->before));
  return updated(std::move(after));
}

AlignedRuns::Tree AlignedRuns::without(Tree tree, Run run) {
  if (tree->run == run) return merge(std::move(tree->before), std::move(tree->after));
  Tree& side = run < tree->run ? tree->before : tree->after;
  side = without(std::move(side), run);
  return updated(std::move(tree));
}

}  // namespace twill
