// Cause and remedy when the settings leave nothing to choose.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"

namespace twill::fabric {

// For a provider of which libfabric has no endpoint that suits Twill.
std::string explain_no_endpoint(const std::string& provider, const Options& options);

// libfabric's own variables that pick a device.
inline constexpr std::array tcp_filters{"FI_TCP_IFACE"};
inline constexpr std::array verbs_filters{"FI_VERBS_IFACE", "FI_VERBS_DEVICE_NAME"};
using Filters = std::span<const char* const>;

// Twill's variables and the `filters` that the user has set, each as NAME=VALUE.
std::vector<std::string> device_settings(const Options& options, Filters filters);

// For when the variables that pick a device rule out all that are `present`.
std::string explain_no_match(std::string_view kind, const Options& options, Filters filters,
                             std::string_view present);

// Names the providers that would work here.
std::string list_providers(const Options& options);

}  // namespace twill::fabric
