#include "request.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/option_values.h"
#include "host_list.h"

namespace twill::launcher {
namespace {

using bootstrap::printable;

constexpr std::string_view usage_text = R"(usage: oshrun [OPTION...] PROGRAM [ARGUMENT...]
              [: OPTION... PROGRAM [ARGUMENT...]]...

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

A ":" before an option starts another program of the same job. -n, -x and hosts
belong to the program that follows them; -genv NAME=VALUE is for all programs.

The exit status is that of the first PE to fail. See oshrun(1).
)";

BindTo parse_bind_to(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, BindTo>, 6> spellings{
      {{"none", BindTo::none},
       {"hwthread", BindTo::hwthread},
       {"core", BindTo::core},
       {"numa", BindTo::numa},
       {"socket", BindTo::package},
       {"package", BindTo::package}}};
  const std::string word = lower_case(text);
  for (const auto& [name, value] : spellings) {
    if (word == name || word == concat(name, "s")) return value;
  }
  throw Error(
      concat("--bind-to takes core, hwthread, numa, socket or none, not ", printable(text)));
}

// The options that can start another program, and those of other launchers that would: to refuse
// them is better than to run half of a job.
constexpr std::string_view options_after_colon =
    "n np ppn N npernode hosts host H hostfile machinefile bind-to x genv env check hang-timeout "
    "launcher dry-run allow-run-as-root oversubscribe genvall envall "
    "wdir envlist envnone map-by mca ntasks";

struct OptionWord {
  std::string typed;  // Less the value.
  std::string name;
  std::optional<std::string> attached;
};

// Like other launchers, it takes one dash or two.
OptionWord split_option(const std::string& word) {
  OptionWord option{name_of(word), "", std::nullopt};
  if (option.typed.size() < word.size()) option.attached = word.substr(option.typed.size() + 1);
  const std::size_t dashes = word.starts_with("--") ? 2 : 1;
  option.name = option.typed.substr(dashes);
  const std::size_t digits = option.name.find_first_of("0123456789");
  if (!option.attached && digits != std::string::npos &&
      is_among(option.name.substr(0, digits), "n np")) {
    option.attached = option.name.substr(digits);
    option.name.resize(digits);
    option.typed.resize(dashes + digits);
  }
  return option;
}

void remove_setting(Words& settings, const std::string& name) {
  std::erase_if(settings, [&](const std::string& other) { return name_of(other) == name; });
}

enum class Scope : std::uint8_t { program, job };

class Parser {
 public:
  Parser(const Words& arguments, const Environment& environment)
      : arguments_(arguments), environment_(environment) {}

  Request parse() {
    request_.launcher = environment_.get("OSHRUN_LAUNCHER").value_or("");
    take_program();
    while (!asks_for_text() && next_++ < arguments_.size()) {
      try {
        take_program();
      } catch (const Error& error) {
        throw Error(concat("program ", request_.programs.size(), ": ", error.what(),
                           "\nA \":\" before an option of oshrun starts another program. If it is "
                           "an argument, run the program from a script."));
      }
    }
    if (asks_for_text()) return request_;
    if (request_.programs.size() == 1) {
      settle_lone_program();
    } else {
      settle_several_programs();
    }
    return request_;
  }

 private:
  bool asks_for_text() const {
    return request_.action == Action::help || request_.action == Action::version;
  }

  Program& program() { return request_.programs.back(); }

  bool is_option(std::size_t at) const {
    return at < arguments_.size() && arguments_[at].starts_with('-');
  }

  void take_program() {
    request_.programs.emplace_back();
    hosts_of_programs_.emplace_back();
    while (is_option(next_)) {
      const std::string& word = arguments_[next_++];
      if (word == "--") break;
      take_option(word);
      if (asks_for_text()) return;
    }
    while (next_ < arguments_.size() && !starts_another_program()) {
      program().command.push_back(arguments_[next_++]);
    }
    if (program().command.empty()) {
      throw Error("no program was named.\nWrite oshrun -n 4 ./program, or see oshrun --help.");
    }
  }

  bool starts_another_program() const {
    if (arguments_[next_] != ":" || !is_option(next_ + 1)) return false;
    const std::string name = split_option(arguments_[next_ + 1]).name;
    // In `cut -d : -f 1 FILE` it is not oshrun's.
    if (name == "f") return !hosts_of_programs_[0].empty() || is_option(next_ + 3);
    return is_among(name, options_after_colon);
  }

  void settle_lone_program() {
    request_.pes = program().pes;
    request_.hosts = std::move(hosts_of_programs_[0]);
    for (const std::string& entry : program().settings) {
      remove_setting(request_.settings, name_of(entry));
    }
    request_.settings.insert(request_.settings.begin(), program().settings.begin(),
                             program().settings.end());
    program().settings.clear();
  }

  void settle_several_programs() {
    if (std::any_of(hosts_of_programs_.begin() + 1, hosts_of_programs_.end(),
                    [](const std::vector<Host>& hosts) { return !hosts.empty(); })) {
      place_each_program();
    } else {
      request_.hosts = std::move(hosts_of_programs_[0]);
    }
    int total = 0;
    for (Program& each : request_.programs) {
      if (!each.pes && (!request_.hosts.empty() || request_.per_host)) {
        throw Error(concat(printable(each.command[0]),
                           " shares the hosts with other programs, so it needs its own -n"));
      }
      each.pes = each.pes.value_or(1);
      total += *each.pes;
      if (total > most_pes) throw Error(concat("the programs have more than ", most_pes, " PEs"));
    }
    request_.pes = total;
  }

  // The job's hosts become those of the programs in turn, with one slot for each PE.
  void place_each_program() {
    auto hosts = hosts_of_programs_.begin();
    for (Program& each : request_.programs) {
      if (hosts->empty()) {
        throw Error(concat(printable(each.command[0]), " has no hosts, but another ",
                           "program has its own.\nGive hosts to every program, or only before ",
                           "the first, for the whole job."));
      }
      const std::vector<Share> shares = place(*hosts++, each.pes, request_.per_host);
      each.pes = total_pes(shares);
      for (const Share& share : shares) request_.hosts.push_back({share.host, share.pes});
    }
    request_.per_host.reset();
  }

  void require_first_program() const {
    if (request_.programs.size() == 1) return;
    throw Error(option_.typed + " is for the whole job, so it goes before the first program");
  }

  void take_option(const std::string& word) {
    option_ = split_option(word);
    known_.clear();
    if (!take_placement() && !take_setting() && !take_other()) refuse_option();
    if (option_.attached) throw Error(option_.typed + " takes no value");
  }

  bool take_placement() {
    if (is({"n", "np"})) {
      program().pes = parse_count(value(), option_.typed);
    } else if (is({"ppn", "N", "npernode"})) {
      require_first_program();
      request_.per_host = parse_count(value(), option_.typed);
    } else if (is({"hosts", "host", "H"})) {
      set_hosts(parse_host_list(value()));
    } else if (is({"hostfile", "machinefile", "f"})) {
      set_hosts(read_host_file(value()));
    } else if (is({"bind-to"})) {
      require_first_program();
      request_.bind_to = parse_bind_to(value());
    } else {
      return false;
    }
    return true;
  }

  bool take_setting() {
    if (is({"x"})) {
      export_variable(value(), Scope::program);
    } else if (is({"genv", "env"})) {
      const std::string name = value();
      export_variable(name.find('=') == std::string::npos ? name + "=" + value() : name,
                      option_.name == "env" ? Scope::program : Scope::job);
    } else if (is({"check"})) {
      export_variable("SHMEM_CHECK=1", Scope::job);
    } else if (is({"hang-timeout"})) {
      const std::string limit = value();
      if (!parse_time_limit(unquoted(limit))) {
        throw Error(concat(option_.typed, " takes a number of seconds, not ", printable(limit)));
      }
      export_variable("SHMEM_HANG_TIMEOUT=" + limit, Scope::job);
    } else {
      return false;
    }
    return true;
  }

  bool take_other() {
    if (is({"launcher"})) {
      require_first_program();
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
    return std::find(names.begin(), names.end(), option_.name) != names.end();
  }

  std::string value() {
    if (std::optional<std::string> text = std::exchange(option_.attached, std::nullopt))
      return *text;
    if (next_ == arguments_.size()) throw Error(option_.typed + " needs a value");
    return arguments_[next_++];
  }

  void set_hosts(std::vector<Host> hosts) {
    if (!hosts_of_programs_.back().empty())
      throw Error("give one --hosts or one --hostfile, not several");
    hosts_of_programs_.back() = std::move(hosts);
  }

  void export_variable(std::string entry, Scope scope) {
    const std::string name = name_of(entry);
    if (name.empty() || name[0] == '-' || name.find_first_of(" \t\n") != std::string::npos) {
      throw Error(concat(option_.typed, " takes NAME or NAME=VALUE, not ", printable(entry)));
    }
    if (name == entry) {
      const Words& all = environment_.entries();
      const auto found = std::find_if(
          all.begin(), all.end(), [&](const std::string& other) { return name_of(other) == name; });
      if (found == all.end()) return warn(concat(option_.typed, " ", name, ": it is not set"));
      entry = *found;
    }
    Words& settings = scope == Scope::job ? request_.settings : program().settings;
    remove_setting(program().settings, name);
    remove_setting(settings, name);
    settings.push_back(entry);
  }

  [[noreturn]] void refuse_option() const {
    std::string advice =
        "See oshrun --help. Another launcher's options go with its name: "
        "--launcher \"prterun --tag-output\".";
    for (const std::string_view name : known_) {
      if (name.size() > 2 && edit_distance(option_.name, name) <= (name.size() > 5 ? 2 : 1)) {
        advice = concat("Did you mean --", name, "?");
        break;
      }
    }
    throw Error(concat("unknown option ", printable(option_.typed), ".\n", advice));
  }

  const Words& arguments_;
  const Environment& environment_;
  std::size_t next_ = 0;
  OptionWord option_;
  std::vector<std::string_view> known_;
  std::vector<std::vector<Host>> hosts_of_programs_;
  Request request_;
};

}  // namespace

Request parse_request(const Words& arguments, const Environment& environment) {
  return Parser(arguments, environment).parse();
}

std::string_view usage() { return usage_text; }

}  // namespace twill::launcher
