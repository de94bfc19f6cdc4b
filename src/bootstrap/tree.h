// The sockets between PEs, over which they exchange data and notice each other's end.
#pragma once

#include <deque>
#include <functional>
#include <span>

#include "bootstrap/exchanges.h"
#include "bootstrap/link.h"

namespace twill::bootstrap {

class Tree final : public Edges {
 public:
  // Called, on whichever thread notices, when a neighbour asks for the job to end.
  using EndHandler = std::function<void(int status)>;

  // A death counts only `grace` after it was noticed. A launcher that is ending the job gets there
  // first, and can then report the true cause and not its echoes.
  Tree(int rank, int size, std::vector<Neighbour> neighbours, Clock::duration grace,
       EndHandler on_end);

  void send(int pe, std::span<const std::byte> data) override;
  Bytes receive(int pe, std::optional<std::size_t> size, const Idle& idle) override;
  void flush(const Idle& idle) override;

  void set_cut_off_limit(std::chrono::seconds limit) { cut_off_limit_ = limit; }

  // A neighbour that died with the library initialised.
  const Link* lost();
  // Sleeps until there is such a neighbour, or until none is left.
  const Link* await_lost();

  void announce_initialized(bool initialized);
  // Whether every neighbour agreed or died in time. Each passes the request on.
  bool announce_end(int status, Deadline deadline);

  void disown();

 private:
  Link& link_to(int pe);
  bool is_overdue(const Link& link);
  // Sleeps until an open link has one of `events`, or can send more, and then takes in its input.
  void await(short events, Deadline deadline);

  std::deque<Link> links_;  // The children, then the parent.
  Clock::duration grace_;
  std::chrono::seconds cut_off_limit_{120};
  EndHandler on_end_;
};

}  // namespace twill::bootstrap
