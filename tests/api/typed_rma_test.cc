// Every put and get, for every type and size.
#include <cstring>

#include "harness.h"

namespace api_test {
namespace {

using Copy = RoutinePair<void(void*, const void*, std::size_t, int)>;
using Signalling =
    RoutinePair<void(void*, const void*, std::size_t, std::uint64_t*, std::uint64_t, int, int)>;
using Strided =
    RoutinePair<void(void*, const void*, std::ptrdiff_t, std::ptrdiff_t, std::size_t, int)>;
using Blocked = RoutinePair<void(void*, const void*, std::ptrdiff_t, std::ptrdiff_t, std::size_t,
                                 std::size_t, int)>;

struct SingleRoutines {
  ElementType type;
  RoutinePair<void(void*, Number, int)> p;
  RoutinePair<Number(const void*, int)> g;
};

struct ContiguousRoutines {
  ElementType type;
  Copy put, put_nbi, get, get_nbi;
  Signalling put_signal, put_signal_nbi;
};

struct StridedRoutines {
  ElementType type;
  Strided iput, iget;
  Blocked ibput, ibget;
};

// clang-format off
#define SINGLE(name, T, ...) \
  {type_of<T>(), ROUTINE_PAIR(_##name##_p), ROUTINE_PAIR(_##name##_g)},
#define CONTIGUOUS(type, put, get) \
  {type, ROUTINE_PAIR(put), ROUTINE_PAIR(put##_nbi), ROUTINE_PAIR(get), ROUTINE_PAIR(get##_nbi), \
   ROUTINE_PAIR(put##_signal), ROUTINE_PAIR(put##_signal_nbi)},
#define CONTIGUOUS_TYPED(name, T, ...) CONTIGUOUS(type_of<T>(), _##name##_put, _##name##_get)
#define CONTIGUOUS_SIZED(suffix, bytes, ...) CONTIGUOUS(untyped(bytes), _put##suffix, _get##suffix)
#define STRIDED_TYPED(name, T, ...) \
  {type_of<T>(), ROUTINE_PAIR(_##name##_iput), ROUTINE_PAIR(_##name##_iget), \
   ROUTINE_PAIR(_##name##_ibput), ROUTINE_PAIR(_##name##_ibget)},
#define STRIDED_SIZED(suffix, bytes, ...) \
  {untyped(bytes), ROUTINE_PAIR(_iput##suffix), ROUTINE_PAIR(_iget##suffix), \
   ROUTINE_PAIR(_ibput##suffix), ROUTINE_PAIR(_ibget##suffix)},

const SingleRoutines single[] = {TWILL_RMA_TYPES(SINGLE, ~)};
const ContiguousRoutines contiguous[] = {
    TWILL_RMA_TYPES(CONTIGUOUS_TYPED, ~) TWILL_CONTIGUOUS_SIZES(CONTIGUOUS_SIZED, ~)};
const StridedRoutines strided[] = {
    TWILL_RMA_TYPES(STRIDED_TYPED, ~) TWILL_STRIDED_SIZES(STRIDED_SIZED, ~)};
// clang-format on

struct Shape {
  std::size_t dest_stride, source_stride, block_size, blocks;
};

constexpr Shape one{1, 1, 1, 1};
constexpr Shape five{1, 1, 1, 5};

// Checks transfers between neighbours. It compares whole arrays, so it also sees stray writes.
class Transfers {
 public:
  using Call = std::function<void(void* dest, const void* source, int pe)>;

  Transfers(const Route& route, ElementType type)
      : route_(route), type_(type), array_(type, contents_of(me()), route.place) {}

  void expect_put(const char* name, Shape shape, const Call& put) const {
    Local source(type_, sent_by(me()));
    put(array_.address(), source.data(), route_.pe(right_of(me())));
    route_.quiet();
    shmem_barrier_all();
    EXPECT_TRUE(same(array_.read(), after(shape, contents_of(me()), sent_by(left_of(me())))))
        << name;
    array_.reset(contents_of(me()));
  }

  void expect_get(const char* name, Shape shape, const Call& get) const {
    Local dest(type_, sent_by(me()));
    get(dest.data(), array_.address(), route_.pe(right_of(me())));
    EXPECT_TRUE(same(dest.read(), after(shape, sent_by(me()), contents_of(right_of(me())))))
        << name;
  }

 private:
  static constexpr std::size_t length = 24;

  Numbers contents_of(int pe) const { return type_.samples(length, 2 * as_size(pe)); }
  Numbers sent_by(int pe) const { return type_.samples(length, 2 * as_size(pe) + 1); }

  static Numbers after(Shape shape, Numbers dest, const Numbers& source) {
    for (std::size_t block = 0; block < shape.blocks; ++block) {
      for (std::size_t i = 0; i < shape.block_size; ++i) {
        dest.at(block * shape.dest_stride + i) = source.at(block * shape.source_stride + i);
      }
    }
    return dest;
  }

  Route route_;
  ElementType type_;
  Symmetric array_;
};

TEST(TypedRma, SingleElements) {
  for_each_route([](const Route& route) {
    for (const SingleRoutines& each : single) {
      const ElementType type = each.type;
      const Transfers transfers(route, type);
      transfers.expect_put(each.p.name(), one, [&](void* dest, const void* source, int pe) {
        each.p(route, dest, type.decode({static_cast<const std::byte*>(source), type.size})[0], pe);
      });
      transfers.expect_get(each.g.name(), one, [&](void* dest, const void* source, int pe) {
        std::memcpy(dest, type.encode({each.g(route, source, pe)}).data(), type.size);
      });
    }
  });
}

TEST(TypedRma, Contiguous) {
  for_each_route([](const Route& route) {
    for (const ContiguousRoutines& each : contiguous) {
      const Transfers transfers(route, each.type);
      for (const Copy* put : {&each.put, &each.put_nbi}) {
        transfers.expect_put(put->name(), five, [&](void* dest, const void* source, int pe) {
          (*put)(route, dest, source, five.blocks, pe);
        });
      }
      for (const Copy* get : {&each.get, &each.get_nbi}) {
        transfers.expect_get(get->name(), five, [&](void* dest, const void* source, int pe) {
          (*get)(route, dest, source, five.blocks, pe);
          if (get == &each.get_nbi) route.quiet();
        });
      }
    }
  });
}

TEST(TypedRma, WithSignal) {
  for_each_route([](const Route& route) {
    const Signals signal(1, route.place);
    for (const ContiguousRoutines& each : contiguous) {
      const Transfers transfers(route, each.type);
      for (const int operation : {SHMEM_SIGNAL_SET, SHMEM_SIGNAL_ADD}) {
        for (const Signalling* put : {&each.put_signal, &each.put_signal_nbi}) {
          signal.reset({100});
          transfers.expect_put(put->name(), five, [&](void* dest, const void* source, int pe) {
            (*put)(route, dest, source, five.blocks, signal.at(), 7, operation, pe);
          });
          EXPECT_EQ(signal.value(), operation == SHMEM_SIGNAL_SET ? 7 : 107) << put->name();
        }
      }
    }
  });
}

TEST(TypedRma, Strided) {
  for_each_route([](const Route& route) {
    for (const StridedRoutines& each : strided) {
      const Transfers transfers(route, each.type);
      transfers.expect_put(each.iput.name(), {3, 2, 1, 5}, [&](void* to, const void* from, int pe) {
        each.iput(route, to, from, 3, 2, 5, pe);
      });
      transfers.expect_get(each.iget.name(), {2, 3, 1, 5}, [&](void* to, const void* from, int pe) {
        each.iget(route, to, from, 2, 3, 5, pe);
      });
      constexpr Shape block_count{5, 3, 2, 4};
      transfers.expect_put(each.ibput.name(), block_count, [&](void* to, const void* from, int pe) {
        each.ibput(route, to, from, 5, 3, 2, 4, pe);
      });
      transfers.expect_get(each.ibget.name(), block_count, [&](void* to, const void* from, int pe) {
        each.ibget(route, to, from, 5, 3, 2, 4, pe);
      });
    }
  });
}

TEST(TypedRma, NothingToMoveNeedsNoBuffers) {
  for_each_route([](const Route& route) {
    const int pe = route.pe(right_of(me()));
    const Signals signal(1, route.place);
    for (const ContiguousRoutines& each : contiguous) {
      for (const Copy* copy : {&each.put, &each.put_nbi, &each.get, &each.get_nbi}) {
        (*copy)(route, nullptr, nullptr, 0, pe);
      }
      each.put_signal(route, nullptr, nullptr, 0, signal.at(), 1, SHMEM_SIGNAL_ADD, pe);
      each.put_signal_nbi(route, nullptr, nullptr, 0, signal.at(), 1, SHMEM_SIGNAL_ADD, pe);
    }
    for (const StridedRoutines& each : strided) {
      each.iput(route, nullptr, nullptr, 2, 2, 0, pe);
      each.iget(route, nullptr, nullptr, 2, 2, 0, pe);
      each.ibput(route, nullptr, nullptr, 2, 2, 0, 3, pe);
      each.ibget(route, nullptr, nullptr, 2, 2, 2, 0, pe);
    }
    route.quiet();
    shmem_barrier_all();
    EXPECT_EQ(signal.value(), 2 * std::ssize(contiguous));
  });
}

}  // namespace
}  // namespace api_test
