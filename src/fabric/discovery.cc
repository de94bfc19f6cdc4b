#include "fabric/discovery.h"

#include <rdma/fabric.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.h"
#include "base/system_files.h"
#include "base/topology.h"
#include "fabric/failure.h"
#include "fabric/library.h"
#include "fabric/rdma_devices.h"
#include "fabric/survey.h"

namespace twill::fabric {
namespace {

using Entries = std::vector<const fi_info*>;

// The text may fill a field that came from another process.
template <std::size_t fixed_size>
std::string text_in(const std::array<char, fixed_size>& field) {
  return {field.begin(), std::find(field.begin(), field.end(), '\0')};
}

void require_same_request(std::span<const HostOffer> offers) {
  const auto request = [&offers](std::size_t pe) {
    const std::string name = text_in(offers[pe].provider);
    return concat("PE ", pe, " on ", text_in(offers[pe].host), " asks for ",
                  name.empty() ? "none" : name);
  };
  for (std::size_t pe = 1; pe < offers.size(); ++pe) {
    if (offers[pe].provider == offers[0].provider) continue;
    throw Error(concat("the PEs differ on the provider: ", request(0), ", and ", request(pe),
                       ".\nGive ", as_spelt("SHMEM_OFI_PROVIDER"),
                       " and FI_PROVIDER the same values on all hosts."));
  }
}

std::string agree_on_provider(const Options& options, std::span<const HostOffer> offers,
                              const Placement& placement, Survey& survey) {
  require_same_request(offers);
  if (std::string named = named_provider(options); !named.empty()) return named;
  const auto lacks_verbs = [](const HostOffer& offer) { return !offer.verbs_usable; };
  const auto lacking = std::find_if(offers.begin(), offers.end(), lacks_verbs);
  if (lacking == offers.end()) return verbs_provider;
  const auto has_device = [](const HostOffer& offer) { return offer.has_rdma_device; };
  if (std::none_of(offers.begin(), offers.end(), has_device)) return tcp_provider;

  const std::string reason = offers[static_cast<std::size_t>(placement.rank)].verbs_usable
                                 ? concat(text_in(lacking->host),
                                          " has no usable RDMA port.\nRun `oshinfo --check` there.")
                                 : why_not_verbs(options);
  // SHMEM_OFI_DOMAIN names an RDMA device, so TCP is no way out.
  if (survey.tcp.empty() && survey.has_rdma_device) throw Error("verbs cannot be used: " + reason);
  survey.notices.push_back("using TCP and passing over RDMA: " + reason);
  return tcp_provider;
}

// Returns what the provider's pools will pin.
std::uint64_t configure_library(const Options& options, const Placement& placement, bool verbs,
                                Survey& survey) {
  const int peers = placement.fabric_peers;
  const QueueSizes given = queue_sizes_in_environment();
  const QueueSizes sizes =
      verbs ? size_verbs_queues(given, peers, survey.limits) : size_software_queues(given, peers);
  use_queue_sizes(sizes);
  // By default RxM looks for new connections only every 10 ms.
  set_default("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000");
  if (!options.ofi_mr_cache) set_default("FI_MR_CACHE_MAX_COUNT", "0");
  debug(concat("queues: universe ", sizes.universe, ", transmit ", sizes.transmit, ", receive ",
               sizes.receive));
  if (!verbs) return 0;
  if (given.universe == 0 && sizes.universe < static_cast<std::uint64_t>(peers)) {
    survey.notices.push_back(concat("the adapter's completion queue has room for ", sizes.universe,
                                    " of a PE's ", peers,
                                    " peers.\nIf a PE talks to more, set "
                                    "FI_OFI_RXM_USE_SRX=1, or use SHMEM_OFI_PROVIDER=tcp."));
  }
  return pool_bytes(sizes, peers);
}

std::string source_address(const fi_info& entry) {
  const std::uint32_t format = entry.addr_format;
  if (format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6) return {};
  return address_text(static_cast<const sockaddr*>(entry.src_addr));
}

std::string pci_address(const fi_info& entry) {
  if (entry.nic == nullptr || entry.nic->bus_attr == nullptr ||
      entry.nic->bus_attr->bus_type != FI_BUS_PCI) {
    return {};
  }
  const fi_pci_attr& pci = entry.nic->bus_attr->attr.pci;
  std::array<char, 16> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", pci.domain_id,
                                  pci.bus_id, pci.device_id, pci.function_id));
  return text.data();
}

// A core provider's name also finds the layers above it. It is taken alone if it serves.
Entries entries_of(const InfoList& list, const std::string& provider) {
  Entries entries;
  for (const fi_info* entry = list.get(); entry != nullptr; entry = entry->next)
    entries.push_back(entry);
  const auto name = [](const fi_info* entry) { return std::string(entry->fabric_attr->prov_name); };
  const bool exact = std::any_of(entries.begin(), entries.end(),
                                 [&](const fi_info* entry) { return name(entry) == provider; });
  const std::string wanted = exact ? provider : name(entries.front());
  std::erase_if(entries, [&](const fi_info* entry) { return name(entry) != wanted; });
  return entries;
}

std::string describe_entries(const Entries& entries) {
  std::vector<std::string> parts;
  for (const fi_info* entry : entries) {
    std::string part = concat(entry->domain_attr->name, " (fabric ", entry->fabric_attr->name, ")");
    if (std::count(parts.begin(), parts.end(), part) == 0) parts.push_back(std::move(part));
  }
  return join(parts);
}

// The entries that this PE could take, with the places of their devices.
struct Candidates {
  Entries entries;
  std::vector<std::string> pci_addresses;
};

// For providers that do not use IP, such as psm2 and efa.
Candidates by_domain(const Entries& entries, const Options& options) {
  Candidates found;
  std::vector<std::string> seen;
  for (const fi_info* entry : entries) {
    const std::string domain = entry->domain_attr->name;
    if (!matches(options.ofi_domain, domain) ||
        !matches(options.ofi_fabric, entry->fabric_attr->name) ||
        std::count(seen.begin(), seen.end(), domain) != 0) {
      continue;
    }
    seen.push_back(domain);
    found.entries.push_back(entry);
    found.pci_addresses.push_back(pci_address(*entry));
  }
  if (seen.empty()) throw Error(explain_no_match("device", options, {}, describe_entries(entries)));
  return found;
}

Candidates by_network(const Entries& entries, bool verbs, const Survey& survey,
                      const Options& options, std::span<const HostOffer> offers,
                      const Placement& placement) {
  std::vector<Network> networks = verbs ? survey.verbs : survey.tcp;
  const Filters filters = verbs ? Filters(verbs_filters) : Filters(tcp_filters);
  const auto entry_for = [&](const Network& network) -> const fi_info* {
    for (const fi_info* entry : entries) {
      if (source_address(*entry) == network.address &&
          matches(survey.fabric_pattern, entry->fabric_attr->name) &&
          (network.rdma_device.empty() || network.rdma_device == entry->domain_attr->name)) {
        return entry;
      }
    }
    return nullptr;
  };
  std::erase_if(networks, [&](const Network& network) { return entry_for(network) == nullptr; });
  if (networks.empty())
    throw Error(explain_no_match("network", options, filters, describe_entries(entries)));

  std::vector<Network> best;
  const auto loopback = std::find_if(networks.begin(), networks.end(),
                                     [](const Network& network) { return network.loopback; });
  if (placement.single_host && loopback != networks.end()) {
    best = {*loopback};
  } else {
    best = best_networks(networks, offers, placement.rank, !options.ofi_domain.empty());
  }
  if (best.empty()) {
    const std::vector<std::string> settings = device_settings(options, filters);
    throw Error(concat("the other hosts cannot reach this one by ", describe(networks),
                       ": each address is loopback, or is theirs too.\n",
                       settings.empty()
                           ? "Bring up an interface that all hosts reach."
                           : concat("Name an interface that all hosts reach, or unset ",
                                    join(settings, " and "), ".")));
  }
  Candidates found;
  for (const Network& network : best) {
    found.entries.push_back(entry_for(network));
    found.pci_addresses.push_back(network.pci_address);
  }
  return found;
}

std::string describe_mr_mode(int mode) {
  constexpr auto bits = std::to_array<std::pair<int, const char*>>({
      {FI_MR_LOCAL, "FI_MR_LOCAL"},
      {FI_MR_VIRT_ADDR, "FI_MR_VIRT_ADDR"},
      {FI_MR_ALLOCATED, "FI_MR_ALLOCATED"},
      {FI_MR_PROV_KEY, "FI_MR_PROV_KEY"},
      {FI_MR_ENDPOINT, "FI_MR_ENDPOINT"},
      {FI_MR_RAW, "FI_MR_RAW"},
      {FI_MR_HMEM, "FI_MR_HMEM"},
  });
  std::vector<std::string> names;
  for (const auto& [bit, name] : bits) {
    if ((mode & bit) != 0) names.emplace_back(name);
  }
  if (names.empty()) return "scalable (offsets, and keys of Twill's choice)";
  const bool basic = (mode & (FI_MR_VIRT_ADDR | FI_MR_PROV_KEY)) != 0;
  return concat(basic ? "basic (" : "scalable (", join(names, " | "), ")");
}

}  // namespace

Choice choose(const Options& options, std::span<const HostOffer> offers,
              const Placement& placement) {
  load_library();
  avoid_crashing_devices();
  Survey survey = take_survey(options);
  const std::string provider = agree_on_provider(options, offers, placement, survey);
  const bool verbs = provider.starts_with("verbs");
  if (verbs && survey.verbs.empty()) {
    throw Error(concat(provider, " cannot be used: ", survey.verbs_problem,
                       rdma_devices().empty() ? "\n" + list_providers(options) : ""));
  }
  Choice choice;
  choice.pool_bytes = configure_library(options, placement, verbs, survey);
  // With room for the pools the heap's registration decides, as only it knows the exact size.
  if (pinning_limit().value_or(UINT64_MAX) < choice.pool_bytes) {
    require_pinnable(choice, pinned_heap_bytes(options));
  }

  InfoList list =
      placement.device_memory ? find_endpoints(provider, options.ofi_mr_mode, true) : nullptr;
  if (!list) list = find_endpoints(provider, options.ofi_mr_mode);
  if (!list) throw Error(explain_no_endpoint(provider, options));
  const Entries entries = entries_of(list, provider);
  const bool uses_ip = std::any_of(entries.begin(), entries.end(), [](const fi_info* entry) {
    return !source_address(*entry).empty();
  });
  const Candidates candidates = uses_ip
                                    ? by_network(entries, verbs, survey, options, offers, placement)
                                    : by_domain(entries, options);
  const fi_info& entry = *candidates.entries.at(
      pick_nearest(candidates.pci_addresses, placement.rank_on_host, placement.gpu_pci_address));

  // Its capabilities do not tell.
  if (provider == "shm" && !placement.single_host) {
    throw Error(concat("shm does not reach other hosts.\nUnset ", provider_variable(), "."));
  }
  choice.info = copy_entry(entry);
  choice.provider = entry.fabric_attr->prov_name;
  choice.device = entry.domain_attr->name;
  choice.address = uses_ip ? source_address(entry) : entry.fabric_attr->name;
  choice.mr_mode = describe_mr_mode(entry.domain_attr->mr_mode);
  choice.notices = std::move(survey.notices);
  return choice;
}

}  // namespace twill::fabric
