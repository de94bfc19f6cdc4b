#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/options.h"
#include "config.h"
#include "tools/host_report.h"
#include "tools/job_check.h"

namespace twill::tools {
namespace {

constexpr std::string_view usage_text = R"(usage: oshinfo [--check] [--json]

Prints Twill's build and options, and this node's providers, RDMA devices,
limits, GPUs and topology. It says why a job would take or pass over each
provider.

  --check     Try what a job needs, and print one line a check. Under oshrun,
              try each node and the links between them. The status is 1 only
              if the job could not run.
  --json      Print JSON.
  --markdown  Print the manual's page on options.
  --version   Print the version.
  --help      Print this text.
)";

constexpr int bad_usage = 2;

int print(std::string_view text) {
  if (std::cout << text << std::flush) return 0;
  throw_system_error("cannot write to standard output");
}

int describe(bool json) {
  const ParsedOptions parsed = parse_options(environ);
  for (const std::string& warning : parsed.warnings) report(warning);
  enable_debug(parsed.options.debug);
  const Document document = report_host(parsed.options);
  return print(json ? document.as_json() : document.as_text());
}

int check(bool json) {
  bootstrap::Job& job = bootstrap::Job::join();
  job.set_initialized(true);
  const std::vector<Line> lines = check_job(job);
  if (job.rank() == 0) print(json ? as_document(lines).as_json() : as_text(lines, job.size() > 1));
  // A launcher ends all PEs once one has failed, so none leaves before the report is out.
  job.barrier();
  job.set_initialized(false);
  const auto failed = [](const Line& line) { return line.finding.verdict == Verdict::failed; };
  return job.rank() == 0 && std::any_of(lines.begin(), lines.end(), failed) ? 1 : 0;
}

int run(std::span<char*> arguments) {
  bool checking = false;
  bool json = false;
  for (const std::string_view argument : arguments) {
    if (argument == "--help" || argument == "-h") return print(usage_text);
    if (argument == "--version") return print("oshinfo (Twill) " PACKAGE_VERSION "\n");
    if (argument == "--markdown") return print(options_manual());
    if (argument == "--check") {
      checking = true;
    } else if (argument == "--json") {
      json = true;
    } else {
      std::cerr << "oshinfo: '" << argument << "' is not an option. Try oshinfo --help.\n";
      return bad_usage;
    }
  }
  return checking ? check(json) : describe(json);
}

}  // namespace
}  // namespace twill::tools

int main(int argc, char** argv) {
  try {
    return twill::tools::run(
        std::span(argv, static_cast<std::size_t>(argc)).subspan(argc > 0 ? 1 : 0));
  } catch (const std::exception& error) {
    twill::fatal(error.what());
  }
}
