// Start-up with no launcher.
#include "bootstrap/unique_id.h"

#include <cstring>

#include "api/entry.h"
#include "fabric/survey.h"
#include "shmemx.h"

namespace twill::api {
namespace {

static_assert(sizeof(shmemx_uniqueid_t) > bootstrap::longest_unique_id);

// No job has begun, so the program may go on, or try again.
template <typename Body>
int status_of(Name name, const Body& body) {
  return guarded(name, [&] {
    try {
      body(parse_options(environ).options);
      return 0;
    } catch (const Error& error) {
      report(in_current_call(error.what()));
      return -1;
    }
  });
}

}  // namespace
}  // namespace twill::api

using namespace twill;
using namespace twill::api;

int shmemx_get_uniqueid(shmemx_uniqueid_t* id) {
  return status_of(__func__, [&](const Options& options) {
    require_pointer(id, "id");
    const auto address = bootstrap::IpAddress::parse(fabric::best_local_address(options));
    *id = {};
    bootstrap::make_unique_id(address.value_or(bootstrap::IpAddress{}))
        .copy(id->text, bootstrap::longest_unique_id);
  });
}

int shmemx_init_uniqueid(const shmemx_uniqueid_t* id, int pe, int n_pes, int requested,
                         int* provided) {
  const int status = status_of(__func__, [&](const Options& options) {
    require_pointer(id, "id");
    // The clock can count this, and not for ever.
    const Seconds limit = std::min<Seconds>(options.ofi_timeout, std::chrono::years(1));
    bootstrap::Job::start_through([&] {
      set_reporting_pe(pe);
      return bootstrap::connect_by_unique_id(
          {id->text, strnlen(id->text, sizeof id->text)}, pe, n_pes,
          std::chrono::duration_cast<bootstrap::Clock::duration>(limit));
    });
  });
  return status != 0 ? status : pshmem_init_thread(requested, provided);
}
