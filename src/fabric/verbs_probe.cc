#include "fabric/verbs_probe.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/system_files.h"
#include "config.h"

#ifdef HAVE_INFINIBAND_VERBS_H
#include <infiniband/verbs.h>
#endif

namespace twill::fabric {
namespace {

#ifdef HAVE_INFINIBAND_VERBS_H

class Verbs {
 public:
  explicit Verbs(const Tell& tell) : tell_(tell), handle_(dlopen("libibverbs.so.1", RTLD_NOW)) {
    if (handle_ == nullptr) throw Error(dlerror());
    Dl_info place{};
    dladdr(dlsym(handle_, "ibv_get_device_list"), &place);
    tell(concat("library ", real_path(place.dli_fname)));
  }

  // Calls a function as libfabric's link to it would, and tells which, in case it crashes.
  template <typename Function, typename... Arguments>
  auto call(const char* name, Arguments... arguments) const {
    tell_(concat("call ", name));
    void* const interposed = dlsym(RTLD_DEFAULT, name);
    void* const function = interposed != nullptr ? interposed : dlsym(handle_, name);
    if (function == nullptr) throw Error("libibverbs lacks it");
    return reinterpret_cast<Function*>(function)(arguments...);
  }

 private:
  const Tell& tell_;
  void* handle_;
};

#define TWILL_IBV(name, ...) verbs.call<decltype(name)>(#name, __VA_ARGS__)

template <typename Object>
Object* made(Object* object) {
  if (object == nullptr) throw Error(system_message(errno));
  return object;
}

// ibv_query_device_ex is inline, and would link Twill to libibverbs.
bool pages_on_demand(ibv_context* context) {
  constexpr std::uint32_t needed =
      IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
  verbs_context* const extended = verbs_get_ctx_op(context, query_device_ex);
  ibv_device_attr_ex device{};
  return extended != nullptr &&
         extended->query_device_ex(context, nullptr, &device, sizeof device) == 0 &&
         (device.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0 &&
         (device.odp_caps.per_transport_caps.rc_odp_caps & needed) == needed;
}

// Nothing is freed after a failure: this runs once, and nearly always in a child.
void try_device(const std::string& name, const Tell& tell) {
  const Verbs verbs(tell);
  ibv_device** const list = made(TWILL_IBV(ibv_get_device_list, nullptr));
  ibv_device** device = list;
  while (*device != nullptr && name != (*device)->name) ++device;
  if (*device == nullptr) throw Error("the device is not in its list");
  tell("listed");

  ibv_context* const context = made(TWILL_IBV(ibv_open_device, *device));
  ibv_device_attr limits{};
  if (const int error = TWILL_IBV(ibv_query_device, context, &limits)) {
    throw Error(system_message(error));
  }
  tell(concat("max_cqe ", limits.max_cqe));
  tell(concat("max_qp_wr ", limits.max_qp_wr));
  if (pages_on_demand(context)) tell("pages_on_demand");

  ibv_pd* const domain = made(TWILL_IBV(ibv_alloc_pd, context));
  ibv_qp_init_attr attributes{};
  attributes.send_cq = made(TWILL_IBV(ibv_create_cq, context, 16, nullptr, nullptr, 0));
  attributes.recv_cq = attributes.send_cq;
  attributes.cap = {8, 8, 1, 1, 0};
  attributes.qp_type = IBV_QPT_RC;
  ibv_qp* const pair = made(TWILL_IBV(ibv_create_qp, domain, &attributes));
  // A provider that misreads libibverbs' structures may fail only when the pair is next used.
  ibv_qp_attr state{};
  ibv_qp_init_attr ignored{};
  TWILL_IBV(ibv_query_qp, pair, &state, IBV_QP_STATE, &ignored);
  TWILL_IBV(ibv_destroy_qp, pair);
  TWILL_IBV(ibv_destroy_cq, attributes.send_cq);
  TWILL_IBV(ibv_dealloc_pd, domain);
  TWILL_IBV(ibv_close_device, context);
  TWILL_IBV(ibv_free_device_list, list);
}

#else

void try_device(const std::string& /*name*/, const Tell& tell) { tell("listed"); }

#endif

}  // namespace

bool may_fork() { return leading_number(process_status("VmPin")).value_or(0) == 0; }

ChildOutcome try_safely(const RiskyStep& step) {
  try {
    if (may_fork()) return run_in_child(step, Seconds(120));
  } catch (const Error& error) {
    debug(error.what());
  }
  return run_here(step);
}

VerbsProbe probe_verbs(const std::string& device) {
  const ChildOutcome outcome = try_safely([&](const Tell& tell) { try_device(device, tell); });
  VerbsProbe probe;
  probe.failure = outcome.failure;
  probe.died = outcome.died;
  probe.warnings = outcome.printed;
  for (const std::string& record : outcome.records) {
    const std::string key = record.substr(0, record.find(' '));
    const std::string value = record.substr(record.find(' ') + 1);
    if (key == "library") probe.library = value;
    if (key == "call") probe.call = value;
    if (key == "pages_on_demand") probe.pages_on_demand = true;
    if (key == "listed") probe.listed = true;
    if (key == "max_qp_wr") probe.has_limits = true;
    if (key == "max_cqe") probe.limits.max_cqe = leading_number(value).value_or(0);
    if (key == "max_qp_wr") probe.limits.max_qp_wr = leading_number(value).value_or(0);
  }
  return probe;
}

}  // namespace twill::fabric
