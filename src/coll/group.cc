#include "coll/group.h"

#include <algorithm>
#include <map>

#include "base/hash.h"
#include "coll/schedule.h"

namespace twill::coll {

Group::Group(const Site& site, comm::PeSet members, std::uint64_t key)
    : site_(site), key_(key), rank_(members.rank_of(site.router.my_pe())) {
  context_.pes = std::move(members);
}

void Group::lay_out() {
  const std::uint32_t my_node = site_.nodes.place_of(router().my_pe()).node;
  std::map<std::uint32_t, int> leader_by_node;
  for (int rank = 0; rank < members().size(); ++rank) {
    const int pe = members()[rank];
    const std::uint32_t node = site_.nodes.place_of(pe).node;
    leader_by_node.try_emplace(node, pe);
    if (rank == rank_) layout_.local_index = layout_.locals.size();
    if (node == my_node) layout_.locals.push_back(pe);
  }
  for (const auto& [node, leader] : leader_by_node) layout_.leaders.push_back(leader);
  layout_.node_index = node_index_of(router().my_pe());
  flat_ = !layout_.spans_nodes() && layout_.locals.size() <= most_flat_members;
  if (layout_.locals.size() > 1)
    slots_.emplace(site_.slots, key_, layout_.locals, layout_.local_index);
}

std::size_t Group::node_index_of(int pe) const {
  const auto by_node = [&](int a, int b) {
    return site_.nodes.place_of(a).node < site_.nodes.place_of(b).node;
  };
  const auto& leaders = layout_.leaders;
  return static_cast<std::size_t>(std::lower_bound(leaders.begin(), leaders.end(), pe, by_node) -
                                  leaders.begin());
}

comm::Wait Group::wait_for(int pe) const {
  return {comm::Wait::Kind::collective, concat("in the team of ", members().describe()), pe,
          &members(), mix(key_, rounds_) | 1};
}

const std::vector<std::vector<int>>& Group::ranks_by_node() {
  if (!ranks_by_node_.empty()) return ranks_by_node_;
  ranks_by_node_.resize(layout().leaders.size());
  for (int rank = 0; rank < members().size(); ++rank)
    ranks_by_node_[node_index_of(members()[rank])].push_back(rank);
  return ranks_by_node_;
}

void Group::exchange(Scope scope, const Signature& signature, std::span<const std::byte> mine,
                     const Fold& fold, Packet& result) {
  Schedule schedule(*this, signature);
  schedule.exchange(scope, mine, fold);
  result.size = schedule.result().size;
  std::ranges::copy(schedule.result().bytes(), result.data.begin());
}

bool Group::any_member(bool mine, const Signature& signature) {
  return Schedule(*this, signature).any_member(Scope::all, mine);
}

}  // namespace twill::coll
