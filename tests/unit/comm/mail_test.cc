#include "comm/mail.h"

#include <gtest/gtest.h>

namespace twill::comm {
namespace {

using Outcome = Mailroom::Outcome;

class Mail : public testing::Test {
 protected:
  struct Side {
    std::vector<std::uint64_t> words = std::vector<std::uint64_t>(1024);
    std::span<std::byte> status = std::as_writable_bytes(std::span(words));
    std::vector<std::byte> annexes{Mailroom::cells_in_ring * Mailroom::annex_size};
    Mailroom room{status};
    Correspondence with;
  };

  static constexpr std::uint64_t key = 7;
  static constexpr Heading heading{std::byte{3}};

  // Each side's first message tells the other of its ring.
  Mail() {
    deliver(message(receiver_, 0), sender_);
    deliver(message(sender_, 0), receiver_);
    take();
  }

  static std::vector<std::byte> message(Side& from, std::uint8_t value, std::size_t size = 1) {
    const std::vector body(size, std::byte{value});
    std::vector<std::byte> bytes(sizeof(Mailroom::Envelope) + size);
    from.room.write_message(from.with, {key, heading, body}, bytes.data());
    return bytes;
  }
  static Outcome deliver(const std::vector<std::byte>& bytes, Side& to) {
    return to.room.read_message(to.with, bytes);
  }
  void give_annexes() {
    receiver_.with.my_annexes = receiver_.annexes.data();
    sender_.with.their_annexes.emplace();
  }
  // Returns where it landed.
  std::span<std::byte> write_cell(std::uint8_t value, std::size_t size = 1) {
    const std::vector body(size, std::byte{value});
    const auto cell = Mailroom::make_cell(sender_.with, {key, heading, body});
    const auto place = receiver_.status.subspan(Mailroom::free_cell(sender_.with, size).value(),
                                                cell.used().size());
    if (!Mailroom::fits_in_cell(size))
      std::ranges::copy(body, &receiver_.annexes[Mailroom::annex_offset(sender_.with)]);
    std::ranges::copy(cell.used(), place.begin());
    Mailroom::count_cell(sender_.with);
    return place;
  }
  int take(std::size_t size = 1) {
    Letter letter;
    receiver_.room.read_cells(receiver_.with);
    if (!receiver_.room.take(receiver_.with, key, letter)) return -1;
    EXPECT_EQ(letter.heading, heading);
    EXPECT_EQ(letter.body, std::vector(size, letter.body.at(0)));
    return std::to_integer<int>(letter.body.at(0));
  }

  Side sender_;
  Side receiver_;
};

TEST_F(Mail, APeThatIsWrittenToFirstStillOffersItsRing) {
  Side early;
  Side late;
  deliver(message(early, 1), late);
  EXPECT_FALSE(Mailroom::free_cell(late.with, 1));
  deliver(message(late, 2), early);
  EXPECT_TRUE(Mailroom::free_cell(late.with, 1));
  EXPECT_TRUE(Mailroom::free_cell(early.with, 1));
}

TEST_F(Mail, ALongBodyGoesInAMessageUntilThereAreAnnexes) {
  EXPECT_TRUE(Mailroom::free_cell(sender_.with, 80));
  EXPECT_FALSE(Mailroom::free_cell(sender_.with, 81));
  deliver(message(sender_, 1, 80), receiver_);
  EXPECT_FALSE(receiver_.with.needs_annexes);
  deliver(message(sender_, 2, 81), receiver_);
  EXPECT_TRUE(receiver_.with.needs_annexes);
  give_annexes();
  write_cell(3, 81);
  EXPECT_EQ(take(80), 1);
  EXPECT_EQ(take(81), 2);
  EXPECT_EQ(take(81), 3);
}

TEST_F(Mail, ACellOfAnyLengthArrivesOverTheRemainsOfOthers) {
  for (std::size_t size = 80; size > 0; --size) {
    write_cell(size, size);
    ASSERT_EQ(take(size), size);
    deliver(message(receiver_, 0), sender_);
  }
}

TEST_F(Mail, AWaitingLetterOutlastsItsAnnex) {
  give_annexes();
  constexpr int letters = 300;  // The counts wrap.
  const auto size_of = [](int number) { return Mailroom::annex_size >> number % 16; };
  for (int number = 0; number < letters; ++number) {
    if (!Mailroom::free_cell(sender_.with, size_of(number))) {
      receiver_.room.read_cells(receiver_.with);
      deliver(message(receiver_, 0), sender_);
    }
    write_cell(number % 251, size_of(number));
  }
  for (int number = 0; number < letters; ++number) ASSERT_EQ(take(size_of(number)), number % 251);
}

TEST_F(Mail, ACellDoesNotOvertakeAMessage) {
  const auto first = message(sender_, 1);
  write_cell(2);
  EXPECT_EQ(take(), -1);
  EXPECT_EQ(deliver(first, receiver_), Outcome::accepted);
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(take(), 2);
  EXPECT_EQ(take(), -1);
}

TEST_F(Mail, NothingPassesACellThatIsHalfWritten) {
  const auto cell = write_cell(1);
  const auto second = message(sender_, 2);
  for (std::byte& byte : cell) {
    byte = ~byte;
    EXPECT_EQ(deliver(second, receiver_), Outcome::early);
    EXPECT_EQ(take(), -1);
    byte = ~byte;
  }
  EXPECT_EQ(deliver(second, receiver_), Outcome::accepted);
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(take(), 2);
}

TEST_F(Mail, AFullRingWaitsToHearThatItWasRead) {
  for (int lap = 0; lap < 100; ++lap) {
    int written = 0;
    while (Mailroom::free_cell(sender_.with, 1)) write_cell(++written);
    ASSERT_EQ(written, 4);
    for (int value = 1; value <= written; ++value) ASSERT_EQ(take(), value);
    deliver(message(receiver_, 0), sender_);
  }
}

TEST_F(Mail, RefusesAShortMessageAndARingThatDoesNotExist) {
  auto body = message(sender_, 1);
  EXPECT_EQ(deliver({body.begin(), body.begin() + 5}, receiver_), Outcome::malformed);
  body[offsetof(Mailroom::Envelope, ring_or_size)] = std::byte{200};
  EXPECT_EQ(deliver(body, receiver_), Outcome::malformed);
}

}  // namespace
}  // namespace twill::comm
