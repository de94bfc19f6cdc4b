#include "comm/remote_access.h"

namespace twill::comm::remote {
namespace {

using net::FlushGoal;
using net::Pace;
using Kind = net::Access::Kind;

net::Access put_of(Context& context, Location to, std::span<const std::byte> data, int pe,
                   Mode mode) {
  return {Kind::put, context, pe, to, {const_cast<std::byte*>(data.data()), data.size()}, mode};
}

net::Access get_of(Context& context, std::span<std::byte> data, Location from, int pe, Pace pace) {
  net::Access get(Kind::get, context, pe, from, data);
  get.pace = pace;
  return get;
}

void flush_all_peers(Workers& workers, FlushGoal goal) {
  for (std::size_t index = 0; index < workers.size(); ++index) {
    const WorkerCall call(workers, workers[index]);
    net::TouchedPeers peers;
    call->list_all_peers(peers);
    call->expect_shutdown(false);
    call.flush(peers, goal);
    call->expect_shutdown(true);
  }
}

}  // namespace

[[gnu::flatten]] void put_in_steps(Workers& workers, Context& context, Location to,
                                   std::span<const std::byte> data, int pe, Mode mode) {
  WorkerCall(workers, context).finish(put_of(context, to, data, pe, mode));
}

[[gnu::flatten]] void get_in_steps(Workers& workers, Context& context, std::span<std::byte> data,
                                   Location from, int pe, Mode mode) {
  WorkerCall(workers, context).finish({Kind::get, context, pe, from, data, mode});
}

[[gnu::flatten]] void atomic_in_steps(Workers& workers, Context& context, Location at,
                                      Atomic atomic, void* result, int pe, Mode mode) {
  const std::span local(static_cast<std::byte*>(result), result != nullptr ? atomic.size : 0U);
  net::Access access(Kind::atomic, context, pe, at, local, mode);
  access.atomic = atomic;
  WorkerCall(workers, context).finish(access);
}

void put_signal(Workers& workers, Context& context, Location to, std::span<const std::byte> data,
                Location flag, const Atomic& signal, int pe, Mode mode) {
  net::Access put = put_of(context, to, data, pe, mode);
  put.atomic = signal;
  put.flag = flag;
  WorkerCall(workers, context).finish(put);
}

void put_blocks(Workers& workers, Context& context, Location to, const std::byte* from,
                Blocks blocks, int pe) {
  if (workers.network().protocols().choose(net::Use::strided_put, blocks.size) ==
      net::Protocol::strided_entry) {
    net::Access all = put_of(context, to, {from, blocks.size}, pe, Mode::blocking);
    all.blocks = &blocks;
    return WorkerCall(workers, context).finish(all);
  }
  for (std::size_t i = 0; i < blocks.count; ++i) {
    put(workers, context, to + static_cast<std::size_t>(blocks.dest_offset(i)),
        from + blocks.source_offset(i), blocks.size, pe, Mode::blocking);
  }
}

void get_blocks(Workers& workers, Context& context, std::byte* to, Location from, Blocks blocks,
                int pe) {
  const WorkerCall call(workers, context);
  for (std::size_t i = 0; i < blocks.count; ++i) {
    const Location there = from + static_cast<std::size_t>(blocks.source_offset(i));
    const std::span data(to + blocks.dest_offset(i), blocks.size);
    if (net::Awaited unused;
        i != 0 && call->try_get(context, data, there, pe, Mode::nonblocking, unused))
      continue;
    call.finish(get_of(context, data, there, pe, Pace::more_follow));
  }
}

void put_by_message(Workers& workers, Context& context, Location to,
                    std::span<const std::byte> data, int pe, net::EntryKind kind) {
  net::Access put = put_of(context, to, data, pe, Mode::blocking);
  put.pace = Pace::by_message;
  put.entry = kind;
  WorkerCall(workers, context).finish(put);
}

void get_by_message(Workers& workers, Context& context, std::span<std::byte> data, Location from,
                    int pe) {
  WorkerCall(workers, context).finish(get_of(context, data, from, pe, Pace::by_message));
}

void fence(Workers& workers, Context& context) { WorkerCall(workers, context)->fence(context); }

void quiet_pes(Workers& workers, Context& context, std::span<const int> pes) {
  const WorkerCall call(workers, context);
  net::TouchedPeers peers;
  call->list_ways(context, pes, peers);
  call.flush(peers);
}

void release_sources(Workers& workers, Context& context) {
  const WorkerCall call(workers, context);
  call.flush(context.touched, FlushGoal::free_sources);
  context.touched.forget_if([](const net::Peer& /*peer*/) { return true; });
}

bool try_flush(Workers& workers, Context& context, FlushGoal goal, std::size_t& asked) {
  const WorkerCall call(workers, context);
  net::TouchedPeers& peers = context.touched;
  while (asked < peers.size() && call->begin_flush(peers[asked], goal)) ++asked;
  call->progress();
  for (std::size_t place = 0; place < peers.size(); ++place) {
    if (place == asked || !peers[place].is_done()) return false;
  }
  peers.forget_if([](const net::Peer& /*peer*/) { return true; });
  return true;
}

void drain(Workers& workers) { flush_all_peers(workers, FlushGoal::last_contact); }

// Credits cannot be seen, and reading a message or a credit may send one. Once all else has
// arrived, each end of a connection sends at most one more. So the rounds see off, in turn: the
// watchdog's last questions, the credits for those, one credit each way, and the reading of the
// last.
void quiesce(Workers& workers, const std::function<void()>& barrier) {
  const bool has_rounds =
      workers.network().protocols().choose(net::Use::close) == net::Protocol::quiesced_close;
  for (int round = 0; has_rounds && round < 5; ++round) {
    flush_all_peers(workers, FlushGoal::credits);
    barrier();
  }
  for (std::size_t index = 0; index < workers.size(); ++index)
    WorkerCall(workers, workers[index])->declare_quiesced();
}

}  // namespace twill::comm::remote
