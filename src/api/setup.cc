// Set-up, exit and queries.
#include <cstring>

#include "api/entry.h"
#include "api/gpu.h"
#include "observe/crashes.h"
#include "shmemx.h"

namespace twill::api {
namespace {

using runtime::Finalizer;
using runtime::Runtime;
using runtime::ThreadLevel;

// Programs ask these two after finalize too, to choose who prints last words.
int my_pe(Name name) {
  if (runtime::current != nullptr) [[likely]]
    return runtime::current->my_pe();
  return guarded(name, [] { return runtime::joined_job().rank(); });
}

int n_pes(Name name) {
  if (runtime::current != nullptr) [[likely]]
    return runtime::current->n_pes();
  return guarded(name, [] { return runtime::joined_job().size(); });
}

// A call may be misused before init too.
[[gnu::constructor]] void explain_failures() { set_explainer(observe::explain); }

void initialize(ThreadLevel level, Finalizer finalizer) {
  runtime::initialize(level, finalizer);
  if (runtime::current != nullptr) observe::Observers::start(*runtime::current);
}

void give(int* result, int value) {
  require_pointer(result, "the pointer for the result");
  *result = value;
}

}  // namespace
}  // namespace twill::api

using namespace twill;
using namespace twill::api;

TWILL_ROUTINE(void, _init, ()) {
  guarded("shmem_init", [] { api::initialize(ThreadLevel::single, Finalizer::program); });
}

TWILL_ROUTINE(int, _init_thread, (int requested, int* provided)) {
  if (asks_for_gpu(requested)) return init_with_gpu(requested, provided);
  return guarded("shmem_init_thread", [&] {
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE) {
      report(in_current_call(concat("the thread level ", requested, " is none of SHMEM_THREAD_*")));
      return -1;
    }
    api::initialize(static_cast<ThreadLevel>(requested), Finalizer::program);
    if (provided != nullptr) *provided = static_cast<int>(runtime::current->thread_level());
    return 0;
  });
}

TWILL_ROUTINE(void, _finalize, ()) { guarded("shmem_finalize", runtime::finalize); }

TWILL_ROUTINE(void, _global_exit, (int status)) { runtime::global_exit(status); }

TWILL_ROUTINE(void, _query_initialized, (int* initialized)) {
  guarded("shmem_query_initialized",
          [&] { give(initialized, runtime::current != nullptr ? 1 : 0); });
}

TWILL_ROUTINE(void, _query_thread, (int* provided)) {
  with_runtime("shmem_query_thread",
               [&](Runtime& runtime) { give(provided, static_cast<int>(runtime.thread_level())); });
}

TWILL_ROUTINE(int, _my_pe, ()) { return my_pe("shmem_my_pe"); }
TWILL_ROUTINE(int, _n_pes, ()) { return n_pes("shmem_n_pes"); }

TWILL_ROUTINE(int, _pe_accessible, (int pe)) {
  return pe >= 0 && pe < n_pes("shmem_pe_accessible") ? 1 : 0;
}

TWILL_ROUTINE(int, _addr_accessible, (const void* address, int pe)) {
  return with_runtime("shmem_addr_accessible", [&](Runtime& runtime) {
    return pe >= 0 && pe < runtime.n_pes() && runtime.router().node().segments().locate(address)
               ? 1
               : 0;
  });
}

TWILL_ROUTINE(void*, _ptr, (const void* address, int pe)) {
  return with_runtime("shmem_ptr",
                      [&](Runtime& runtime) { return runtime.pointer_to(address, pe); });
}

TWILL_ROUTINE(void, _info_get_version, (int* major, int* minor)) {
  guarded("shmem_info_get_version", [&] {
    give(major, SHMEM_MAJOR_VERSION);
    give(minor, SHMEM_MINOR_VERSION);
  });
}

TWILL_ROUTINE(void, _info_get_name, (char* name)) {
  guarded("shmem_info_get_name", [&] { require_pointer(name, "name"); });
  std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

TWILL_ROUTINE(void, _pcontrol, (int level, ...)) {
  observe::Observers::pause_recording(level <= 0);
}

[[gnu::weak]] void start_pes(int /*npes*/) {
  guarded("start_pes", [] { api::initialize(ThreadLevel::single, Finalizer::exit); });
}

[[gnu::weak]] int _my_pe() { return my_pe("_my_pe"); }
[[gnu::weak]] int _num_pes() { return n_pes("_num_pes"); }

double shmemx_wtime() { return Seconds(Clock::now().time_since_epoch()).count(); }

const char* shmemx_path_name(int pe) {
  return with_runtime("shmemx_path_name", [&](Runtime& runtime) {
    return runtime.path_name(checked_pe(runtime.default_context(), pe));
  });
}
