// Walks each provider's protocol table. At both ends of each row, an operation must give the right
// result, and the fabric must see what the row's protocol posts.
#include <numeric>

#include "job.h"
#include "net/table_samples.h"

namespace sim {
namespace {

using namespace std::chrono_literals;
using twill::AtomicOp;
using twill::net::Counter;
using twill::net::Protocol;
using twill::net::ProtocolTable;
using twill::net::Use;
using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t stream_length = 12;
const Shape two_nodes{.pes_on_nodes = {1, 1}, .heap_size = 4 << 20};
const Location data_at = word(8);

// What PE 0 has posted. A direct transfer is one to PE 1's heap.
struct Seen {
  int direct_writes = 0;
  int direct_reads = 0;
  int framed = 0;
  int injected = 0;
  int confirmed = 0;
  int other_writes = 0;
  int other_reads = 0;
  int messages = 0;
  int atomics = 0;
  int fenced = 0;
  std::uint64_t stripes = 0;
  std::uint64_t batches = 0;
  std::uint64_t copied = 0;
  std::uint64_t registered = 0;
  bool has_landed = false;  // When the call returned.

  int direct() const { return direct_writes + direct_reads; }
  int all() const { return direct() + other_writes + other_reads + messages + atomics; }
};

bool shows(Protocol protocol, const Seen& it) {
  switch (protocol) {
    case Protocol::none:
      return it.direct() != 0;
    case Protocol::pushed_data:
    case Protocol::fetched_data:
      return false;
    case Protocol::batch:
    case Protocol::long_batch:
      return it.batches != 0 && it.all() < int{stream_length};
    case Protocol::message_put:
    case Protocol::message_get:
    case Protocol::message_atomic:
    case Protocol::signalled_message:
    case Protocol::held_put:
    case Protocol::strided_entry:
      return it.batches != 0 && it.direct() == 0;
    case Protocol::injected_write:
      return it.all() == 1 && it.direct_writes == 1 && it.injected == 1;
    case Protocol::rdma_write:
      return it.direct_writes != 0 && it.injected == 0 && it.framed == 0 && it.batches == 0;
    case Protocol::framed_write:
      return it.framed != 0 && it.framed == it.direct_writes && it.batches == 0;
    case Protocol::announced_write:
      return it.direct_writes != 0 && it.framed == 0 && it.batches != 0;
    case Protocol::striped_write:
      return it.stripes >= 2 && std::cmp_greater_equal(it.direct_writes, it.stripes);
    case Protocol::striped_read:
      return it.stripes >= 2 && std::cmp_greater_equal(it.direct_reads, it.stripes);
    case Protocol::provider_atomic:
      return it.all() == 1 && it.atomics == 1;
    // Announced writes take turns anyway.
    case Protocol::flagged_fence:
      return it.batches != 0 ? it.has_landed : it.fenced != 0;
    case Protocol::copied_read:
      return it.all() == 1 && it.direct_reads == 1 && it.copied != 0;
    case Protocol::rdma_read:
      return it.direct_reads == it.all() && it.all() != 0;
    case Protocol::direct_atomic:
      return it.all() == 1 && it.messages == 1 && it.injected == 1 && it.batches == 0;
    case Protocol::counted_fence:
    case Protocol::write_ordering_fence:
      return it.all() == 1 && it.direct_writes == 1 && !it.has_landed;
    // Messages keep their order by themselves.
    case Protocol::awaited_fence:
      return it.direct() == 0 ? it.batches != 0 : it.has_landed;
    case Protocol::flush_read:
      return it.other_reads == 1 && it.confirmed == 0;
    case Protocol::predicted_delivery:
      return it.other_reads == 0 && it.confirmed == 1;
    case Protocol::delivery_complete:
      return it.other_reads == 0 && it.confirmed == it.direct_writes && it.confirmed != 0;
    case Protocol::read_after_completion:
      return it.other_reads == it.direct_writes && it.other_reads != 0;
    case Protocol::acknowledgement:
      return it.batches != 0 && it.direct() + it.other_reads == 0;
    case Protocol::ring_message:
    case Protocol::awaited_ring_message:
      return it.all() == 1 && it.other_writes == 1 && it.injected == 1;
    case Protocol::injected_message:
      return it.all() == 1 && it.messages == 1 && it.injected == 1;
    case Protocol::sent_message:
      return it.messages != 0 && it.messages == it.all() && it.injected == 0;
    case Protocol::overflow_write:
      return it.other_writes != 0 && it.injected == 0 && it.messages == 0;
    case Protocol::in_place:
      return it.direct_reads != 0 && it.copied + it.registered == 0;
    case Protocol::copied_buffer:
      return it.copied != 0 && it.registered == 0;
    case Protocol::registered_buffer:
      return it.copied == 0 && it.registered != 0;
    case Protocol::plain_close:
      return it.other_reads == 0;
    case Protocol::quiesced_close:
      return it.other_reads != 0;
  }
  return false;
}

// A nudge goes by the clock, and may bring a greeting.
bool is_nudge(const Packet& packet) {
  if (packet.kind != Packet::Kind::message) return false;
  twill::net::Header header{};
  std::memcpy(&header, packet.locals.empty() ? packet.data.data() : packet.locals[0].bytes.data(),
              sizeof header);
  return header.kind == twill::net::MessageKind::nudge ||
         header.kind == twill::net::MessageKind::greeting;
}

class Trial {
 public:
  explicit Trial(const Profile& profile) : job_(profile, 1, two_nodes) {
    job_.fabric().refuse_nothing();
  }

  const ProtocolTable& table() { return job_.pe(0).workers().network().protocols(); }

  // The operation runs a few times first, as some protocols need a connection or learn a habit.
  std::string run(Use use, std::size_t size, Seen& seen) {
    std::byte* const heap = reinterpret_cast<std::byte*>(job_.pe(1).heap());
    job_.fabric().watch([&](int pe, const Packet& packet, std::span<std::byte* const> targets) {
      if (pe != 0 || !is_watching_ || is_nudge(packet)) return;
      const bool is_direct = std::ranges::any_of(
          targets, [&](std::byte* at) { return at >= heap && at < heap + two_nodes.heap_size; });
      if (packet.kind == Packet::Kind::write)
        ++(is_direct ? seen_.direct_writes : seen_.other_writes);
      if (packet.kind == Packet::Kind::read) ++(is_direct ? seen_.direct_reads : seen_.other_reads);
      seen_.messages += packet.kind == Packet::Kind::message;
      seen_.atomics += packet.kind == Packet::Kind::atomic;
      seen_.fenced += packet.is_fenced;
      seen_.framed += targets.size() == 3;
      seen_.injected += packet.context == nullptr;
      seen_.confirmed += packet.completes == Completes::on_delivery;
    });
    std::string failure = job_.run([&](Pe& pe) {
      for (std::uint8_t round = 1; round <= 4; ++round) {
        Bytes sent(size);
        std::iota(sent.begin(), sent.end(), round);
        if (use == Use::collective) {
          exchange(pe, sent);
        } else if (pe.number() == 0) {
          perform(pe, use, sent, reinterpret_cast<std::uint8_t*>(heap) + data_at.offset);
        }
        job_.meet();
      }
      if (use == Use::close && pe.number() == 0) seen_ = {}, is_watching_ = true;
    });
    seen = seen_;
    return failure;
  }

 private:
  void watching(Pe& pe, const std::function<void()>& operation) {
    const auto counts = [&] {
      return std::array{
          pe.workers().count(Counter::batches), pe.workers().count(Counter::copied_bytes),
          pe.workers().count(Counter::registered_bytes), pe.workers().count(Counter::stripes)};
    };
    const auto before = counts();
    seen_ = {};
    is_watching_ = true;
    operation();
    is_watching_ = false;
    const auto after = counts();
    seen_.batches = after[0] - before[0];
    seen_.copied = after[1] - before[1];
    seen_.registered = after[2] - before[2];
    seen_.stripes = after[3] - before[3];
  }

  void perform(Pe& pe, Use use, const Bytes& sent, std::uint8_t* there) {
    const twill::comm::Router& router = pe.router();
    Context& context = pe.context();
    const std::size_t size = sent.size();
    const auto put = [&](std::size_t place = 0) {
      router.put(context, data_at + place * size, sent.data(), size, 1, Mode::nonblocking);
    };
    Bytes got(size);
    const auto get = [&](Mode mode) { router.get(context, got.data(), data_at, size, 1, mode); };
    const bool reads = use == Use::get || use == Use::streamed_get || use == Use::local_buffer;
    if (reads) std::ranges::copy(sent, there);
    std::uint64_t value = 0;
    std::memcpy(&value, sent.data(), std::min(size, sizeof value));
    if (use == Use::fence) put();
    watching(pe, [&] {
      switch (use) {
        case Use::get:
        case Use::local_buffer:
          return get(Mode::blocking);
        case Use::streamed_get:
          for (std::size_t i = 0; i < stream_length; ++i) get(Mode::nonblocking);
          return router.quiet(context);
        case Use::streamed_put:
          for (std::size_t i = 0; i < stream_length; ++i) put(i);
          return router.quiet(context);
        case Use::signalled_put:
          return router.put_signal(context, data_at, sent.data(), size, word(0),
                                   {AtomicOp::add, 8, 1}, 1, Mode::blocking);
        case Use::blocking_atomic:
          return void(router.fetch(context, data_at, {AtomicOp::swap, 8, value}, 1));
        case Use::other_atomic:
          return router.atomic(context, data_at, {AtomicOp::swap, 8, value}, nullptr, 1,
                               Mode::nonblocking);
        case Use::fence:
          // A write over the same bytes shows whether it must wait.
          return router.fence(context), put();
        case Use::put_before_flag:
          put(), router.fence(context);
          return router.atomic(context, word(0), {AtomicOp::add, 8, 1}, nullptr, 1,
                               Mode::nonblocking);
        case Use::strided_put:
          return router.put_blocks(context, data_at, sent.data(),
                                   {size, 2, static_cast<std::ptrdiff_t>(size + 8), 0}, 1);
        case Use::quiet:
          return put(), router.quiet(context);
        case Use::message:
          return twill::comm::remote::put_by_message(pe.workers(), context, data_at,
                                                     std::as_bytes(std::span(sent)), 1);
        default:
          return put();
      }
    });
    seen_.has_landed = std::ranges::equal(sent, std::span(there, size));
    router.quiet(context);
    job_.check(std::ranges::equal(sent, std::span(reads ? got.data() : there, size)),
               "the data is wrong");
  }

  // An answer tells the sender that its slots are free again.
  void exchange(Pe& pe, const Bytes& sent) {
    namespace remote = twill::comm::remote;
    const int other = 1 - pe.number();
    const twill::net::CollectiveTag tag{};
    const auto send = [&] {
      remote::send_collective(pe.workers(), other, {1, tag, std::as_bytes(std::span(sent))});
    };
    if (pe.number() == 0) watching(pe, send);
    std::vector<std::byte> got;
    for (twill::net::CollectiveMessage message; got.size() < sent.size();) {
      if (remote::take_collective(pe.workers(), other, 1, message)) {
        got.insert(got.end(), message.payload.begin(), message.payload.end());
      } else {
        pe.compute(1us);
      }
    }
    job_.check(std::ranges::equal(got, std::as_bytes(std::span(sent))), "the payload is wrong");
    if (pe.number() == 1) send();
  }

  Job job_;
  Seen seen_;
  bool is_watching_ = false;
};

using Protocols = Simulated;

void walk_table(const Profile& profile) {
  const ProtocolTable table = Trial(profile).table();
  for (const auto& [use, protocol, size] : samples_of(table)) {
    SCOPED_TRACE(twill::concat(name_of(use), ", ", size, " bytes: ", name_of(protocol)));
    // Collectives choose this themselves, and their tests look at it.
    if (use == Use::swap) continue;
    Seen seen;
    ASSERT_EQ(Trial(profile).run(use, size, seen), "");
    // Beyond its own rows, an operation goes as a lone put or get would.
    const bool goes_alone_in_messages = protocol == Protocol::none && use != Use::streamed_get &&
                                        table.choose(Use::put, size) == Protocol::message_put;
    EXPECT_TRUE(shows(goes_alone_in_messages ? Protocol::message_put : protocol, seen));
  }
}

TEST_P(Protocols, EachRowOfTheTableIsWhatRuns) { walk_table(GetParam()); }

TEST_P(Protocols, SoItIsWithThreeRailsAndWhateverAtomicsTheProviderHas) {
  Profile profile = GetParam();
  profile.rails = 3;
  if (profile.has_atomics()) profile.atomics = twill::AtomicsBy::provider;
  walk_table(profile);
}

TWILL_ON_ALL_PROFILES(Protocols);

}  // namespace
}  // namespace sim
