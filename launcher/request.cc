#include "request.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/option_values.h"
#include "host_list.h"

namespace twill::launcher {
namespace {

using bootstrap::printable;

constexpr std::string_view kUsage = R"(usage: oshrun [OPTION...] PROGRAM [ARGUMENT...]

Runs an OpenSHMEM program. oshrun starts PEs on this host itself. With a list of
hosts, or inside a Slurm allocation, it hands over to Hydra, PRRTE or srun.

  -n, -np N               start N PEs (default: one for each slot, or 1)
  -ppn N                  put N PEs on each host
  --hosts HOST[:N],...    run on these hosts; node[01-16] is a range of them
  --hostfile FILE         run on the hosts in FILE: HOST, HOST:N or HOST slots=N
  -x NAME[=VALUE]         give the PEs this variable
  --bind-to WHAT          core, hwthread, numa, socket or none
                          (default on this host: an equal share of the cores)
  --launcher NAME         local, hydra, prrte, slurm, or a launcher's command
                          (default: $OSHRUN_LAUNCHER)
  --check                 report misuse of the library (SHMEM_CHECK=1)
  --hang-timeout SECONDS  end the job, and show what each PE waits for, when one
                          has been blocked this long (SHMEM_HANG_TIMEOUT)
  --dry-run               print what would be run
  -h, --help              print this text
  -V, --version           print the version

The exit status is that of the first PE to fail. See oshrun(1).
)";

BindTo parse_bind_to(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, BindTo>, 6> kNames{
      {{"none", BindTo::none},
       {"hwthread", BindTo::hwthread},
       {"core", BindTo::core},
       {"numa", BindTo::numa},
       {"socket", BindTo::package},
       {"package", BindTo::package}}};
  const std::string word = lower_case(text);
  for (const auto& [name, value] : kNames) {
    if (word == name || word == concat(name, "s")) return value;
  }
  throw Error(
      concat("--bind-to takes core, hwthread, numa, socket or none, not ", printable(text)));
}

class Parser {
 public:
  Parser(const Words& arguments, const Environment& environment)
      : arguments_(arguments), environment_(environment) {}

  Request parse() {
    request_.launcher = environment_.get("OSHRUN_LAUNCHER").value_or("");
    while (next_ < arguments_.size() && arguments_[next_].starts_with('-')) {
      const std::string& word = arguments_[next_++];
      if (word == "--") break;
      take_option(word);
      if (request_.action == Action::help || request_.action == Action::version) return request_;
    }
    request_.command.assign(arguments_.begin() + static_cast<std::ptrdiff_t>(next_),
                            arguments_.end());
    if (request_.command.empty()) {
      throw Error("no program was named.\nWrite oshrun -n 4 ./program, or see oshrun --help.");
    }
    return request_;
  }

 private:
  // Like other launchers, it takes one dash or two.
  void take_option(const std::string& word) {
    option_ = name_of(word);
    attached_.reset();
    if (option_.size() < word.size()) attached_ = word.substr(option_.size() + 1);
    const std::size_t dashes = option_.starts_with("--") ? 2 : 1;
    name_ = option_.substr(dashes);
    const std::size_t digits = name_.find_first_of("0123456789");
    if (!attached_ && digits != std::string::npos &&
        (name_.substr(0, digits) == "n" || name_.substr(0, digits) == "np")) {
      attached_ = name_.substr(digits);
      name_.resize(digits);
      option_.resize(dashes + digits);
    }
    known_.clear();
    if (!take_placement() && !take_setting() && !take_other()) refuse_option();
    if (attached_) throw Error(option_ + " takes no value");
  }

  bool take_placement() {
    if (is({"n", "np"})) {
      request_.pes = parse_count(value(), option_);
    } else if (is({"ppn", "N", "npernode"})) {
      request_.per_host = parse_count(value(), option_);
    } else if (is({"hosts", "host", "H"})) {
      set_hosts(parse_host_list(value()));
    } else if (is({"hostfile", "machinefile", "f"})) {
      set_hosts(read_host_file(value()));
    } else if (is({"bind-to"})) {
      request_.bind_to = parse_bind_to(value());
    } else {
      return false;
    }
    return true;
  }

  bool take_setting() {
    if (is({"x"})) {
      export_variable(value());
    } else if (is({"genv", "env"})) {
      const std::string name = value();
      export_variable(name.find('=') == std::string::npos ? name + "=" + value() : name);
    } else if (is({"check"})) {
      export_variable("SHMEM_CHECK=1");
    } else if (is({"hang-timeout"})) {
      const std::string limit = value();
      if (!parse_time_limit(unquoted(limit))) {
        throw Error(concat(option_, " takes a number of seconds, not ", printable(limit)));
      }
      export_variable("SHMEM_HANG_TIMEOUT=" + limit);
    } else {
      return false;
    }
    return true;
  }

  bool take_other() {
    if (is({"launcher"})) {
      request_.launcher = value();
    } else if (is({"dry-run"})) {
      request_.action = Action::dry_run;
    } else if (is({"help", "h"})) {
      request_.action = Action::help;
    } else if (is({"version", "V"})) {
      request_.action = Action::version;
    } else if (is({"allow-run-as-root"})) {
      request_.allow_root = true;
    } else {
      return is({"oversubscribe", "genvall", "envall"});  // These ask for what happens anyway.
    }
    return true;
  }

  bool is(std::initializer_list<std::string_view> names) {
    known_.insert(known_.end(), names);
    return std::find(names.begin(), names.end(), name_) != names.end();
  }

  std::string value() {
    if (std::optional<std::string> text = std::exchange(attached_, std::nullopt)) return *text;
    if (next_ == arguments_.size()) throw Error(option_ + " needs a value");
    return arguments_[next_++];
  }

  void set_hosts(std::vector<Host> hosts) {
    if (!request_.hosts.empty()) throw Error("give one --hosts or one --hostfile, not several");
    request_.hosts = std::move(hosts);
  }

  void export_variable(std::string entry) {
    const std::string name = name_of(entry);
    if (name.empty() || name[0] == '-' || name.find_first_of(" \t\n") != std::string::npos) {
      throw Error(concat(option_, " takes NAME or NAME=VALUE, not ", printable(entry)));
    }
    if (name == entry) {
      const Words& all = environment_.entries();
      const auto found = std::find_if(
          all.begin(), all.end(), [&](const std::string& other) { return name_of(other) == name; });
      if (found == all.end()) return warn(concat(option_, " ", name, ": it is not set"));
      entry = *found;
    }
    std::erase_if(request_.settings,
                  [&](const std::string& other) { return name_of(other) == name; });
    request_.settings.push_back(entry);
  }

  [[noreturn]] void refuse_option() const {
    std::string advice =
        "See oshrun --help. Another launcher's options go with its name: "
        "--launcher \"prterun --tag-output\".";
    for (const std::string_view name : known_) {
      if (name.size() > 2 && edit_distance(name_, name) <= (name.size() > 5 ? 2 : 1)) {
        advice = concat("Did you mean --", name, "?");
        break;
      }
    }
    throw Error(concat("unknown option ", printable(option_), ".\n", advice));
  }

  const Words& arguments_;
  const Environment& environment_;
  std::size_t next_ = 0;
  std::string option_;  // As typed.
  std::string name_;
  std::optional<std::string> attached_;
  std::vector<std::string_view> known_;
  Request request_;
};

}  // namespace

Request parse_request(const Words& arguments, const Environment& environment) {
  return Parser(arguments, environment).parse();
}

std::string_view usage() { return kUsage; }

}  // namespace twill::launcher
