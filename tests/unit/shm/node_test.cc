#include "shm/node.h"

#include <gtest/gtest.h>

#include <deque>

#include "memory/memory_file.h"

namespace twill::shm {
namespace {

constexpr std::byte mark{42};
constexpr std::size_t test_heap_size = 2 << 20;

std::deque<Node> make_mapped_pair() {
  std::deque<Node> nodes;
  for (const int pe : {0, 1}) nodes.emplace_back(pe, 2, test_heap_size, 0, true, StaticData{});
  nodes[0].map_peer(1, nodes[1].file(), -1, {});
  nodes[1].map_peer(0, nodes[0].file(), -1, {});
  return nodes;
}

TEST(Nodes, APeerSeesTheHeapAndEachAreaThroughItsOwnMapping) {
  std::deque<Node> nodes = make_mapped_pair();
  for (Node& node : nodes) node.close_file();
  const Location last{SegmentId::heap, test_heap_size - 1};
  *nodes[0].pointer(last, 1) = mark;
  EXPECT_EQ(*nodes[1].segments().address(last), mark);
  EXPECT_EQ(*nodes[0].segments().address(last), std::byte{0});

  const std::byte* end = nodes[1].segments().address(last) + 1;
  for (const auto& [area, size] : {std::pair{Area::status, status_area_size},
                                   {Area::device, device_area_size},
                                   {Area::collectives, collectives_area_size}}) {
    nodes[0].area(area, 1)[size - 1] = mark;
    EXPECT_EQ(nodes[1].area(area, 1)[size - 1], mark);
    EXPECT_TRUE(nodes[1].area(area, 1) >= end);
    end = nodes[1].area(area, 1) + size;
  }
  EXPECT_EQ(nodes[0].pointer({SegmentId::status, 0}, 1), nodes[0].area(Area::status, 1));
}

TEST(Nodes, WhatTheCpuCannotReachHasNoPointer) {
  const Node alone(0, 2, test_heap_size, 0, false, {});
  EXPECT_LT(alone.file(), 0);
  EXPECT_FALSE(alone.is_mapped(1));
  EXPECT_EQ(alone.pointer({}, 1), nullptr);
  const std::deque<Node> nodes = make_mapped_pair();
  for (const SegmentId segment :
       {SegmentId::globals, SegmentId::globals_2, SegmentId::staging, SegmentId::device_heap})
    EXPECT_EQ(nodes[0].pointer({segment, 8}, 1), nullptr);
}

TEST(Nodes, EqualOffsetsAreEquallyAlignedInEveryHeap) {
  Node mine(0, 2, 12345, socket_buffer_skew, true, {});
  const Node theirs(1, 2, 12345, socket_buffer_skew, true, {});
  mine.map_peer(1, theirs.file(), -1, {});
  for (const std::byte* const heap : mine.heaps())
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(heap) % heap_alignment, socket_buffer_skew);
  EXPECT_EQ(mine.segments().bytes_from({}), 12345U);
}

TEST(Nodes, APeersGlobalsLieWhereItSaysAndItsRelocatedConstantsAreItsOwn) {
  std::array<std::byte, 64> large{};
  std::array<std::byte, 16> small{};
  std::array<std::byte, 8> constants{};
  alignas(8) std::array<std::byte, 8> my_pointers{};
  alignas(8) std::array<std::byte, 8> their_pointers{mark};
  Node mine(0, 2, test_heap_size, 0, true, {{large, small}, my_pointers, constants});
  const Node theirs(1, 2, test_heap_size, 0, true, {{large, small}, their_pointers, constants});
  const UniqueFd file = create_memory_file("globals", 8192);
  const Mapping their_globals = Mapping::shared(file.get(), 8192);
  mine.map_peer(1, theirs.file(), file.get(), {4096, 128});

  *mine.pointer({SegmentId::globals, 63}, 1) = mark;
  *mine.pointer({SegmentId::globals_2, 1}, 1) = mark;
  EXPECT_EQ(their_globals.data()[4096 + 63], mark);
  EXPECT_EQ(their_globals.data()[128 + 1], mark);
  EXPECT_EQ(mine.pointer({SegmentId::globals_2, 1}, 0), &small[1]);
  EXPECT_EQ(*mine.pointer({SegmentId::relocated_constants, 0}, 1), mark);
  EXPECT_EQ(*mine.pointer({SegmentId::relocated_constants, 0}, 0), std::byte{0});
  EXPECT_EQ(mine.pointer({SegmentId::constants, 0}, 1), constants.data());
}

}  // namespace
}  // namespace twill::shm
