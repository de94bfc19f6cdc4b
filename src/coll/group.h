// The PEs of a team or an active set, and what their collectives keep from one to the next.
//
// It has two levels: shared memory within a node, then messages among one leader a node, so that
// only leaders connect. One collective at a time uses a group.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/node_map.h"
#include "coll/fold.h"
#include "coll/layout.h"
#include "coll/packet.h"
#include "coll/selection.h"
#include "coll/slots.h"
#include "coll/trays.h"
#include "comm/bounds.h"
#include "comm/call.h"
#include "comm/router.h"

namespace twill::coll {

// What the groups of one PE share.
struct Site {
  const comm::Router& router;
  const comm::Bounds& bounds;
  Slots& slots;
  NodeMap nodes;
};

enum class Scope : bool { node, all };

// What a profile remembers of a group's syncs. All but the wait is the same on every member.
struct SyncNotes {
  std::uint64_t last_step = 0;
  unsigned quick_run = 0;
  unsigned untimed_left = 0;
  std::int64_t untimed_wait = 0;
};

class Requests;

class Group {
 public:
  // This PE is a member. All members give the same `key`, which no other group has.
  Group(const Site& site, comm::PeSet members, std::uint64_t key);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  const Site& site() const { return site_; }
  const comm::Router& router() const { return site_.router; }
  comm::Context& context() { return context_; }
  const comm::PeSet& members() const { return context_.pes; }
  int rank() const { return rank_; }
  std::size_t size() const { return static_cast<std::size_t>(members().size()); }
  std::uint64_t key() const { return key_; }
  SyncNotes& sync_notes() { return sync_notes_; }

  // Worked out in the first collective, as many teams never see one.
  const Layout& layout() {
    if (layout_.locals.empty()) [[unlikely]]
      lay_out();
    return layout_;
  }
  std::size_t node_index_of(int pe) const;
  const std::vector<std::vector<int>>& ranks_by_node();

  // These are whole collectives, of one Schedule::exchange.
  void exchange(Scope scope, const Signature& signature, std::span<const std::byte> mine,
                const Fold& fold, Packet& result);
  void sync(const Signature& signature = {});
  // Tells whether any member gave true.
  bool any_member(bool mine, const Signature& signature);

  // Until it is null again, collectives run this while they wait. It returns whether it found work.
  using Errand = std::function<bool()>;
  void set_errand(const Errand* errand) { errand_ = errand; }

 private:
  friend class Requests;
  friend class Schedule;
  friend class Shuffle;

  void lay_out();
  comm::Wait wait_for(int pe) const;
  template <typename Done, typename Describe>
  void await(const Done& done, const Describe& describe) const {
    if (errand_ == nullptr) [[likely]]
      return router().await(done, describe);
    // A PE that finds work is not blocked, so its wait starts afresh.
    bool is_done = false;
    while (!is_done) router().await([&] { return (is_done = done()) || (*errand_)(); }, describe);
  }

  const Site& site_;
  comm::Context context_;
  std::uint64_t key_;
  int rank_;
  Layout layout_;
  std::vector<std::vector<int>> ranks_by_node_;
  SyncNotes sync_notes_;
  const Errand* errand_ = nullptr;

  // --- Of exchanges and messages.
  bool flat_ = true;
  std::uint32_t epoch_ = 0;
  std::uint64_t rounds_ = 0;  // Of exchanges among all members.
  std::uint8_t relays_ = 0;
  std::vector<Signature> relayed_;  // The latest, by their number.
  // What the leaders may yet relay before they meet, as they do in the first.
  std::size_t relay_allowance_ = 0;
  std::optional<SlotSet> slots_;    // Unless this PE is alone on its node.
  net::CollectiveMessage message_;  // The latest to arrive.

  // --- Of shuffles.
  std::optional<Trays> trays_;

  // --- Of requests, whose lock guards the counts.
  std::atomic<Requests*> unfinished_{nullptr};  // Null once all have finished.
  std::uint64_t requests_started_ = 0;
  std::uint64_t requests_finished_ = 0;
};

// After the job's last barrier: a broadcast that nobody has received was one of two with different
// roots.
void refuse_unreceived_broadcasts(comm::Workers& workers);

}  // namespace twill::coll
