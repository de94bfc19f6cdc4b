// Lists of hosts as people and schedulers write them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hosts.h"

namespace twill::launcher {

// These throw an Error that names the bad entry. A host that is named again gains slots.
std::vector<Host> parse_host_list(std::string_view list);
std::vector<Host> parse_host_file(std::string_view text, std::string_view file_name);
std::vector<Host> read_host_file(const std::string& path);

}  // namespace twill::launcher
