#include "net/protocols.h"

#include <algorithm>
#include <iomanip>

#include "base/text.h"
#include "net/wire.h"

namespace twill::net {
namespace {

using namespace std::chrono_literals;
using fabric::Landing;
using fabric::Proof;

// What the choice depends on.
struct Facts : fabric::Capabilities, ProtocolTable::Job {
  bool lands_in_stream_order() const { return landing == Landing::stream; }
  bool has_whole_words() const { return landing == Landing::whole_words; }
  // A write that nothing can prove is no use to a put.
  bool writes() const { return proof != Proof::nothing; }
  // An adapter posts an operation in far less time than a CPU, so fewer are worth batching.
  bool has_adapter() const { return local_registration || has_whole_words(); }
  // With many peers, batches are short anyway.
  bool has_long_buffers() const { return long_messages && buffers <= 1000; }
  // Three or four fit in a batch; on an adapter, an estimate.
  std::size_t longest_small() const { return !batch ? 0 : has_adapter() ? 256 : 4096; }
  // The target's CPU stores such a word at once, so that even a plain load never sees half of it.
  std::size_t longest_short() const {
    return has_whole_words() ? 0 : MessageSlot::capacity - sizeof(Header) - word_size;
  }
};

constexpr std::size_t any_size = SIZE_MAX;
constexpr std::size_t only_if(bool is_possible, std::size_t longest = any_size) {
  return is_possible ? longest : 0;
}

struct Definition {
  Protocol protocol;
  std::string_view name;
  std::string_view needs;
  std::string_view guarantees;
  std::size_t (*longest)(const Facts& facts);  // That it should carry; 0 if it cannot be used.
};

constexpr auto always = [](const Facts& /*facts*/) { return any_size; };

constexpr std::array<Definition, static_cast<std::size_t>(Protocol::quiesced_close) + 1>
    definitions{{
        {Protocol::none, "as a lone one", "", "", always},
        {Protocol::batch, "batch", "messages, and SHMEM_BATCH",
         "program order and whole words; complete when acknowledged",
         [](const Facts& it) { return it.longest_small(); }},
        {Protocol::long_batch, "long batch", "messages of 65 KiB in one piece", "as a batch",
         [](const Facts& it) {
           return only_if(it.batch && it.has_long_buffers(), message_capacity);
         }},
        {Protocol::message_put, "put in a message", "messages", "as a batch, and it leaves at once",
         [](const Facts& it) {
           if (!it.writes()) return any_size;
           return it.landing == Landing::any_order ? least_bulk - 1 : it.longest_short();
         }},
        {Protocol::injected_write, "injected write", "ordered writes of whole words",
         "order and whole words; complete after a later read or message",
         [](const Facts& it) {
           return only_if(it.ordered && it.has_whole_words(),
                          std::min(it.inject_size, shortest_packet));
         }},
        {Protocol::rdma_write, "RDMA write", "writes of whole words",
         "whole words, and the provider's order",
         [](const Facts& it) { return only_if(it.writes() && it.has_whole_words()); }},
        {Protocol::framed_write, "framed write", "a byte stream, and three pieces in a write",
         "order; a marker in the write hides half a word from waits",
         [](const Facts& it) { return only_if(it.lands_in_stream_order()); }},
        {Protocol::announced_write, "announced write", "writes",
         "a marker, sent a round trip ahead, hides half a word from waits",
         [](const Facts& it) { return only_if(it.writes()); }},
        {Protocol::striped_write, "striped write", "writes, and several rails",
         "each stripe proves itself, and a fence or a signal waits for all",
         [](const Facts& it) { return only_if(it.rails > 1 && it.writes()); }},
        // Where a message cannot overtake a write and costs little, the data need not wait for it.
        {Protocol::held_put, "held for the flag's message", "messages, and SHMEM_BATCH",
         "as a batch; it leaves with its flag or signal",
         [](const Facts& it) {
           if (!it.batch || it.atomics) return std::size_t{0};
           if (!it.has_whole_words()) return least_bulk - 1;
           return only_if(!it.ordered, message_capacity / 2);
         }},
        {Protocol::strided_entry, "blocks packed in a message", "messages, and SHMEM_BATCH",
         "as a batch", [](const Facts& it) { return it.longest_small(); }},
        // A copy at each end costs less than a second operation, well beyond the limit for
        // batching.
        {Protocol::signalled_message, "data and signal in a message", "messages",
         "the signal follows its data",
         [](const Facts& it) {
           return only_if(!it.atomics,
                          std::max(std::min(4 * it.longest_small(), message_capacity / 2),
                                   it.longest_short()));
         }},
        {Protocol::message_get, "get in a message", "messages",
         "program order and whole words; on a byte stream it is faster than a read",
         [](const Facts& it) {
           return it.reads ? only_if(it.lands_in_stream_order(), it.longest_short()) : any_size;
         }},
        {Protocol::copied_read, "copied read", "reads", "any local buffer, with no registration",
         [](const Facts& it) { return only_if(!it.lands_in_stream_order(), shortest_packet); }},
        {Protocol::rdma_read, "RDMA read", "reads", "it follows earlier batches", always},
        {Protocol::striped_read, "striped read", "reads, and several rails", "as an RDMA read",
         [](const Facts& it) { return only_if(it.rails > 1 && it.reads); }},
        // An adapter's atomics are not atomic against the CPU's, which peers on the node use.
        {Protocol::message_atomic, "atomic in a message", "messages",
         "as a batch; the target's CPU runs it, so it is atomic against the node's", always},
        {Protocol::direct_atomic, "direct atomic", "ordered writes of whole words",
         "the target's CPU runs it, and injects the old value",
         [](const Facts& it) {
           return only_if(it.ordered && it.has_whole_words() &&
                          it.inject_size >= sizeof(DirectRequest));
         }},
        {Protocol::provider_atomic, "provider's atomic", "FI_ATOMIC, and SHMEM_OFI_ATOMICS",
         "atomic against all others of the job, which take it too, even on a node",
         [](const Facts& it) { return only_if(it.atomics); }},
        {Protocol::counted_fence, "counted fence", "writes, reads and messages in order",
         "it waits for nothing; a later write waits for earlier batches",
         [](const Facts& it) { return only_if(it.ordered); }},
        {Protocol::write_ordering_fence, "counted fence, for writes", "writes in order",
         "as a counted fence; a later message or read waits for earlier transfers",
         [](const Facts& it) { return only_if(it.orders_writes); }},
        {Protocol::flagged_fence, "FI_FENCE", "FI_FENCE, and the provider's atomics",
         "a later write or atomic waits in the provider, and a message or read before it",
         [](const Facts& it) { return only_if(it.fence_flag); }},
        {Protocol::awaited_fence, "counted fence, for messages", "nothing",
         "as a counted fence; any later operation waits for earlier transfers", always},
        {Protocol::flush_read, "flush read", "reads that follow writes",
         "a one-byte read from each peer proves its writes",
         [](const Facts& it) { return only_if(it.ordered); }},
        {Protocol::predicted_delivery, "predicted delivery", "order, and FI_DELIVERY_COMPLETE",
         "the write that quiet followed last time proves itself; else a flush read",
         [](const Facts& it) { return only_if(it.ordered && it.proof == Proof::completion); }},
        {Protocol::delivery_complete, "delivery of each write", "FI_DELIVERY_COMPLETE",
         "a write has landed when it completes",
         [](const Facts& it) { return only_if(it.proof == Proof::completion); }},
        {Protocol::read_after_completion, "read after each write",
         "reads that follow a completed write", "a one-byte read proves each write",
         [](const Facts& it) { return only_if(it.writes()); }},
        {Protocol::acknowledgement, "acknowledgement", "puts that all go in messages",
         "the target's CPU has stored them", always},
        {Protocol::ring_message, "write to a ring", "a byte stream that injects 128 bytes",
         "once and in order, with no receive; for a worker's first 64 peers",
         [](const Facts& it) {
           return only_if(it.lands_in_stream_order() && it.inject_size >= sizeof(MessageSlot),
                          MessageSlot::capacity);
         }},
        {Protocol::awaited_ring_message, "write to a ring, read by a wait",
         "ordered writes, and 128 injected bytes",
         "as a write to a ring, but it does not wake its target",
         [](const Facts& it) {
           return only_if(it.ordered && it.inject_size >= sizeof(MessageSlot),
                          MessageSlot::capacity);
         }},
        {Protocol::overflow_write, "write beside a ring",
         "a byte stream that injects 128 bytes, where it is faster than a send",
         "as a write to a ring",
         [](const Facts& it) {
           return only_if(it.lands_in_stream_order() && it.receives_slowly &&
                          it.inject_size >= sizeof(MessageSlot));
         }},
        {Protocol::injected_message, "injected send", "messages", "once and in order",
         [](const Facts& it) { return it.inject_size; }},
        {Protocol::sent_message, "send", "messages", "once and in order", always},
        // Both PEs must choose alike.
        {Protocol::pushed_data, "put by its sender", "a byte stream",
         "both directions stay busy, where a read's request would queue behind the data",
         [](const Facts& it) { return only_if(it.is_byte_stream); }},
        {Protocol::fetched_data, "fetched by its receiver", "nothing",
         "no room need be cleared for it", always},
        {Protocol::in_place, "in place", "no local registration", "no copy",
         [](const Facts& it) { return only_if(!it.local_registration); }},
        {Protocol::copied_buffer, "copied", "nothing", "no registration",
         [](const Facts& /*it*/) { return least_bulk - 1; }},
        {Protocol::registered_buffer, "registered", "nothing",
         "no copy, unless the provider or the limit on locked memory refuses", always},
        {Protocol::plain_close, "at once", "a provider that sends nothing by itself",
         "all traffic is complete", [](const Facts& it) { return only_if(!it.sends_credits); }},
        {Protocol::quiesced_close, "after rounds of reads", "reads that follow messages",
         "the provider's own credits have arrived too", always},
    }};

const Definition& definition_of(Protocol protocol) {
  return *std::ranges::find(definitions, protocol, &Definition::protocol);
}

// Each size goes to the first that can take it.
struct Preference {
  Use use;
  std::string_view name;
  std::array<Protocol, 5> protocols;
  Protocol striped = Protocol::none;  // From two stripes on.
};

constexpr std::array<Preference, use_count> preferences{{
    {Use::put,
     "put",
     {Protocol::injected_write, Protocol::message_put, Protocol::rdma_write, Protocol::framed_write,
      Protocol::announced_write},
     Protocol::striped_write},
    {Use::device_put, "put from GPU memory", {Protocol::rdma_write, Protocol::announced_write}},
    {Use::streamed_put, "put in a stream", {Protocol::batch, Protocol::long_batch}},
    {Use::put_before_flag, "puts before a flag", {Protocol::held_put}},
    {Use::strided_put, "block of a strided put", {Protocol::strided_entry}},
    {Use::signalled_put, "put with a signal", {Protocol::signalled_message, Protocol::held_put}},
    {Use::get,
     "get",
     {Protocol::message_get, Protocol::copied_read, Protocol::rdma_read},
     Protocol::striped_read},
    {Use::streamed_get, "get_nbi in a stream", {Protocol::batch}},
    {Use::blocking_atomic,
     "blocking atomic",
     {Protocol::provider_atomic, Protocol::direct_atomic, Protocol::message_atomic}},
    {Use::other_atomic, "other atomic", {Protocol::provider_atomic, Protocol::message_atomic}},
    {Use::fence,
     "fence",
     {Protocol::counted_fence, Protocol::write_ordering_fence, Protocol::flagged_fence,
      Protocol::awaited_fence}},
    {Use::quiet,
     "quiet",
     {Protocol::predicted_delivery, Protocol::flush_read, Protocol::delivery_complete,
      Protocol::read_after_completion, Protocol::acknowledgement}},
    {Use::message,
     "message",
     {Protocol::ring_message, Protocol::injected_message, Protocol::sent_message}},
    {Use::collective,
     "collective's message",
     {Protocol::ring_message, Protocol::awaited_ring_message, Protocol::overflow_write,
      Protocol::injected_message, Protocol::sent_message}},
    {Use::swap, "collective's long swap", {Protocol::pushed_data, Protocol::fetched_data}},
    {Use::local_buffer,
     "buffer, not symmetric",
     {Protocol::in_place, Protocol::copied_buffer, Protocol::registered_buffer}},
    {Use::close, "close", {Protocol::plain_close, Protocol::quiesced_close}},
}};

// The provider then polls its sockets one by one, which is the faster way while they are few.
fabric::Sleep sleep_for(const Facts& facts) {
  if (facts.sleep != fabric::Sleep::on_sockets_if_few) return facts.sleep;
  return facts.pes <= fabric::most_pes_on_sockets ? fabric::Sleep::on_sockets
                                                  : fabric::Sleep::on_descriptor;
}

std::string size_range(std::size_t longest, bool is_first) {
  if (longest == any_size) return is_first ? "" : "above";
  const bool ends_below = longest % 1024 == 1023;
  return concat(ends_below ? "below " : "to ", format_bytes(longest + (ends_below ? 1 : 0)));
}

std::string_view describe_row(Use use, Protocol protocol) {
  if (protocol == Protocol::none && use == Use::signalled_put) return "a put, and then its signal";
  if (protocol == Protocol::none && use == Use::device_put) return "staged through the host";
  return name_of(protocol);
}

}  // namespace

std::string_view name_of(Protocol protocol) { return definition_of(protocol).name; }

std::string_view name_of(Use use) { return preferences.at(static_cast<std::size_t>(use)).name; }

ProtocolTable::ProtocolTable(const fabric::Capabilities& provider, const Job& job) {
  const Facts facts{provider, job};
  for (const Preference& preference : preferences) {
    auto& chosen = rows_.at(static_cast<std::size_t>(preference.use));
    std::size_t count = 0;
    for (const Protocol protocol : preference.protocols) {
      const std::size_t longest = definition_of(protocol).longest(facts);
      if (longest > (count == 0 ? 0 : chosen[count - 1].longest))
        chosen.at(count++) = {longest, protocol};
    }
    if (preference.striped != Protocol::none &&
        definition_of(preference.striped).longest(facts) != 0) {
      chosen.at(count - 1).longest = 2 * least_stripe - 1;
      chosen.at(count) = {any_size, preference.striped};
    }
  }
  may_tear_ = !facts.has_whole_words();
  completes_early_ = facts.proof != Proof::completion;
  needs_target_ = facts.needs_target;
  // On a stream an acknowledgement costs the target a system call.
  acknowledges_all_ = !facts.lands_in_stream_order();
  buffer_size_ = facts.has_long_buffers() ? fabric::long_message_size : message_capacity;
  longest_piece_ = facts.max_transfer;
  longest_gap_ = facts.has_adapter() ? 10us : 50us;
  sleep_ = sleep_for(facts);
}

bool ProtocolTable::has(Use use, Protocol protocol) const {
  return std::ranges::count(rows(use), protocol, &Row::protocol) != 0;
}

std::string ProtocolTable::describe_rows() const {
  std::string text;
  for (const auto& [use, name, protocols, striped] : preferences) {
    for (bool is_first = true; const Row& row : rows(use)) {
      text += concat("  ", std::left, std::setw(23), is_first ? name : "", std::setw(15),
                     size_range(row.longest, is_first), describe_row(use, row.protocol), '\n');
      is_first = false;
      if (row.longest == any_size) break;
    }
  }
  return text;
}

std::string ProtocolTable::describe_protocols() const {
  std::string text;
  for (const Definition& each : definitions) {
    const auto has_it = [&](const Preference& it) { return has(it.use, each.protocol); };
    if (each.protocol != Protocol::none && std::ranges::any_of(preferences, has_it))
      text += concat("  ", each.name, "\n    needs: ", each.needs, "\n    gives: ", each.guarantees,
                     '\n');
  }
  return text;
}

}  // namespace twill::net
