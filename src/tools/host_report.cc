#include "tools/host_report.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/system_files.h"
#include "base/topology.h"
#include "config.h"
#include "cuda/inventory.h"
#include "fabric/library.h"
#include "fabric/ranking.h"
#include "fabric/rdma_devices.h"
#include "fabric/survey.h"
#include "memory/memory_limit.h"

namespace twill::tools {
namespace {

// A part that cannot be read gives its reason, and the others are still printed.
template <typename Fill>
Document section(const Fill& fill) {
  Document part = Document::object();
  try {
    fill(part);
  } catch (const Error& error) {
    part.set("problem", error.what());
  }
  return part;
}

Document build() {
  Document part = Document::object();
  part.set("version", PACKAGE_VERSION).set("openshmem", "1.6");
#ifdef __clang__
  part.set("compiler", __VERSION__);
#else
  part.set("compiler", "gcc " __VERSION__);
#endif
  part.set("libfabric_headers", TWILL_OFI_VERSION);
  part.set("configure", Document::text_if_any(TWILL_CONFIGURE_ARGUMENTS));
  return part;
}

Document settings(const Options& options) {
  Document part = Document::object();
  for (const OptionRow& row : list_options(options)) part.set(row.name, row.value);
  for (const auto& [name, value] : fabric_variables()) part.set(name, value);
  return part;
}

void describe_libfabric(Document& part, const Options& options) {
  const fabric::LibraryFacts& library = fabric::load_library();
  part.set("version", library.version).set("path", library.path);
  fabric::avoid_crashing_devices();
  part.set("built_with", join(fabric::built_providers()));
  part.set("providers", Document::list(fabric::describe_usable_providers(options.ofi_mr_mode)));
}

// As if all nodes were like this one.
Document provider_choice(const Options& options) {
  Document list = Document::list();
  for (const auto& [provider, taken, reason] :
       fabric::judge_providers(options, std::array{fabric::survey_host(options)}, 0)) {
    list.append(Document::object()
                    .set("provider", provider)
                    .set("taken", Document::flag(taken))
                    .set("reason", reason));
  }
  return list;
}

Document networks(std::span<const fabric::Network> all) {
  Document list = Document::list();
  for (const fabric::Network& network : all) {
    list.append(
        Document::text(concat(network.interface, ": ", network.address, " in ", network.subnet)));
  }
  return list;
}

Document rdma_device(const fabric::RdmaDevice& device) {
  Document part = Document::object();
  part.set("name", device.name).set("driver", device.driver);
  part.set("pci_address", Document::text_if_any(device.pci_address));
  if (device.probe.has_limits) {
    part.set("max_cqe", Document::number(device.probe.limits.max_cqe));
    part.set("max_qp_wr", Document::number(device.probe.limits.max_qp_wr));
    part.set("on_demand_paging", Document::flag(device.probe.pages_on_demand));
  }
  Document ports = Document::list();
  for (const fabric::RdmaPort& port : device.ports) {
    ports.append(Document::object()
                     .set("number", Document::number(leading_number(port.number)))
                     .set("state", port.state)
                     .set("link_layer", port.link_layer)
                     .set("gigabits", Document::number(port.gigabits)));
  }
  part.set("ports", ports).set("networks", networks(device.networks));
  part.set("usable", Document::flag(device.problem.empty()));
  part.set("problem", Document::text_if_any(device.problem));
  return part;
}

Document gpus() {
  const cuda::Inventory inventory = cuda::take_inventory();
  const auto version = [](int number) {
    return Document::text_if_any(number == 0 ? "" : cuda::version_text(number));
  };
  Document list = Document::list();
  for (const cuda::GpuInfo& gpu : inventory.gpus) {
    list.append(Document::object()
                    .set("name", gpu.name)
                    .set("ordinal", Document::number(gpu.ordinal))
                    .set("pci_address", gpu.pci_address)
                    .set("memory_bytes", Document::number(gpu.memory))
                    .set("gpudirect", Document::flag(gpu.gpudirect))
                    .set("dmabuf", Document::flag(gpu.dmabuf)));
  }
  return Document::object()
      .set("toolkit", version(inventory.toolkit_version))
      .set("driver", version(inventory.driver_version))
      .set("gpus", list)
      .set("problem", Document::text_if_any(inventory.problem));
}

}  // namespace

Settings fabric_variables() {
  Settings found;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (text.starts_with("FI_") && equals != std::string_view::npos) {
      found.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

Document report_host(const Options& options) {
  Document report = Document::object();
  report.set("host", host_name()).set("build", build()).set("options", settings(options));
  // The trials must come before this process starts libfabric.
  Document choice = provider_choice(options);
  report.set("libfabric", section([&](Document& part) { describe_libfabric(part, options); }));
  report.set("provider_choice", std::move(choice));
  report.set("networks", networks(fabric::local_networks()));
  Document devices = Document::list();
  for (const fabric::RdmaDevice& device : fabric::rdma_devices())
    devices.append(rdma_device(device));
  report.set("rdma_devices", devices);
  const std::optional<std::uint64_t> pinning = fabric::pinning_limit();
  report.set("limits", Document::object()
                           .set("memory", format_bytes(memory_limit()))
                           .set("locked_memory", pinning ? format_bytes(*pinning) : "unlimited"));
  report.set("cuda", gpus());
  report.set("topology", section([](Document& part) {
               const Topology topology = Topology::of_this_host();
               part.set("machine", topology.summary()).set("bound_cpus", topology.bound_cpus());
             }));
  return report;
}

}  // namespace twill::tools
