#include "memory/shared_globals.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/signals.h"
#include "memory/program_image.h"

namespace twill {
namespace {

int globals_file = -1;
// The forking thread's copy of the data, which becomes the child's.
thread_local std::byte* fork_snapshot = nullptr;

// The data is read by plain loads and raw system calls, which a sanitizer does not watch: it
// would report the red zones between variables.
[[gnu::no_sanitize_address]] bool is_zero(std::span<const std::byte> page) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(page.data());
  std::uint64_t any = 0;
  for (std::size_t i = 0; any == 0 && i < page.size() / sizeof any; ++i) any = words[i];
  return any == 0;
}

bool transfer(long call, int file, std::span<std::byte> bytes, std::size_t position) {
  while (!bytes.empty()) {
    const long done = syscall(call, file, bytes.data(), bytes.size(), position);
    if (done <= 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(done));
    position += static_cast<std::size_t>(done);
  }
  return true;
}

// Leaves out pages of zeros, without touching those of .bss that the program never did.
bool copy_to_file(const ProgramImage::Piece& piece, int file, std::size_t position, int page_map) {
  constexpr std::uint64_t present_or_swapped = std::uint64_t{3} << 62;
  const std::size_t page = page_size();
  const std::size_t first_page = reinterpret_cast<std::uintptr_t>(piece.pages.data()) / page;
  std::array<std::uint64_t, 512> states{};
  for (std::size_t i = 0; i < piece.pages.size() / page; ++i) {
    if (i % states.size() == 0 &&
        !transfer(SYS_pread64, page_map, std::as_writable_bytes(std::span(states)),
                  (first_page + i) * sizeof states[0])) {
      states.fill(present_or_swapped);
    }
    const bool touched = (states[i % states.size()] & present_or_swapped) != 0;
    const auto bytes = piece.pages.subspan(i * page, page);
    if ((i * page >= piece.initialized && !touched) || is_zero(bytes)) continue;
    if (!transfer(SYS_pwrite64, file, bytes, position + i * page)) return false;
  }
  return true;
}

bool move_into(int file, const ProgramImage& image, int page_map) {
  std::size_t position = 0;
  for (const auto& piece : image.writable) {
    if (!copy_to_file(piece, file, position, page_map)) return false;
    position += piece.pages.size();
  }
  position = 0;
  for (const auto& piece : image.writable) {
    if (mmap(piece.pages.data(), piece.pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             file, static_cast<off_t>(position)) == MAP_FAILED) {
      fatal(concat("cannot map the program's global variables: ", system_message(errno)));
    }
    position += piece.pages.size();
  }
  return true;
}

void take_snapshot() {
  if (globals_file < 0) return;
  const std::size_t size = program_image().writable_bytes();
  void* const copy = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  bool copied = copy != MAP_FAILED;
  fork_snapshot = static_cast<std::byte*>(copy);
  for (off_t start = 0, end = 0; copied && (start = lseek(globals_file, end, SEEK_DATA)) >= 0;) {
    end = lseek(globals_file, start, SEEK_HOLE);
    copied = end > start && transfer(SYS_pread64, globals_file,
                                     {fork_snapshot + start, static_cast<std::size_t>(end - start)},
                                     static_cast<std::size_t>(start));
  }
  // The search for data ends with ENXIO, unless the program has closed the file.
  if (!copied || errno != ENXIO) {
    fatal(concat("fork: cannot copy the global variables for the child: ", system_message(errno)));
  }
}

void drop_snapshot() {
  if (globals_file >= 0) munmap(fork_snapshot, program_image().writable_bytes());
}

void install_snapshot() {
  if (globals_file < 0) return;
  std::byte* next = fork_snapshot;
  for (const auto& piece : program_image().writable) {
    const std::size_t size = piece.pages.size();
    if (mremap(next, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, piece.pages.data()) == MAP_FAILED) {
      report(concat("fork: cannot give the child its global variables: ", system_message(errno)));
      _exit(1);
    }
    next += size;
  }
  close(globals_file);
  globals_file = -1;
}

// Registered at load time, so that the snapshot follows the program's own prepare handlers, and
// is in place before its child handlers write anything.
[[gnu::constructor]] void register_fork_handlers() {
  pthread_atfork(take_snapshot, drop_snapshot, install_snapshot);
}

}  // namespace

GlobalsSharing share_globals() {
  if (globals_file >= 0) return GlobalsSharing::shared;
  const ProgramImage& image = program_image();
  // The C library's own state would be shared with a child before any fork handler ran.
  if (image.statically_linked) return GlobalsSharing::static_executable;
  // Another thread's write between the copy and the mapping would be lost; so would a handler's.
  if (thread_count() != 1) return GlobalsSharing::has_threads;

  UniqueFd file = create_memory_file("twill-globals", image.writable_bytes());
  const UniqueFd page_map(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  const BlockedSignals blocked(Faults::blocked);
  if (move_into(file.get(), image, page_map.get())) globals_file = file.release();
  return globals_file >= 0 ? GlobalsSharing::shared : GlobalsSharing::refused;
}

int shared_globals_file() { return globals_file; }

std::string_view explain(GlobalsSharing sharing) {
  switch (sharing) {
    case GlobalsSharing::shared:
      return "mapped";
    case GlobalsSharing::has_threads:
      return "the program had threads before it initialised the library";
    case GlobalsSharing::static_executable:
      return "the program is linked statically";
    case GlobalsSharing::refused:
      break;
  }
  return "they could not be copied to shared memory";
}

UniqueFd create_memory_file(const char* label, std::size_t size) {
  UniqueFd file(memfd_create(label, MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw_system_error(concat("cannot create ", format_bytes(size), " of shared memory"));
  }
  return file;
}

int thread_count() {
  // The folder has a link for each thread, besides "." and "..".
  struct stat folder {};
  return stat("/proc/self/task", &folder) == 0 ? static_cast<int>(folder.st_nlink) - 2 : 0;
}

}  // namespace twill
