#include "tools/protocol_trial.h"

#include <algorithm>

#include "base/hash.h"

namespace twill::tools {
namespace {

using comm::Mode;
using net::TableSample;
using net::Use;
using Fault = ProtocolTrial::Fault;

constexpr std::size_t stream_length = 12;
constexpr std::size_t strided_blocks = 4;
// Some protocols need a connection first, or learn a habit.
constexpr int rounds = 6;
constexpr std::uint64_t collective_key = 0x5e1f7e57;

bool fetches(const TableSample& sample) {
  return sample.use == Use::get || sample.use == Use::streamed_get ||
         sample.use == Use::local_buffer || sample.protocol == net::Protocol::fetched_data;
}

bool is_atomic(Use use) { return use == Use::blocking_atomic || use == Use::other_atomic; }

bool has_flag(Use use) {
  return use == Use::put_before_flag || use == Use::signalled_put || use == Use::fence;
}

// It uses the launcher's sockets, and so owes nothing to the fabric.
void meet(const comm::Router& router) {
  bootstrap::Job::join().barrier([&] { router.poll_or_yield(); });
}

}  // namespace

ProtocolTrial::ProtocolTrial(runtime::Runtime& runtime, Partners partners)
    : router_(runtime.router()),
      context_(runtime.default_context()),
      partners_(partners),
      flag_{SegmentId::heap, 0},
      data_(flag_ + net::word_size),
      own_data_(router_.node().segments().address(data_), heap_size - net::word_size),
      own_flag_(reinterpret_cast<std::uint64_t*>(router_.node().segments().address(flag_))) {}

std::size_t ProtocolTrial::bytes_moved(const TableSample& sample) {
  const bool is_stream = sample.use == Use::streamed_put || sample.use == Use::streamed_get;
  return sample.size * (is_stream                        ? stream_length
                        : sample.use == Use::strided_put ? strided_blocks
                                                         : 1);
}

ProtocolTrial::Bytes ProtocolTrial::pattern_of(int pe, std::size_t size) const {
  std::vector<std::uint64_t> words(size / net::word_size + 1);
  const std::uint64_t seed = mix(round_, static_cast<std::uint64_t>(pe));
  // No byte is 0, which cleared memory is.
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = mix(seed, i) | 0x0101010101010101;
  const auto bytes = std::as_bytes(std::span(words)).first(size);
  return {bytes.begin(), bytes.end()};
}

Fault ProtocolTrial::check(const TableSample& sample) {
  Fault first = Fault::none;
  for (int round = 0; round < rounds; ++round) {
    ++round_;
    const std::size_t size = bytes_moved(sample);
    sent_ = pattern_of(router_.my_pe(), size);
    fetched_.assign(size, {});
    meet(router_);
    *own_flag_ = 0;
    std::ranges::fill(own_data_.first(2 * size), std::byte{});
    if (fetches(sample)) std::ranges::copy(sent_, own_data_.begin());
    meet(router_);
    const Fault fault = is_atomic(sample.use) ? check_atomics(sample) : check_round(sample);
    if (first == Fault::none) first = fault;
  }
  meet(router_);
  return first;
}

Fault ProtocolTrial::check_round(const TableSample& sample) {
  perform(sample);
  bool is_in_order = sample.protocol != net::Protocol::pushed_data || has_arrived(sample);
  if (has_flag(sample.use)) {
    const auto is_raised = [&] { return std::atomic_ref(*own_flag_).load() != 0; };
    router_.await_word(own_flag_, is_raised, [] {
      return comm::Wait{comm::Wait::Kind::value, "for a flag"};
    });
    is_in_order = has_arrived(sample);
  }
  router_.quiet(context_);
  const bool is_local = fetches(sample) || sample.use == Use::collective;
  if (!is_local) meet(router_);
  const bool is_complete = has_arrived(sample);
  // A message follows all that may still have been on its way.
  std::byte unused{};
  comm::remote::get_by_message(*router_.workers(), context_, {&unused, 1}, flag_, partners_.target);
  router_.quiet(context_);
  meet(router_);
  return !has_arrived(sample) ? Fault::data
         : !is_complete       ? Fault::completion
         : !is_in_order       ? Fault::order
                              : Fault::none;
}

// Every operation on both widths, beside what a CPU makes of the same.
Fault ProtocolTrial::check_atomics(const TableSample& sample) {
  std::array<std::uint64_t, 2> expected{};
  bool is_right = true;
  for (std::size_t place = 0; place < expected.size(); ++place) {
    const Location at = data_ + place * net::word_size;
    for (const AtomicOp op : {AtomicOp::swap, AtomicOp::add, AtomicOp::bit_xor, AtomicOp::bit_or,
                              AtomicOp::bit_and, AtomicOp::compare_swap, AtomicOp::fetch}) {
      const Atomic atomic{op, static_cast<std::uint8_t>(4 << place),
                          mix(round_, static_cast<std::uint64_t>(op)) >> (place == 0 ? 32 : 0),
                          expected.at(place) + round_ % 2};
      const std::uint64_t old = execute(atomic, &expected.at(place));
      if (sample.use == Use::blocking_atomic) {
        is_right = router_.fetch(context_, at, atomic, partners_.target) == old && is_right;
      } else if (op != AtomicOp::fetch) {
        std::uint64_t result = 0;
        const bool is_fetched = op == AtomicOp::compare_swap;
        router_.atomic(context_, at, atomic, is_fetched ? &result : nullptr, partners_.target,
                       Mode::nonblocking);
        is_fetched ? router_.quiet(context_) : router_.fence(context_);
        is_right = is_right && (!is_fetched || result == old);
      }
    }
  }
  router_.quiet(context_);
  meet(router_);
  const bool has_landed = std::memcmp(own_data_.data(), expected.data(), sizeof expected) == 0;
  return is_right && has_landed ? Fault::none : Fault::data;
}

bool ProtocolTrial::has_arrived(const TableSample& sample) const {
  const Bytes expected =
      pattern_of(fetches(sample) ? partners_.target : partners_.origin, sent_.size());
  if (fetches(sample) || sample.use == Use::collective) return fetched_ == expected;
  const std::size_t block = sample.use == Use::strided_put ? sample.size : expected.size();
  for (std::size_t done = 0; done < expected.size(); done += block) {
    if (std::memcmp(&own_data_[2 * done], &expected[done], block) != 0) return false;
  }
  return true;
}

void ProtocolTrial::perform(const TableSample& sample) {
  const int pe = partners_.target;
  const std::size_t size = sample.size;
  const Atomic increment{AtomicOp::add, 8, 1};
  switch (sample.use) {
    case Use::blocking_atomic:
      return void(router_.fetch(context_, flag_, increment, pe));
    case Use::other_atomic:
      return router_.atomic(context_, flag_, increment, nullptr, pe, Mode::nonblocking);
    case Use::swap:
      if (!fetches(sample)) {
        router_.put(context_, data_, sent_.data(), size, pe, Mode::nonblocking);
        router_.fence(context_);
        return exchange_collective(net::word_size);
      }
      [[fallthrough]];
    case Use::get:
    case Use::local_buffer:
      return router_.get(context_, fetched_.data(), data_, size, pe, Mode::blocking);
    case Use::streamed_get:
      for (std::size_t done = 0; done < sent_.size(); done += size)
        router_.get(context_, &fetched_[done], data_ + done, size, pe, Mode::nonblocking);
      return;
    case Use::strided_put: {
      const auto stride = static_cast<std::ptrdiff_t>(size);
      return router_.put_blocks(context_, data_, sent_.data(),
                                {size, strided_blocks, 2 * stride, stride}, pe);
    }
    case Use::signalled_put:
      return router_.put_signal(context_, data_, sent_.data(), size, flag_, increment, pe,
                                Mode::nonblocking);
    case Use::message:
      return comm::remote::put_by_message(*router_.workers(), context_, data_, sent_, pe);
    case Use::collective:
      return exchange_collective(size);
    default:
      for (std::size_t done = 0; done < sent_.size(); done += size)
        router_.put(context_, data_ + done, &sent_[done], size, pe, Mode::nonblocking);
      if (has_flag(sample.use)) raise_flag();
  }
}

// By a put and by an atomic in turn, which take different ways.
void ProtocolTrial::raise_flag() {
  router_.fence(context_);
  if (round_ % 2 == 0)
    return router_.put(context_, flag_, &round_, sizeof round_, partners_.target, Mode::blocking);
  router_.atomic(context_, flag_, {AtomicOp::swap, 8, round_}, nullptr, partners_.target,
                 Mode::nonblocking);
}

void ProtocolTrial::exchange_collective(std::size_t size) {
  comm::Workers& workers = *router_.workers();
  comm::remote::send_collective(workers, partners_.target,
                                {collective_key, {}, std::span(sent_).first(size)});
  fetched_.clear();
  net::CollectiveMessage message;
  while (fetched_.size() < size) {
    router_.await(
        [&] {
          return comm::remote::take_collective(workers, partners_.origin, collective_key, message);
        },
        [] {
          return comm::Wait{comm::Wait::Kind::network, "for a collective's message"};
        });
    fetched_.insert(fetched_.end(), message.payload.begin(), message.payload.end());
  }
}

// All PEs repeat it equally often, as a collective's message must be taken.
Seconds ProtocolTrial::time(const TableSample& sample) {
  std::vector<Seconds> times(bytes_moved(sample) < net::least_bulk ? 101 : 11);
  for (Seconds& time : times) {
    const Clock::time_point start = now();
    perform(sample);
    router_.quiet(context_);
    time = now() - start;
  }
  meet(router_);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace twill::tools
