#include "mail/post_office.h"

#include <algorithm>

#include "base/hash.h"

namespace twill::mail {
namespace {

using coll::Routine;

std::optional<unsigned> first_free(const MailboxTable::Numbers& in_use, std::uint64_t start) {
  for (unsigned step = 0; step < shm::ParcelLabel::mailboxes; ++step) {
    const auto number = static_cast<unsigned>((start + step) % shm::ParcelLabel::mailboxes);
    if ((in_use[number / 8] >> number % 8 & 1) == 0) return number;
  }
  return std::nullopt;
}

// Collective: folds the value over the group's members.
template <typename Value>
Value folded(coll::Group& group, const coll::Signature& signature, Value value,
             const coll::Fold& fold) {
  coll::Packet result;
  group.exchange(coll::Scope::all, signature, std::as_bytes(std::span(&value, 1)), fold, result);
  std::memcpy(&value, result.data.data(), sizeof value);
  return value;
}

}  // namespace

PostOffice::PostOffice(const coll::Site& site, comm::Router& router, comm::Context& context,
                       bool many_threads, std::size_t backlog_limit)
    : router_(router),
      context_(context),
      many_threads_(many_threads),
      outbox_(site, context, backlog_limit),
      inbox_(site, mailboxes_) {
  router.add_chore(*this);
}

bool PostOffice::create(const Mailbox& mailbox, const std::function<void(Handle)>& publish,
                        Witness* witness) {
  comm::refuse_in_handler();
  coll::Group& group = *mailbox.group;
  const auto refuse = [&](const auto&... cause) {
    if (group.rank() == 0) report(in_current_call(concat(cause...)));
    return false;
  };
  if (group.site().nodes.most_on_a_node() > shm::InboxLayout::most_pes_on_a_node)
    return refuse("mailboxes serve at most ", shm::InboxLayout::most_pes_on_a_node, " PEs a node");
  const coll::Signature signature{Routine::create_mailbox, 0, mailbox.max_size};
  // Another thread may take the same number for another team meanwhile.
  for (std::uint64_t attempt = 0;; ++attempt) {
    MailboxTable::Numbers in_use = in_turn([&] { return mailboxes_.numbers_in_use(); });
    serve_through(group, witness, [&] {
      in_use = folded(group, signature, in_use,
                      coll::fold_for(coll::ReduceOp::bit_or, coll::Scalar::uint8));
    });
    const std::optional<unsigned> number = first_free(in_use, mix(group.key(), attempt));
    if (!number) {
      return refuse("the team's PEs have ", shm::ParcelLabel::mailboxes,
                    " mailboxes among them.\nDestroy those that are no longer needed.");
    }
    Handle handle = Handle::invalid;
    if (const Turn turn = take_turn(); mailboxes_.numbered(*number) == nullptr)
      publish(handle = mailboxes_.add(*number, mailbox));
    bool is_taken = false;
    meet(group, witness,
         [&] { is_taken = group.any_member(handle == Handle::invalid, signature); });
    if (!is_taken) return true;
    publish(Handle::invalid);
    if (const Turn turn = take_turn(); handle != Handle::invalid) mailboxes_.remove(handle);
  }
}

void PostOffice::check(const Mailbox& mailbox, const void* item, std::size_t size, int rank) {
  if (size > mailbox.max_size)
    comm::fail("the item has ", size, " bytes, and the mailbox's max_size is ", mailbox.max_size);
  if (!mailbox.group->members().has_rank(rank)) {
    comm::fail("PE ", rank,
               " is out of range: the PEs of the mailbox's team are numbered from 0 to ",
               mailbox.group->size() - 1);
  }
  if (item == nullptr && size != 0) comm::fail("item is NULL");
}

int PostOffice::target_of(Handle handle, const void* item, std::size_t size, int rank) {
  const Turn turn = take_turn();
  const Mailbox& mailbox = mailboxes_.find(handle);
  check(mailbox, item, size, rank);
  return mailbox.group->members()[rank];
}

void PostOffice::send(Handle handle, const void* item, std::size_t size, int rank,
                      Witness* witness) {
  Turn turn = take_turn();
  Mailbox& mailbox = mailboxes_.find(handle);
  check(mailbox, item, size, rank);
  comm::has_chores = true;
  // First, as a handler may change the item.
  outbox_.send(mailbox, rank, {static_cast<const std::byte*>(item), size});
  const bool is_due = outbox_.has_backlog() ||
                      outbox_.bytes_posted() - posted_when_served_ >= bytes_between_servings;
  if (!is_due || inbox_.is_serving()) return;
  turn = Turn();
  catch_up(witness);
}

bool PostOffice::flush() {
  const Turn turn = take_turn();
  return outbox_.flush();
}

// The thread that has the lock may be in a handler that waits for this one.
bool PostOffice::carry_on() {
  const Turn turn = many_threads_ ? Turn(mutex_, std::try_to_lock) : Turn();
  if (many_threads_ && !turn.owns_lock()) return false;
  outbox_.retry();
  outbox_.flush();
  if (router_.workers() != nullptr) router_.workers()->flush();
  return outbox_.is_empty();
}

PostOffice::Progress PostOffice::serve(Witness* witness) {
  const Turn turn = take_turn();
  posted_when_served_ = outbox_.bytes_posted();
  const bool has_arrivals = pauses_ == 0 && !inbox_.is_empty();
  const std::size_t handled = has_arrivals ? inbox_.serve(witness) : 0;
  return {handled, outbox_.retry() || has_arrivals};
}

// The program's own sends wait for the backlog, so only those of handlers can pile up.
void PostOffice::catch_up(Witness* witness) {
  if (router_.workers() != nullptr) router_.workers()->poll();
  serve(witness);
  const auto is_clear = [&] { return in_turn([&] { return !outbox_.has_backlog(); }); };
  const auto describe = [&] {
    const int owner = in_turn([&] { return outbox_.full_inbox(); });
    return owner < 0 ? comm::Wait{comm::Wait::Kind::network, "for the fabric to take items"}
                     : comm::Wait{comm::Wait::Kind::full_inbox,
                                  concat("for PE ", owner, " to handle items"), owner};
  };
  while (!is_clear())
    router_.await([&] { return serve(witness).has_moved || is_clear(); }, describe);
}

coll::Group& PostOffice::group_of(Handle handle) {
  comm::refuse_in_handler();
  const Turn turn = take_turn();
  return *mailboxes_.find(handle).group;
}

std::size_t PostOffice::poll(Handle handle, Witness* witness) {
  group_of(handle);
  comm::Workers* const workers = router_.workers();
  if (workers != nullptr) workers->poll();
  const Progress progress = serve(witness);
  const bool has_sent = flush();
  if (workers != nullptr) workers->flush();
  if (!progress.has_moved && !has_sent && comm::wait_policy.crowded) yield_core();
  return progress.handled;
}

void PostOffice::serve_through(coll::Group& group, Witness* witness,
                               const std::function<void()>& exchange) {
  // A wait that starts afresh sends the open batches, so a stream of work gets time to fill them.
  const coll::Group::Errand errand = [&] {
    constexpr int most_passes = 16;
    int passes = 0;
    for (; passes < most_passes && (serve(witness).has_moved || flush()); ++passes) {
      if (router_.workers() != nullptr) router_.workers()->poll();
    }
    return passes != 0;
  };
  errand();
  group.set_errand(&errand);
  exchange();
  group.set_errand(nullptr);
}

void PostOffice::meet(coll::Group& group, Witness* witness, const std::function<void()>& exchange) {
  const auto barrier = [&] {
    router_.quiet(context_);
    exchange();
    router_.acquire();
  };
  witness != nullptr ? witness->meet(group, barrier) : barrier();
}

bool PostOffice::are_counts_equal(coll::Group& group, const coll::Signature& signature) {
  const std::int64_t unhandled = in_turn([&] {
    outbox_.flush();
    std::int64_t balance = 0;
    for (const Mailbox& mailbox : mailboxes_.all()) {
      if (mailbox.group == &group) balance += mailbox.sent - mailbox.handled;
    }
    return balance;
  });
  return folded(group, signature, unhandled,
                coll::fold_for(coll::ReduceOp::sum, coll::Scalar::int64)) == 0;
}

// While handlers run, the PEs' counts are from different times, and may agree by chance. So a
// second round follows with none running. There is a moment when all PEs are in it, and its counts
// are those of that moment. It also keeps the items of a PE that has left from those who have not.
void PostOffice::settle(coll::Group& group, const coll::Signature& signature, Witness* witness,
                        const std::function<void()>& conclude) {
  // The last batches then ask for their acknowledgements, which would take messages of their own.
  flush();
  router_.quiet(context_);
  for (bool are_equal = false; !are_equal;) {
    serve_through(group, witness, [&] { are_equal = are_counts_equal(group, signature); });
    if (!are_equal) continue;
    in_turn([&] { ++pauses_; });
    meet(group, witness, [&] { are_equal = are_counts_equal(group, signature); });
    const Turn turn = take_turn();
    if (are_equal) conclude();
    --pauses_;
  }
}

void PostOffice::drain(Handle handle, Witness* witness) {
  settle(group_of(handle), {Routine::drain}, witness, [] {});
}

void PostOffice::destroy(Handle handle, Witness* witness) {
  settle(group_of(handle), {Routine::destroy_mailbox, 0, 0, number_of(handle)}, witness,
         [&] { mailboxes_.remove(handle); });
}

std::size_t PostOffice::mailboxes_of(const coll::Group& group) {
  const Turn turn = take_turn();
  return static_cast<std::size_t>(std::ranges::count(mailboxes_.all(), &group, &Mailbox::group));
}

void PostOffice::refuse_unhandled_items() {
  comm::Workers* const workers = router_.workers();
  // In this order, as the worker may move its items to the inbox at any time.
  const bool is_holding =
      workers != nullptr &&
      comm::with_lock(workers->shared(), std::mem_fn(&net::Worker::holds_items));
  const Turn turn = take_turn();
  if (is_holding || !outbox_.is_empty() || !inbox_.is_empty()) {
    comm::fail(
        "items that were sent to a mailbox have not been handled.\n"
        "Call shmemx_mailbox_drain or shmemx_mailbox_destroy first.");
  }
}

}  // namespace twill::mail
