#include "observe/stack.h"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "base/system_files.h"
#include "base/text.h"
#include "observe/source_lines.h"

namespace twill::observe {
namespace {

bool is_in_library(const Dl_info& info) {
  return base_name(info.dli_fname).starts_with("libtwill");
}

bool is_library_code(const void* code) {
  Dl_info info{};
  return dladdr(code, &info) != 0 && is_in_library(info);
}

// The innermost return address that `is_wanted` takes, or null.
template <typename IsWanted>
const void* first_frame(IsWanted is_wanted) {
  struct Walk {
    IsWanted is_wanted;
    const void* found;
  } walk{is_wanted, nullptr};
  const auto step = [](_Unwind_Context* frame, void* state) {
    Walk& so_far = *static_cast<Walk*>(state);
    const auto* const address = reinterpret_cast<const void*>(_Unwind_GetIP(frame));
    if (!so_far.is_wanted(address)) return _URC_NO_REASON;
    so_far.found = address;
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, &walk);
  return walk.found;
}

}  // namespace

Stack Stack::capture(bool in_signal_handler) {
  struct Walk {
    Stack stack;
    bool is_in_handler;
  } walk{{}, in_signal_handler};
  const auto step = [](_Unwind_Context* frame, void* state) {
    auto& [stack, is_in_handler] = *static_cast<Walk*>(state);
    int was_interrupted = 0;
    const _Unwind_Ptr address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (was_interrupted != 0) is_in_handler = false;
    if (is_in_handler || address == 0) return _URC_NO_REASON;
    stack.frames_[stack.size_++] =
        reinterpret_cast<void*>(address + (was_interrupted != 0 ? 1 : 0));
    return stack.size_ < stack.frames_.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, &walk);
  return walk.stack;
}

std::string Stack::describe(bool with_library) const {
  const auto all = frames();
  std::string text;
  for (auto frame = with_library ? all.begin() : std::ranges::find_if_not(all, is_library_code);
       frame != all.end(); ++frame) {
    for (const SourceLine& line : source_lines(*frame)) {
      text +=
          concat("\n  at ",
                 line.function.empty() ? line.place : concat(line.function, " (", line.place, ')'));
      if (line.function == "main") return text;
    }
  }
  return size_ == frames_.size() ? text + "\n  ..." : text;
}

bool Stack::is_in_library() const { return std::ranges::any_of(frames(), is_library_code); }

Stack Stack::beyond_library() const {
  Stack rest;
  for (void* const frame : frames()) {
    rest.frames_[rest.size_] = frame;
    rest.size_ = is_library_code(frame) ? 0 : rest.size_ + 1;
  }
  return rest;
}

bool is_wrapper(const void* code) {
  // dladdr searches a whole symbol table.
  static std::mutex mutex;
  static auto& known = *new std::map<const void*, bool>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(code, false);
  if (Dl_info info{}; is_new && dladdr(code, &info) != 0) {
    const std::string_view name = info.dli_sname == nullptr ? "" : info.dli_sname;
    entry->second = is_in_library(info) || name.starts_with("shmem_");
  }
  return entry->second;
}

const void* caller_beyond_wrappers() { return first_frame(std::not_fn(is_wrapper)); }

const void* caller_beyond(const void* return_address) {
  return first_frame(
      [return_address, inner = static_cast<const void*>(nullptr)](const void* address) mutable {
        return std::exchange(inner, address) == return_address;
      });
}

}  // namespace twill::observe
