// One reliable datagram endpoint, with its domain, addresses and completion queue. It is not
// thread-safe, and makes progress only while it is called.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fabric/discovery.h"
#include "memory/atomic.h"

struct fid_domain;
struct fid_av;
struct fid_cq;
struct fid_ep;
struct fid_mr;

namespace twill::fabric {

// How the bytes of a write reach the target's memory.
enum class Landing : std::uint8_t {
  whole_words,  // An adapter stores each aligned word at once.
  stream,       // In order, cut anywhere, and only while the target calls the provider.
  any_order,
};

struct Traits {
  Landing landing = Landing::any_order;
  bool local_registration = false;  // Local buffers need descriptors, and registering pins.
  bool cpu_atomics = false;         // The target's CPU executes FI_ATOMIC, in order with messages.
  bool ordered = false;             // No write, read or message overtakes a write.
  bool confirms_delivery = false;   // Confirm::delivery means that the target's CPU sees the data.
  bool sends_credits = false;       // The provider sends messages of its own, as it receives.
  std::size_t inject_size = 0;
  std::size_t max_transfer = 0;
};

// The start of every object whose address is posted with an operation: the provider may use it.
struct Request {
  std::array<void*, 8> provider_space{};
};

struct Completion {
  Request* request;
  std::uint64_t flags;
  std::size_t size;  // Of a received message.
};

struct Failure {
  Request* request = nullptr;
  std::string cause;
};

struct Address {
  std::array<std::byte, 64> bytes{};
};

struct RemoteRegion {
  std::uint64_t base = 0;
  std::uint64_t key = 0;
};

struct Region {
  void* descriptor = nullptr;
  RemoteRegion remote;
};

struct Target {
  int pe;
  std::uint64_t address;
  std::uint64_t key;
};

struct Piece {
  Target to;
  std::span<const std::byte> data;
};

enum class Exposure : std::uint8_t { local, remote_read, remote_write };
enum class Confirm : std::uint8_t { buffer_free, delivery };

// An atomic's operands and result, which must stay in place until it completes.
struct AtomicWords {
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
  std::uint64_t result = 0;
};

class Endpoint {
 public:
  // Throws Error with a diagnosis, as do register_memory and add_peers.
  Endpoint(Choice choice, int job_size);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  // Nothing is unread or on its way here, and nothing more will be sent. Without this promise, an
  // endpoint that has peers and sends credits stays open until the process ends.
  void declare_at_rest() { at_rest_ = true; }

  const Choice& choice() const { return choice_; }
  const Traits& traits() const { return traits_; }
  Address address() const;
  // PE numbers index `addresses`.
  void add_peers(std::span<const Address> addresses);

  // The region lasts as long as the endpoint.
  Region register_memory(std::span<std::byte> bytes, Exposure exposure);

  // For registrations made elsewhere: the domain, a free key, and ownership of the result.
  fid_domain* domain() const { return domain_.get(); }
  std::uint64_t new_key() { return next_key_++; }
  Region adopt(fid_mr* registration, const void* start);

  // Each returns false if the provider asks to be called again after progress. Injected
  // operations have copied their data on return, and give no completion.
  bool inject_write(Target to, std::span<const std::byte> data);
  bool write(Target to, std::span<const std::byte> data, void* descriptor, Confirm confirm,
             Request& request);
  // Up to three writes to one PE for the price of one, from any host memory. They land in turn.
  // Only a stream has this.
  bool write_pieces(std::span<const Piece> pieces, Confirm confirm, Request& request);
  bool read(Target from, std::span<std::byte> data, void* descriptor, Request& request);
  bool atomic(Target at, const Atomic& operation, bool fetch, AtomicWords& words, Request& request);
  bool inject(int pe, std::span<const std::byte> message);
  bool send(int pe, std::span<const std::byte> message, void* descriptor, Request& request);
  bool receive(std::span<std::byte> buffer, void* descriptor, Request& request);

  // Makes progress. Returns the completions, or -1 when take_failure has something to tell.
  int poll(std::span<Completion> completions);
  Failure take_failure();

  // Readable when poll has work, provided that may_sleep was true; -1 if the provider has none.
  int wait_fd() const { return wait_fd_; }
  bool may_sleep();
  // For a SocketWatch, where that stands in for wait_fd; otherwise empty.
  std::span<const Address> socket_addresses() const { return socket_addresses_; }

  std::uint64_t operations_posted() const { return posted_; }

 private:
  struct Closer {
    void operator()(void* object) const;
  };
  template <typename Object>
  using Handle = std::unique_ptr<Object, Closer>;

  void open_queue();
  void require(int status, const char* call, std::uint64_t pinned_bytes = 0) const;
  bool accepted(long status, const char* call, int pe);

  Choice choice_;
  Traits traits_;
  bool watches_sockets_;
  bool at_rest_ = false;
  std::vector<Address> socket_addresses_;
  // In the reverse of the order in which libfabric needs them closed.
  Handle<fid_fabric> fabric_;
  Handle<fid_domain> domain_;
  Handle<fid_av> addresses_;
  Handle<fid_cq> queue_;
  std::vector<Handle<fid_mr>> regions_;
  Handle<fid_ep> endpoint_;
  std::vector<std::uint64_t> peers_;
  int wait_fd_ = -1;
  std::uint64_t next_key_ = 1;
  std::uint64_t pinned_bytes_ = 0;
  std::uint64_t posted_ = 0;
};

}  // namespace twill::fabric
