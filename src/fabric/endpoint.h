// One reliable datagram endpoint, with its completion queue and its registered memory. It is not
// thread-safe, and makes progress only while it is called.
#pragma once

#include <sys/types.h>

#include <array>
#include <cassert>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fabric/domain.h"
#include "memory/atomic.h"

struct fid_cq;
struct fid_ep;
struct fid_mr;

namespace twill::fabric {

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
  bool incoming = false;  // It concerns something that another process sent.
  std::string cause;
};

struct Region {
  void* descriptor = nullptr;
  Bytes card;  // For a peer's Domain::import_region. Empty if the region is local.
};

// Memory that is registered for one transfer.
struct Registration {
  Handle<fid_mr> handle;
  void* descriptor = nullptr;
};

struct Target {
  const Destination& peer;
  std::uint64_t address;
  std::uint64_t key;
};

struct Piece {
  Target to;
  std::span<const std::byte> data;
};

enum class Exposure : std::uint8_t { local, remote };
enum class Direction : std::uint8_t { write, read };
enum class Confirm : std::uint8_t { buffer_free, delivery };
// Whether the provider must first complete all earlier operations to the peer.
enum class Fence : bool { none, flagged };
enum class WaitDescriptor : bool { none, wanted };

class Endpoint {
 public:
  // Errors of this and of all other calls are thrown as Error, with a diagnosis.
  Endpoint(Domain& domain, WaitDescriptor descriptor);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  // Nothing is unread or on its way here, and nothing more will be sent. Without this promise, an
  // endpoint that has given out its address and sends credits stays open until the process ends.
  // So does one that would wait for its peers to close.
  void declare_quiesced() { quiesced_ = true; }

  Domain& domain() const { return domain_; }
  Bytes address();

  // The region lasts as long as the endpoint, as does one that is adopted.
  Region register_memory(std::span<std::byte> bytes, Exposure exposure);
  Region adopt(Handle<fid_mr> registration, const void* start, Exposure exposure);
  // For the local end of one transfer. Its handle is null if the provider refuses.
  Registration try_register(std::span<const std::byte> bytes, Direction direction);
  // Counts memory that the process is about to pin. Throws Error if that is over the limit.
  void reserve_pinned(std::uint64_t bytes);
  // Whether transfers may have this much registered at once. If so, the room is kept for them, and
  // for what the provider's cache holds on to afterwards.
  bool reserve_for_transfers(std::uint64_t bytes);

  // Each returns false if the provider asks to be called again after progress. Injected
  // operations have copied their data on return, and give no completion.
  bool inject_write(Target to, std::span<const std::byte> data) {
    assert(data.size() <= domain_.capabilities().inject_size);
    return accepted(calls_.inject_write(endpoint_.get(), data.data(), data.size(), to.peer.entry,
                                        to.address, to.key),
                    "fi_inject_write", to.peer);
  }
  bool write(Piece piece, void* descriptor, Confirm confirm, Fence fence, Request& request);
  // On a stream: several writes to one PE for the price of one. They land in turn.
  bool write_pieces(std::span<const Piece> pieces, Confirm confirm, Request& request);
  bool read(Target from, std::span<std::byte> data, void* descriptor, Request& request) {
    return accepted(calls_.read(endpoint_.get(), data.data(), data.size(), descriptor,
                                from.peer.entry, from.address, from.key, &request),
                    "fi_read", from.peer);
  }
  // It completes once it has taken effect. `words` is registered room for three, and then starts
  // with the old value.
  bool atomic(Target at, const Atomic& atomic, std::byte* words, void* descriptor, Fence fence,
              Request& request);
  bool inject(const Destination& to, std::span<const std::byte> message) {
    assert(message.size() <= domain_.capabilities().inject_size);
    return accepted(calls_.inject(endpoint_.get(), message.data(), message.size(), to.entry),
                    "fi_inject", to);
  }
  bool send(const Destination& to, std::span<const std::byte> message, void* descriptor,
            Request& request) {
    return accepted(calls_.send(endpoint_.get(), message.data(), message.size(), descriptor,
                                to.entry, &request),
                    "fi_send", to);
  }
  bool receive(std::span<std::byte> buffer, void* descriptor, Request& request);

  // Makes progress. Returns the completions, or -1 when take_failure has something to tell.
  int poll(std::span<Completion> completions) {
    const ssize_t count = calls_.poll(queue_.get(), completions.data(), completions.size());
    if (count >= 0) [[likely]]
      return static_cast<int>(count);
    return count == -EAGAIN || count == -EINTR ? 0 : -1;
  }
  Failure take_failure();

  // Readable when poll has work, provided that prepare_to_sleep returned true; or -1.
  int wait_fd() const { return wait_fd_; }
  bool prepare_to_sleep();

  std::uint64_t operations_posted() const { return posted_; }

 private:
  // The provider's functions for short operations, which callers reach with no call between.
  struct Calls {
    using Word = std::uint64_t;
    ssize_t (*inject_write)(fid_ep*, const void*, std::size_t, Word, Word, Word);
    ssize_t (*read)(fid_ep*, void*, std::size_t, void*, Word, Word, Word, void*);
    ssize_t (*inject)(fid_ep*, const void*, std::size_t, Word);
    ssize_t (*send)(fid_ep*, const void*, std::size_t, void*, Word, void*);
    ssize_t (*poll)(fid_cq*, void*, std::size_t);
  };

  void open_queue(WaitDescriptor descriptor);
  bool has_atomics() const;
  int enable(fid_mr* registration);
  Bytes card_of(fid_mr* registration, const void* start) const;
  bool write_message(std::span<const Piece> pieces, void* descriptor, Confirm confirm, Fence fence,
                     Request& request);
  bool accepted(ssize_t status, const char* call, const Destination& peer) {
    if (status < 0) [[unlikely]] {
      if (status != -EAGAIN) refuse(status, call, peer.pe);
      return false;
    }
    ++posted_;
    return true;
  }
  [[noreturn]] void refuse(ssize_t status, const char* call, int pe) const;

  Domain& domain_;
  // In the reverse of the order in which libfabric needs them closed.
  Handle<fid_cq> queue_;
  std::vector<Handle<fid_mr>> regions_;
  Handle<fid_ep> endpoint_;
  Calls calls_{};
  bool is_known_ = false;
  bool quiesced_ = false;
  int wait_fd_ = -1;
  std::uint64_t room_for_transfers_ = 0;
  std::uint64_t pinned_here_ = 0;
  std::uint64_t posted_ = 0;
};

}  // namespace twill::fabric
