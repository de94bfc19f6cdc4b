#include "fabric/endpoint.h"

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include <atomic>
#include <cassert>
#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace twill::fabric {
namespace {

static_assert(sizeof(Request) >= sizeof(fi_context2));
static_assert(sizeof(Completion) == sizeof(fi_cq_msg_entry));
static_assert(FI_EAGAIN == EAGAIN && FI_EINTR == EINTR);

// The limit is the process's.
std::atomic<std::uint64_t> pinned_bytes = 0;

// `fill` takes a buffer and its size, and says how large it must be.
template <typename Fill>
int fill_to_fit(Bytes& bytes, const Fill& fill) {
  std::size_t size = bytes.size();
  int status = fill(bytes.data(), &size);
  bytes.resize(size);
  if (status == -FI_ETOOSMALL) status = fill(bytes.data(), &size);
  return status;
}

}  // namespace

Endpoint::Endpoint(Domain& domain, WaitDescriptor descriptor) : domain_(domain) {
  fi_info* const info = domain.choice().info.get();
  open_queue(descriptor);
  domain.require(
      open_into(endpoint_,
                [&](auto out) { return fi_endpoint(domain.handle(), info, out, nullptr); }),
      "fi_endpoint");
  domain.require(fi_ep_bind(endpoint_.get(), &domain.addresses()->fid, 0), "fi_ep_bind");
  domain.require(fi_ep_bind(endpoint_.get(), &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  domain.require(fi_enable(endpoint_.get()), "fi_enable");
  calls_ = {endpoint_->rma->inject, endpoint_->rma->read, endpoint_->msg->inject,
            endpoint_->msg->send, queue_->ops->read};
  if (domain.capabilities().atomics && !has_atomics())
    throw Error(explain_no_atomics(domain.choice().provider));
}

// RxM, up to libfabric 2.6 at least, frees a connection and then handles its unread messages, which
// writes to the freed memory.
Endpoint::~Endpoint() {
  const Capabilities& provider = domain_.capabilities();
  const bool has_peers = is_known_ || posted_ != 0;
  if (!has_peers || (!provider.closes_by_handshake && (quiesced_ || !provider.sends_credits))) {
    pinned_bytes -= pinned_here_;
    domain_.unmap_keys();
    if (provider.endpoint_regions) regions_.clear();
    return;
  }
  const auto leave_open = [](auto&... handles) { (static_cast<void>(handles.release()), ...); };
  for (Handle<fid_mr>& region : regions_) leave_open(region);
  leave_open(endpoint_, queue_);
  domain_.abandon();
}

void Endpoint::open_queue(WaitDescriptor descriptor) {
  fi_cq_attr attributes{};
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.size = domain_.capabilities().queue_size;
  attributes.wait_obj = FI_WAIT_FD;
  const auto open = [&](auto out) {
    return fi_cq_open(domain_.handle(), &attributes, out, nullptr);
  };
  if (descriptor == WaitDescriptor::wanted && open_into(queue_, open) == 0) {
    if (fi_control(&queue_->fid, FI_GETWAIT, &wait_fd_) != 0) wait_fd_ = -1;
    // A descriptor is no use if the provider cannot say when to sleep on it.
    fid* queue = &queue_->fid;
    if (wait_fd_ >= 0 && fi_trywait(domain_.fabric(), &queue, 1) == -FI_ENOSYS) wait_fd_ = -1;
    return;
  }
  attributes.wait_obj = FI_WAIT_NONE;
  domain_.require(open_into(queue_, open), "fi_cq_open");
}

Bytes Endpoint::address() {
  Bytes address(FI_NAME_MAX);
  domain_.require(fill_to_fit(address,
                              [&](std::byte* bytes, std::size_t* size) {
                                return fi_getname(&endpoint_->fid, bytes, size);
                              }),
                  "fi_getname");
  is_known_ = true;
  return address;
}

void Endpoint::reserve_pinned(std::uint64_t bytes) {
  require_pinnable(domain_.choice(), pinned_bytes + bytes);
  pinned_bytes += bytes;
  pinned_here_ += bytes;
}

bool Endpoint::reserve_for_transfers(std::uint64_t bytes) {
  const Choice& choice = domain_.choice();
  if (!choice.pinning_limit || bytes + choice.cache_bytes <= room_for_transfers_) return true;
  const std::uint64_t more = bytes + choice.cache_bytes - room_for_transfers_;
  std::uint64_t pinned = pinned_bytes;
  do {
    if (pinned + more + choice.pool_bytes > *choice.pinning_limit) return false;
  } while (!pinned_bytes.compare_exchange_weak(pinned, pinned + more));
  pinned_here_ += more;
  room_for_transfers_ += more;
  return true;
}

Region Endpoint::register_memory(std::span<std::byte> bytes, Exposure exposure) {
  std::uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE;
  if (exposure == Exposure::remote) access |= FI_REMOTE_READ | FI_REMOTE_WRITE;
  reserve_pinned(bytes.size());
  Handle<fid_mr> registration;
  domain_.require(open_into(registration,
                            [&](auto out) {
                              return fi_mr_reg(domain_.handle(), bytes.data(), bytes.size(), access,
                                               0, domain_.new_key(), 0, out, nullptr);
                            }),
                  "fi_mr_reg", pinned_bytes);
  return adopt(std::move(registration), bytes.data(), exposure);
}

Region Endpoint::adopt(Handle<fid_mr> registration, const void* start, Exposure exposure) {
  fid_mr* const region = regions_.emplace_back(std::move(registration)).get();
  domain_.require(enable(region), "fi_mr_enable", pinned_bytes);
  return {fi_mr_desc(region), exposure == Exposure::remote ? card_of(region, start) : Bytes()};
}

Registration Endpoint::try_register(std::span<const std::byte> bytes, Direction direction) {
  Registration registration;
  const int status = open_into(registration.handle, [&](auto out) {
    return fi_mr_reg(domain_.handle(), bytes.data(), bytes.size(),
                     direction == Direction::write ? FI_WRITE : FI_READ, 0, domain_.new_key(), 0,
                     out, nullptr);
  });
  if (status != 0 || enable(registration.handle.get()) != 0) return {};
  registration.descriptor = fi_mr_desc(registration.handle.get());
  return registration;
}

int Endpoint::enable(fid_mr* registration) {
  if (!domain_.capabilities().endpoint_regions) return 0;
  const int status = fi_mr_bind(registration, &endpoint_->fid, 0);
  return status != 0 ? status : fi_mr_enable(registration);
}

Bytes Endpoint::card_of(fid_mr* registration, const void* start) const {
  const Capabilities& capabilities = domain_.capabilities();
  std::uint64_t base = capabilities.virtual_addresses ? reinterpret_cast<std::uint64_t>(start) : 0;
  Bytes card(sizeof(std::uint64_t));
  if (capabilities.raw_keys) {
    domain_.require(fill_to_fit(card,
                                [&](std::byte* bytes, std::size_t* size) {
                                  return fi_mr_raw_attr(registration, &base,
                                                        reinterpret_cast<std::uint8_t*>(bytes),
                                                        size, 0);
                                }),
                    "fi_mr_raw_attr");
  } else {
    const std::uint64_t key = fi_mr_key(registration);
    std::memcpy(card.data(), &key, sizeof key);
  }
  const auto prefix = std::as_bytes(std::span(&base, 1));
  card.insert(card.begin(), prefix.begin(), prefix.end());
  return card;
}

void Endpoint::refuse(ssize_t status, const char* call, int pe) const {
  throw Error(
      concat("cannot reach PE ", pe, ": ",
             explain_failure(domain_.choice(), call, static_cast<int>(status), pinned_bytes)));
}

bool Endpoint::write(Piece piece, void* descriptor, Confirm confirm, Fence fence,
                     Request& request) {
  return write_message(std::span(&piece, 1), descriptor, confirm, fence, request);
}

bool Endpoint::write_pieces(std::span<const Piece> pieces, Confirm confirm, Request& request) {
  assert(domain_.capabilities().landing == Landing::stream &&
         pieces.size() <= Capabilities::stream_pieces);
  return write_message(pieces, nullptr, confirm, Fence::none, request);
}

bool Endpoint::write_message(std::span<const Piece> pieces, void* descriptor, Confirm confirm,
                             Fence fence, Request& request) {
  std::array<iovec, Capabilities::stream_pieces> local;
  std::array<fi_rma_iov, Capabilities::stream_pieces> remote;
  std::array<void*, Capabilities::stream_pieces> descriptors{descriptor};
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const auto& [to, data] = pieces[i];
    local[i] = {const_cast<std::byte*>(data.data()), data.size()};
    remote[i] = {to.address, data.size(), to.key};
  }
  const Destination peer = pieces.front().to.peer;
  const fi_msg_rma message{local.data(),  descriptors.data(), pieces.size(), peer.entry,
                           remote.data(), pieces.size(),      &request,      0};
  const std::uint64_t level = confirm == Confirm::delivery ? FI_DELIVERY_COMPLETE : 0;
  const std::uint64_t flags = FI_COMPLETION | level | (fence == Fence::flagged ? FI_FENCE : 0);
  return accepted(fi_writemsg(endpoint_.get(), &message, flags), "fi_writemsg", peer);
}

bool Endpoint::receive(std::span<std::byte> buffer, void* descriptor, Request& request) {
  const ssize_t status =
      fi_recv(endpoint_.get(), buffer.data(), buffer.size(), descriptor, FI_ADDR_UNSPEC, &request);
  if (status == -FI_EAGAIN) return false;
  if (status < 0) domain_.require(status, "fi_recv", pinned_bytes);
  return true;
}

Failure Endpoint::take_failure() {
  // A later libfabric than these headers may know of a longer entry.
  std::array<fi_cq_err_entry, 2> entry{};
  const ssize_t status = fi_cq_readerr(queue_.get(), entry.data(), 0);
  if (status <= 0) return {nullptr, false, "the completion queue cannot be read"};
  return {static_cast<Request*>(entry[0].op_context),
          (entry[0].flags & (FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0,
          error_text(-std::abs(entry[0].err))};
}

bool Endpoint::prepare_to_sleep() {
  fid* queue = &queue_->fid;
  return wait_fd_ < 0 || fi_trywait(domain_.fabric(), &queue, 1) == FI_SUCCESS;
}

}  // namespace twill::fabric
