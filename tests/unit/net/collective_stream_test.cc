#include "net/collective_stream.h"

#include <gtest/gtest.h>

namespace twill::net {
namespace {

class CollectiveStreams : public testing::Test {
 protected:
  struct Side {
    std::vector<std::uint64_t> words = std::vector<std::uint64_t>(1024);
    std::span<std::byte> status = std::as_writable_bytes(std::span(words));
    std::vector<std::byte> overflow{CollectiveStream::slots * CollectiveStream::overflow_size};
    CollectiveStream::Spares spares;
    CollectiveStream with;
  };

  static constexpr std::uint64_t key = 7;
  static constexpr CollectiveTag tag{std::byte{3}};

  // Each side's first message tells the other of its ring.
  CollectiveStreams() {
    deliver(message(receiver_, 0), sender_);
    deliver(message(sender_, 0), receiver_);
    take();
  }

  static std::vector<std::byte> message(Side& from, std::uint8_t value, std::size_t size = 1) {
    const std::vector body(size, std::byte{value});
    std::vector<std::byte> bytes(sizeof(CollectiveHeader) + size);
    if (!from.with.has_ring()) from.with.give_ring(1, from.status);
    from.with.write_message({key, tag, body}, bytes.data());
    return bytes;
  }
  static Verdict deliver(const std::vector<std::byte>& bytes, Side& to) {
    return to.with.read_message(bytes, to.spares);
  }
  void give_overflow() {
    receiver_.with.give_overflow(receiver_.overflow.data());
    sender_.with.set_overflow_there({});
  }
  // Returns where it landed.
  std::span<std::byte> write_slot(std::uint8_t value, std::size_t size = 1) {
    const std::vector body(size, std::byte{value});
    const auto slot = sender_.with.make_slot({key, tag, body});
    const auto place =
        receiver_.status.subspan(sender_.with.free_slot(size).value(), slot.used().size());
    if (!CollectiveStream::fits_in_slot(size))
      std::ranges::copy(body, &receiver_.overflow[sender_.with.next_overflow().base]);
    std::ranges::copy(slot.used(), place.begin());
    sender_.with.count_slot();
    return place;
  }
  int take(std::size_t size = 1) {
    CollectiveMessage taken;
    receiver_.with.read_slots(receiver_.spares);
    if (!receiver_.with.take(key, taken, receiver_.spares)) return -1;
    EXPECT_EQ(taken.tag, tag);
    EXPECT_EQ(taken.payload, std::vector(size, taken.payload.at(0)));
    return std::to_integer<int>(taken.payload.at(0));
  }

  Side sender_;
  Side receiver_;
};

TEST_F(CollectiveStreams, APeThatIsWrittenToFirstStillOffersItsRing) {
  Side early;
  Side late;
  deliver(message(early, 1), late);
  EXPECT_FALSE(late.with.free_slot(1));
  deliver(message(late, 2), early);
  EXPECT_TRUE(late.with.free_slot(1));
  EXPECT_TRUE(early.with.free_slot(1));
}

TEST_F(CollectiveStreams, ALongPayloadGoesInAMessageUntilThereAreOverflowBuffers) {
  EXPECT_TRUE(sender_.with.free_slot(80));
  EXPECT_FALSE(sender_.with.free_slot(81));
  deliver(message(sender_, 1, 80), receiver_);
  EXPECT_FALSE(receiver_.with.needs_overflow());
  deliver(message(sender_, 2, 81), receiver_);
  EXPECT_TRUE(receiver_.with.needs_overflow());
  give_overflow();
  write_slot(3, 81);
  EXPECT_EQ(take(80), 1);
  EXPECT_EQ(take(81), 2);
  EXPECT_EQ(take(81), 3);
}

TEST_F(CollectiveStreams, ASlotOfAnyLengthArrivesOverTheRemainsOfOthers) {
  for (std::size_t size = 80; size > 0; --size) {
    write_slot(size, size);
    ASSERT_EQ(take(size), size);
    deliver(message(receiver_, 0), sender_);
  }
}

TEST_F(CollectiveStreams, AWaitingMessageOutlastsItsOverflowBuffer) {
  give_overflow();
  constexpr int messages = 300;  // The counts wrap.
  const auto size_of = [](int number) { return CollectiveStream::overflow_size >> number % 16; };
  for (int number = 0; number < messages; ++number) {
    if (!sender_.with.free_slot(size_of(number))) {
      receiver_.with.read_slots(receiver_.spares);
      deliver(message(receiver_, 0), sender_);
    }
    write_slot(number % 251, size_of(number));
  }
  for (int number = 0; number < messages; ++number) ASSERT_EQ(take(size_of(number)), number % 251);
}

TEST_F(CollectiveStreams, ASlotDoesNotOvertakeAMessage) {
  const auto first = message(sender_, 1);
  write_slot(2);
  EXPECT_EQ(take(), -1);
  EXPECT_EQ(deliver(first, receiver_), Verdict::accepted);
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(take(), 2);
  EXPECT_EQ(take(), -1);
}

TEST_F(CollectiveStreams, NothingPassesASlotThatIsHalfWritten) {
  const auto slot = write_slot(1);
  const auto second = message(sender_, 2);
  for (std::byte& byte : slot) {
    byte = ~byte;
    EXPECT_EQ(deliver(second, receiver_), Verdict::early);
    EXPECT_EQ(take(), -1);
    byte = ~byte;
  }
  EXPECT_EQ(deliver(second, receiver_), Verdict::accepted);
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(take(), 2);
}

TEST_F(CollectiveStreams, AFullRingWaitsToHearThatItWasRead) {
  for (int lap = 0; lap < 100; ++lap) {
    int written = 0;
    while (sender_.with.free_slot(1)) write_slot(++written);
    ASSERT_EQ(written, 4);
    for (int value = 1; value <= written; ++value) ASSERT_EQ(take(), value);
    deliver(message(receiver_, 0), sender_);
  }
}

TEST_F(CollectiveStreams, RefusesAShortMessageAndARingThatDoesNotExist) {
  auto body = message(sender_, 1);
  EXPECT_EQ(deliver({body.begin(), body.begin() + 5}, receiver_), Verdict::malformed);
  body[offsetof(CollectiveHeader, ring_or_size)] = std::byte{250};
  EXPECT_EQ(deliver(body, receiver_), Verdict::malformed);
}

}  // namespace
}  // namespace twill::net
