#include "fabric/endpoint.h"

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "base/system_files.h"

namespace twill::fabric {
namespace {

constexpr std::size_t most_pieces = 3;

static_assert(sizeof(Request) >= sizeof(fi_context2));
static_assert(sizeof(Completion) == sizeof(fi_cq_msg_entry));

// RxM offers what the TCP provider injects less its own header, which a write does not carry. A
// write that is not injected costs two more system calls, for its completion.
fi_info& with_longest_inject(fi_info& info) {
  constexpr std::size_t tcp_inject_size = 128;
  if (std::string_view(info.fabric_attr->prov_name) == "tcp;ofi_rxm")
    info.tx_attr->inject_size = std::max(info.tx_attr->inject_size, tcp_inject_size);
  return info;
}

Traits read_traits(const fi_info& info) {
  const std::string_view provider = info.fabric_attr->prov_name;
  const std::uint64_t connections = leading_number(variable("FI_OFI_RXM_NUM_MSG_EPS")).value_or(1);
  // RxM promises no order between kinds of operation, but sends them all down one connection.
  const bool one_connection = provider.ends_with("ofi_rxm") && connections <= 1;
  const bool verbs = provider.starts_with("verbs");
  if (verbs && provider.ends_with("ofi_rxm") && !one_connection) {
    throw Error(
        concat("FI_OFI_RXM_NUM_MSG_EPS is ", connections,
               ", but verbs can prove that puts have arrived only on one connection to each "
               "PE.\nUnset it."));
  }
  const bool tcp = provider.starts_with("tcp");
  const bool local_registration = (info.domain_attr->mr_mode & FI_MR_LOCAL) != 0;
  // RxM keeps its lock only if it has a thread of its own.
  const bool stream = tcp && (one_connection || provider == "tcp") && !local_registration &&
                      info.domain_attr->threading != FI_THREAD_SAFE &&
                      std::min(info.tx_attr->iov_limit, info.tx_attr->rma_iov_limit) >= most_pieces;
  return {
      .landing = stream                        ? Landing::stream
                 : provider == "verbs;ofi_rxm" ? Landing::whole_words
                                               : Landing::any_order,
      .local_registration = local_registration,
      .cpu_atomics = one_connection && (info.caps & FI_ATOMIC) != 0,
      .ordered = one_connection || provider == "tcp" || provider == "net",
      // Verbs accepts FI_DELIVERY_COMPLETE, and completes once the remote adapter has the data.
      .confirms_delivery = tcp,
      .sends_credits = provider == "verbs;ofi_rxm",
      .inject_size = info.tx_attr->inject_size,
      .max_transfer = std::min<std::size_t>(info.ep_attr->max_msg_size, 1 << 30),
  };
}

// Without a descriptor to sleep on, the old TCP provider polls its sockets one by one. That is
// the faster way while they are few.
bool prefers_socket_watch(const fi_info& info, int job_size) {
  constexpr unsigned last_old_provider = 117;
  return job_size <= 16 && std::string_view(info.fabric_attr->prov_name) == "tcp;ofi_rxm" &&
         FI_MAJOR(info.fabric_attr->prov_version) <= last_old_provider;
}

fi_op to_fabric(AtomicOp op) {
  constexpr std::array ops{FI_ATOMIC_READ, FI_ATOMIC_WRITE, FI_CSWAP, FI_SUM,
                           FI_BAND,        FI_BOR,          FI_BXOR};
  return ops[static_cast<std::size_t>(op)];
}

template <typename Object, typename Deleter, typename Open>
int open_into(std::unique_ptr<Object, Deleter>& handle, const Open& open) {
  Object* object = nullptr;
  const int status = open(&object);
  if (status == 0) handle.reset(object);
  return status;
}

}  // namespace

// Every libfabric object starts with its fid.
void Endpoint::Closer::operator()(void* object) const { fi_close(static_cast<fid*>(object)); }

Endpoint::Endpoint(Choice choice, int job_size)
    : choice_(std::move(choice)),
      traits_(read_traits(with_longest_inject(*choice_.info))),
      watches_sockets_(prefers_socket_watch(*choice_.info, job_size)) {
  fi_info* const info = choice_.info.get();
  require(open_into(fabric_, [&](auto out) { return open_fabric(choice_, out); }), "fi_fabric");
  require(
      open_into(domain_, [&](auto out) { return fi_domain(fabric_.get(), info, out, nullptr); }),
      "fi_domain");
  fi_av_attr table{};
  table.type = FI_AV_TABLE;
  table.count = static_cast<std::size_t>(job_size);
  require(
      open_into(addresses_, [&](auto out) { return fi_av_open(domain(), &table, out, nullptr); }),
      "fi_av_open");
  open_queue();
  require(open_into(endpoint_, [&](auto out) { return fi_endpoint(domain(), info, out, nullptr); }),
          "fi_endpoint");
  require(fi_ep_bind(endpoint_.get(), &addresses_->fid, 0), "fi_ep_bind");
  require(fi_ep_bind(endpoint_.get(), &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  require(fi_enable(endpoint_.get()), "fi_enable");
}

// RxM, up to libfabric 2.6 at least, frees a connection and then handles its unread messages, which
// writes to the freed memory.
Endpoint::~Endpoint() {
  if (at_rest_ || peers_.empty() || !traits_.sends_credits) return;
  const auto abandon = [](auto&... handles) { (static_cast<void>(handles.release()), ...); };
  for (Handle<fid_mr>& region : regions_) abandon(region);
  abandon(endpoint_, queue_, addresses_, domain_, fabric_);
}

void Endpoint::open_queue() {
  fi_cq_attr attributes{};
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.size = 4096;
  attributes.wait_obj = FI_WAIT_FD;
  const auto open = [&](auto out) { return fi_cq_open(domain(), &attributes, out, nullptr); };
  if (!watches_sockets_ && open_into(queue_, open) == 0) {
    if (fi_control(&queue_->fid, FI_GETWAIT, &wait_fd_) != 0) wait_fd_ = -1;
    return;
  }
  attributes.wait_obj = FI_WAIT_NONE;
  require(open_into(queue_, open), "fi_cq_open");
}

void Endpoint::require(int status, const char* call, std::uint64_t pinned_bytes) const {
  if (status < 0) throw Error(explain_failure(choice_, call, status, pinned_bytes));
}

Address Endpoint::address() const {
  Address address;
  std::size_t size = address.bytes.size();
  require(fi_getname(&endpoint_->fid, address.bytes.data(), &size), "fi_getname");
  return address;
}

void Endpoint::add_peers(std::span<const Address> addresses) {
  if (watches_sockets_) socket_addresses_.assign(addresses.begin(), addresses.end());
  peers_.reserve(addresses.size());
  for (const Address& address : addresses) {
    fi_addr_t peer = FI_ADDR_NOTAVAIL;
    if (fi_av_insert(addresses_.get(), address.bytes.data(), 1, &peer, 0, nullptr) != 1) {
      throw Error(concat(choice_.provider, " on ", choice_.device, " cannot use the address of PE ",
                         peers_.size(),
                         ".\nSet SHMEM_OFI_DOMAIN to a network that all hosts share."));
    }
    peers_.push_back(peer);
  }
}

Region Endpoint::register_memory(std::span<std::byte> bytes, Exposure exposure) {
  std::uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE;
  if (exposure != Exposure::local) access |= FI_REMOTE_READ;
  if (exposure == Exposure::remote_write) access |= FI_REMOTE_WRITE;
  fid_mr* registration = nullptr;
  pinned_bytes_ += bytes.size();
  require_pinnable(choice_, pinned_bytes_);
  require(fi_mr_reg(domain(), bytes.data(), bytes.size(), access, 0, new_key(), 0, &registration,
                    nullptr),
          "fi_mr_reg", pinned_bytes_);
  return adopt(registration, bytes.data());
}

Region Endpoint::adopt(fid_mr* registration, const void* start) {
  regions_.emplace_back(registration);
  const bool by_address = (choice_.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
  return {fi_mr_desc(registration),
          {by_address ? reinterpret_cast<std::uint64_t>(start) : 0, fi_mr_key(registration)}};
}

bool Endpoint::accepted(long status, const char* call, int pe) {
  if (status == -FI_EAGAIN) return false;
  if (status < 0) [[unlikely]] {
    fatal(concat("cannot reach PE ", pe, ": ",
                 explain_failure(choice_, call, static_cast<int>(status), pinned_bytes_)));
  }
  ++posted_;
  return true;
}

bool Endpoint::inject_write(Target to, std::span<const std::byte> data) {
  return accepted(fi_inject_write(endpoint_.get(), data.data(), data.size(),
                                  peers_[static_cast<std::size_t>(to.pe)], to.address, to.key),
                  "fi_inject_write", to.pe);
}

bool Endpoint::write(Target to, std::span<const std::byte> data, void* descriptor, Confirm confirm,
                     Request& request) {
  const iovec local{const_cast<std::byte*>(data.data()), data.size()};
  const fi_rma_iov remote{to.address, data.size(), to.key};
  const fi_msg_rma message{&local,  &descriptor, 1,        peers_[static_cast<std::size_t>(to.pe)],
                           &remote, 1,           &request, 0};
  const std::uint64_t level = confirm == Confirm::delivery ? FI_DELIVERY_COMPLETE : 0;
  return accepted(fi_writemsg(endpoint_.get(), &message, FI_COMPLETION | level), "fi_writemsg",
                  to.pe);
}

bool Endpoint::write_pieces(std::span<const Piece> pieces, Confirm confirm, Request& request) {
  std::array<iovec, most_pieces> local;
  std::array<fi_rma_iov, most_pieces> remote;
  std::array<void*, most_pieces> descriptors{};
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const auto& [to, data] = pieces[i];
    local[i] = {const_cast<std::byte*>(data.data()), data.size()};
    remote[i] = {to.address, data.size(), to.key};
  }
  const int pe = pieces.front().to.pe;
  const fi_msg_rma message{
      local.data(),  descriptors.data(), pieces.size(), peers_[static_cast<std::size_t>(pe)],
      remote.data(), pieces.size(),      &request,      0};
  const std::uint64_t level = confirm == Confirm::delivery ? FI_DELIVERY_COMPLETE : 0;
  return accepted(fi_writemsg(endpoint_.get(), &message, FI_COMPLETION | level), "fi_writemsg", pe);
}

bool Endpoint::read(Target from, std::span<std::byte> data, void* descriptor, Request& request) {
  return accepted(
      fi_read(endpoint_.get(), data.data(), data.size(), descriptor,
              peers_[static_cast<std::size_t>(from.pe)], from.address, from.key, &request),
      "fi_read", from.pe);
}

bool Endpoint::atomic(Target at, const Atomic& operation, bool fetch, AtomicWords& words,
                      Request& request) {
  store_word(&words.operand, operation.operand, operation.size);
  store_word(&words.expected, operation.expected, operation.size);
  fid_ep* const ep = endpoint_.get();
  const fi_addr_t peer = peers_[static_cast<std::size_t>(at.pe)];
  const fi_datatype type = operation.size == 8 ? FI_UINT64 : FI_UINT32;
  const fi_op op = to_fabric(operation.op);
  // RxM copies operands and results, so it needs no descriptors.
  if (operation.op == AtomicOp::compare_swap) {
    return accepted(
        fi_compare_atomic(ep, &words.operand, 1, nullptr, &words.expected, nullptr, &words.result,
                          nullptr, peer, at.address, at.key, type, op, &request),
        "fi_compare_atomic", at.pe);
  }
  if (fetch) {
    return accepted(fi_fetch_atomic(ep, &words.operand, 1, nullptr, &words.result, nullptr, peer,
                                    at.address, at.key, type, op, &request),
                    "fi_fetch_atomic", at.pe);
  }
  return accepted(
      fi_atomic(ep, &words.operand, 1, nullptr, peer, at.address, at.key, type, op, &request),
      "fi_atomic", at.pe);
}

bool Endpoint::inject(int pe, std::span<const std::byte> message) {
  return accepted(fi_inject(endpoint_.get(), message.data(), message.size(),
                            peers_[static_cast<std::size_t>(pe)]),
                  "fi_inject", pe);
}

bool Endpoint::send(int pe, std::span<const std::byte> message, void* descriptor,
                    Request& request) {
  return accepted(fi_send(endpoint_.get(), message.data(), message.size(), descriptor,
                          peers_[static_cast<std::size_t>(pe)], &request),
                  "fi_send", pe);
}

bool Endpoint::receive(std::span<std::byte> buffer, void* descriptor, Request& request) {
  const ssize_t status =
      fi_recv(endpoint_.get(), buffer.data(), buffer.size(), descriptor, FI_ADDR_UNSPEC, &request);
  if (status == -FI_EAGAIN) return false;
  if (status < 0)
    fatal(explain_failure(choice_, "fi_recv", static_cast<int>(status), pinned_bytes_));
  return true;
}

int Endpoint::poll(std::span<Completion> completions) {
  const ssize_t count = fi_cq_read(queue_.get(), completions.data(), completions.size());
  if (count == -FI_EAGAIN || count == -FI_EINTR) return 0;
  return count < 0 ? -1 : static_cast<int>(count);
}

Failure Endpoint::take_failure() {
  // A later libfabric than these headers may know of a longer entry.
  std::array<fi_cq_err_entry, 2> entry{};
  const ssize_t status = fi_cq_readerr(queue_.get(), entry.data(), 0);
  if (status <= 0) return {nullptr, "the completion queue cannot be read"};
  return {static_cast<Request*>(entry[0].op_context), error_text(-std::abs(entry[0].err))};
}

bool Endpoint::may_sleep() {
  fid* queue = &queue_->fid;
  return wait_fd_ < 0 || fi_trywait(fabric_.get(), &queue, 1) == FI_SUCCESS;
}

}  // namespace twill::fabric
