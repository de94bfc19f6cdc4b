#include "memory/program_image.h"

#include <link.h>

#include <algorithm>
#include <cstring>

#include "base/handles.h"
#include "base/hash.h"

namespace twill {
namespace {

using Header = ElfW(Phdr);

std::span<std::byte> bytes_between(std::uintptr_t start, std::uintptr_t end) {
  return {reinterpret_cast<std::byte*>(start), end - start};  // NOLINT(performance-no-int-to-ptr)
}

std::uintptr_t page_below(std::uintptr_t address) { return address - address % page_size(); }

void read_build_id(ProgramImage& image, std::span<const std::byte> notes) {
  for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t text = sizeof note + round_up(note.n_namesz, 4);
    const std::size_t end = text + round_up(note.n_descsz, 4);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) {
      image.identity =
          mix(image.identity, {reinterpret_cast<const char*>(&notes[text]), note.n_descsz});
      image.has_build_id = true;
    }
    notes = notes.subspan(end);
  }
}

// A sanitizer would report the red zones between constants.
[[gnu::no_sanitize_address]] std::uint64_t mix_unwatched(std::uint64_t digest,
                                                         const std::byte* next,
                                                         const std::byte* end) {
  using Word [[gnu::aligned(1), gnu::may_alias]] = std::uint64_t;
  for (; end - next >= 8; next += 8) digest = mix(digest, *reinterpret_cast<const Word*>(next));
  for (; next < end; ++next) digest = mix(digest, static_cast<std::uint64_t>(*next));
  return digest;
}

ProgramImage read_image(std::uintptr_t base, std::span<const Header> headers) {
  ProgramImage image;
  image.base = base;
  image.headers = std::as_bytes(headers);
  // The loader protects whole pages only, so a last, partial page of RELRO stays writable.
  std::uintptr_t relro_start = 0;
  std::uintptr_t relro_end = 0;
  for (const Header& header : headers) {
    if (header.p_type != PT_GNU_RELRO) continue;
    relro_start = base + header.p_vaddr;
    relro_end = std::max(relro_start, page_below(relro_start + header.p_memsz));
    image.relocated_constants = bytes_between(relro_start, relro_end);
  }
  for (const Header& header : headers) {
    std::uintptr_t start = base + header.p_vaddr;
    const std::uintptr_t end = start + header.p_memsz;
    const std::uintptr_t file_end = start + header.p_filesz;
    if (header.p_type == PT_INTERP) image.statically_linked = false;
    if (header.p_type == PT_NOTE) read_build_id(image, bytes_between(start, end));
    if (header.p_type != PT_LOAD) continue;
    image.identity = mix(mix(image.identity, header.p_vaddr), header.p_memsz);
    if ((header.p_flags & PF_W) == 0) {
      image.constants.push_back(bytes_between(start, end));
      continue;
    }
    if (start < relro_end && relro_start < end) start = relro_end;
    if (start >= end) continue;
    start = page_below(start);
    image.writable.push_back({bytes_between(start, round_up(end, page_size())),
                              round_up(std::max(file_end, start) - start, page_size())});
  }
  std::stable_sort(image.writable.begin(), image.writable.end(),
                   [](const auto& a, const auto& b) { return a.pages.size() > b.pages.size(); });
  return image;
}

}  // namespace

const ProgramImage& program_image() {
  // Never destroyed: exit handlers and forks may need it after destructors have run.
  static const ProgramImage* const image = [] {
    dl_phdr_info executable{};
    dl_iterate_phdr(
        [](dl_phdr_info* first, std::size_t, void* out) {
          *static_cast<dl_phdr_info*>(out) = *first;
          return 1;
        },
        &executable);
    return new ProgramImage(
        read_image(executable.dlpi_addr, {executable.dlpi_phdr, executable.dlpi_phnum}));
  }();
  return *image;
}

std::uint64_t binary_digest() {
  const ProgramImage& image = program_image();
  if (image.has_build_id || image.constants.empty()) return image.identity;
  // strip rewrites the file's header, and leaves the same program.
  const auto last = image.constants.back();
  return mix_constants(image.identity, {image.constants.front().data() + sizeof(ElfW(Ehdr)),
                                        last.data() + last.size()});
}

std::uint64_t mix_constants(std::uint64_t digest, std::span<const std::byte> bytes) {
  for (const std::span<const std::byte> segment : program_image().constants) {
    digest = mix_unwatched(digest, std::max(segment.data(), bytes.data()),
                           std::min(segment.data() + segment.size(), bytes.data() + bytes.size()));
  }
  return digest;
}

}  // namespace twill
