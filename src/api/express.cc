#include "api/express.h"

namespace twill::api {

template <Mode mode>
void put_express(void* dest, const void* source, std::size_t size, int pe, Name name) noexcept {
  if (!express.expects_put() || !express.takes(size) || source == nullptr ||
      !express.put(dest, source, size, pe))
    put_unmapped<mode>(name, SHMEM_CTX_DEFAULT, dest, source, size, pe);
}

void get_express(void* dest, const void* source, std::size_t size, int pe, Name name) noexcept {
  if (!express.takes(size) || dest == nullptr ||
      !guarded(name, [&] { return express.get(dest, source, size, pe); }))
    get_unmapped<Mode::blocking>(name, SHMEM_CTX_DEFAULT, dest, source, size, pe);
}

template <typename Word>
void put_word_after_quiet(void* dest, Word value, int pe, Name name) noexcept {
  // In memory these cost fewer instructions than in registers that must be saved.
  struct {
    Word value;
    void* dest;
    int pe;
    Name name;
  } call{value, dest, pe, name};
  if (!express.put_after_quiet(dest, &call.value, sizeof value, pe)) [[unlikely]]
    put_word_unmapped(call.name, SHMEM_CTX_DEFAULT, call.dest, call.value, call.pe);
}

template <typename Word>
void put_word_express(void* dest, Word value, int pe, Name name) noexcept {
  if (!express.put(dest, &value, sizeof value, pe))
    put_word_unmapped(name, SHMEM_CTX_DEFAULT, dest, value, pe);
}

template <typename Word>
Word get_word_express(const void* source, int pe, Name name) noexcept {
  Word value = 0;
  const auto get = [&]() __attribute__((always_inline)) {
    return express.get(&value, source, sizeof value, pe);
  };
  return guarded(name, get) ? value : get_word_unmapped<Word>(name, SHMEM_CTX_DEFAULT, source, pe);
}

template decltype(put_express<Mode::blocking>) put_express<Mode::blocking>;
template decltype(put_express<Mode::blocking>) put_express<Mode::nonblocking>;

#define FOR_WORD(Word)                                                 \
  template void put_word_after_quiet(void*, Word, int, Name) noexcept; \
  template void put_word_express(void*, Word, int, Name) noexcept;     \
  template Word get_word_express(const void*, int, Name) noexcept;
FOR_WORD(std::uint8_t)
FOR_WORD(std::uint16_t)
FOR_WORD(std::uint32_t)
FOR_WORD(std::uint64_t)
template float get_word_express(const void*, int, Name) noexcept;
template double get_word_express(const void*, int, Name) noexcept;

}  // namespace twill::api
