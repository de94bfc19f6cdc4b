#include "fabric/capabilities.h"

#include <rdma/fabric.h>

#include <algorithm>

#include "base/error.h"
#include "base/system_files.h"
#include "fabric/quirks.h"

namespace twill::fabric {
namespace {

// Pieces of a large transfer are in flight together, and each one's completion is a sign of life.
constexpr std::size_t largest_piece = 4 << 20;

constexpr std::uint64_t usual_queue = 4096;
// Each of thousands of peers may have a window of messages on its way.
constexpr std::uint64_t long_queue = 131072;

bool promises(const fi_info& info, std::uint64_t any_of) {
  return (info.tx_attr->msg_order & info.rx_attr->msg_order & any_of) != 0;
}

// Twill asks for neither, so a provider that answers with one has a thread of its own.
bool progresses_by_itself(const fi_info& info) {
  return info.domain_attr->threading == FI_THREAD_SAFE ||
         info.domain_attr->data_progress == FI_PROGRESS_AUTO;
}

}  // namespace

Capabilities read_capabilities(fi_info& info, unsigned version, const Needs& asked) {
  const auto has = [&](Quirk quirk) {
    return has_quirk(info.fabric_attr->prov_name, version, quirk);
  };
  if (has(Quirk::frees_keys_wrongly)) {
    throw Error(concat(info.fabric_attr->prov_name,
                       " corrupts memory before libfabric 2.4.\nUse a later libfabric, or choose "
                       "another provider with SHMEM_OFI_PROVIDER."));
  }
  const auto needs = [&](int bit) { return (info.domain_attr->mr_mode & bit) != 0; };
  if (has(Quirk::injects_128_bytes) && info.tx_attr->inject_size < 128)
    info.tx_attr->inject_size = 128;

  Capabilities can;
  can.inject_size = info.tx_attr->inject_size;
  can.max_transfer = std::min(info.ep_attr->max_msg_size, largest_piece);
  can.queue_size =
      has(Quirk::queue_overflow_is_fatal)
          ? std::max(long_queue, leading_number(variable("FI_CXI_DEFAULT_CQ_SIZE")).value_or(0))
          : usual_queue;
  can.local_registration = needs(FI_MR_LOCAL) || has(Quirk::needs_writable_sources);
  can.virtual_addresses = needs(FI_MR_VIRT_ADDR);
  can.endpoint_regions = needs(FI_MR_ENDPOINT);
  can.raw_keys = needs(FI_MR_RAW);
  can.key_size = info.domain_attr->mr_key_size;
  can.isolates_jobs = has(Quirk::isolates_jobs);
  can.is_byte_stream = has(Quirk::is_byte_stream);
  can.receives_slowly = has(Quirk::receives_slowly);
  can.sends_credits = has(Quirk::sends_credits);
  can.closes_by_handshake = has(Quirk::closes_by_handshake);
  can.needs_target = !has(Quirk::adapter_serves_transfers);
  can.proof = has(Quirk::completes_at_sender)         ? Proof::nothing
              : has(Quirk::ignores_delivery_complete) ? Proof::later_read
                                                      : Proof::completion;

  const std::uint64_t connections =
      has(Quirk::spreads_over_connections)
          ? leading_number(variable("FI_OFI_RXM_NUM_MSG_EPS")).value_or(1)
          : 1;
  if (connections > 1 && can.proof != Proof::completion) {
    throw Error(concat("FI_OFI_RXM_NUM_MSG_EPS is ", connections,
                       ", but verbs can prove that puts have arrived only on one connection "
                       "to each PE.\nUnset it."));
  }
  const bool is_relaxed =
      has(Quirk::relaxes_order_on_request) && variable("FI_CXI_MR_TARGET_ORDERING") == "relaxed";
  can.atomics = asked.atomics && (info.caps & FI_ATOMIC) != 0;
  can.fence_flag = can.atomics && (info.caps & FI_FENCE) != 0 && can.proof == Proof::completion;
  // No provider promises order among atomics, writes and messages alike.
  const bool may_order = connections <= 1 && !is_relaxed && !can.atomics;
  // The bits speak of headers. Data keeps that order only up to the sizes.
  can.orders_writes = may_order && promises(info, FI_ORDER_WAW | FI_ORDER_RMA_WAW) &&
                      info.ep_attr->max_order_waw_size >= can.max_transfer;
  can.ordered = can.orders_writes && promises(info, FI_ORDER_RAW | FI_ORDER_RMA_RAW) &&
                promises(info, FI_ORDER_SAW) &&
                info.ep_attr->max_order_raw_size >= can.max_transfer;

  const std::size_t pieces = std::min(info.tx_attr->iov_limit, info.tx_attr->rma_iov_limit);
  if (has(Quirk::stores_whole_words)) {
    can.landing = Landing::whole_words;
  } else if (can.is_byte_stream && can.ordered && !can.local_registration &&
             pieces >= Capabilities::stream_pieces && !progresses_by_itself(info)) {
    can.landing = Landing::stream;
  }
  can.long_messages =
      can.landing == Landing::stream &&
      (!has(Quirk::cuts_long_messages) ||
       (leading_number(variable("FI_OFI_RXM_EAGER_LIMIT")).value_or(0) >= long_message_size));
  can.sleep = has(Quirk::descriptor_is_useless)             ? Sleep::in_naps
              : has(Quirk::descriptor_never_sleeps)         ? Sleep::on_sockets
              : has(Quirk::polls_faster_without_descriptor) ? Sleep::on_sockets_if_few
              : has(Quirk::descriptor_misses_wake_ups)      ? Sleep::briefly_on_descriptor
                                                            : Sleep::on_descriptor;
  return can;
}

Capabilities without(Promises distrusted, Capabilities can) {
  // Only order is then left to prove a write.
  if (distrusted.has(Promise::delivery))
    can.proof = can.ordered && !distrusted.has(Promise::order) ? Proof::later_read : Proof::nothing;
  if (distrusted.has(Promise::inject)) can.inject_size = 0;
  if (distrusted.has(Promise::rdma)) can.proof = Proof::nothing, can.reads = false;
  if (distrusted.has(Promise::order) || distrusted.has(Promise::rdma))
    can.ordered = can.orders_writes = false;
  can.fence_flag =
      can.fence_flag && !distrusted.has(Promise::order) && can.proof == Proof::completion;
  if (distrusted.has(Promise::whole_words) || (can.landing == Landing::stream && !can.ordered)) {
    can.landing = Landing::any_order;
    can.long_messages = false;
  }
  return can;
}

}  // namespace twill::fabric
