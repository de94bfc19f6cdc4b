// oshrun: starts the PEs on this host, or hands over to a cluster's launcher.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "config.h"
#include "host_handout.h"
#include "local_job.h"

namespace twill::launcher {
namespace {

constexpr int usage_status = 2;

// Otherwise the next pipe would take the number of a closed standard stream.
void open_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) throw_system_error("/dev/null");
  }
}

void warn_if_crowded(const Request& request, std::int64_t hosts) {
  if (request.pes && request.per_host && *request.pes > *request.per_host * hosts) {
    warn(concat("-n ", *request.pes, " does not fit on ", hosts, hosts == 1 ? " host" : " hosts",
                " with -ppn ", *request.per_host, ", so a host gets more"));
  }
}

// Like other launchers, it also looks in the current folder.
std::optional<std::string> find_in_path_or_here(const std::string& name,
                                                const Environment& environment) {
  if (name.find('/') != std::string::npos) return name;
  const std::optional<std::string> path = environment.find_program(name);
  return path ? path : environment.find_program("./" + name);
}

int hand_over(Request request, const Engine& engine, const Environment& environment) {
  if (!request.hosts.empty()) warn_if_crowded(request, std::ssize(request.hosts));
  for (Program& program : request.programs) {
    std::string& name = program.command[0];
    if (find_in_path_or_here(name, environment) == "./" + name) name.insert(0, "./");
  }
  Handover handover = translate(request, engine, environment);
  if (request.action != Action::dry_run) become_launcher(std::move(handover));
  std::cout << as_shell_line(std::move(handover)) << '\n';
  return 0;
}

Words settings_of(const Program& program, const Request& request) {
  Environment settings(request.settings);
  for (const std::string& entry : program.settings) settings.set(entry);
  return settings.entries();
}

void print_plan(const Request& request, const std::vector<Cpus>& binding) {
  std::size_t pe = 0;
  for (const Program& program : request.programs) {
    Words command = settings_of(program, request);
    if (!command.empty()) command.insert(command.begin(), "env");
    command.insert(command.end(), program.command.begin(), program.command.end());
    const std::size_t end =
        program.pes ? pe + static_cast<std::size_t>(*program.pes) : binding.size();
    for (; pe < end; ++pe) {
      std::string cpus;
      for (const int cpu : binding[pe]) cpus += concat(cpus.empty() ? "" : ",", cpu);
      std::cout << "PE " << pe << " on " << host_name() << ", "
                << (cpus.empty() ? "unbound" : "CPUs " + cpus) << ": " << shell_line(command)
                << '\n';
    }
  }
}

int run_here(const Request& request, const Environment& inherited) {
  warn_if_crowded(request, 1);
  const std::vector<Host> here{{"localhost", std::nullopt}};
  const int pes =
      total_pes(place(request.hosts.empty() ? here : request.hosts, request.pes, request.per_host));
  LocalPlan plan{{}, plan_binding(request.bind_to, pes)};
  if (request.action == Action::dry_run) {
    print_plan(request, plan.binding);
    return 0;
  }
  for (const Program& program : request.programs) {
    Environment environment = inherited;
    for (const std::string& entry : settings_of(program, request)) environment.set(entry);
    const std::optional<std::string> path = find_in_path_or_here(program.command[0], environment);
    if (!path) throw CannotRun(program.command[0], ENOENT);
    plan.programs.push_back({program.pes.value_or(pes), *path, program.command, environment});
  }
  const Outcome outcome = run_local_job(plan);
  if (outcome.interrupted_by_key) {
    // A shell stops its loop or script only if the command died of the signal.
    sigset_t none;
    sigemptyset(&none);
    static_cast<void>(raise(SIGINT));
    sigprocmask(SIG_SETMASK, &none, nullptr);
  }
  return outcome.status;
}

int run(const Words& arguments) {
  open_standard_streams();
  const Environment environment = Environment::of_this_process();
  const Request request = parse_request(arguments, environment);
  if (request.action == Action::help || request.action == Action::version) {
    std::cout << (request.action == Action::help ? usage()
                                                 : "oshrun (Twill) " PACKAGE_VERSION "\n");
    return 0;
  }
  const std::optional<Engine> engine = choose_engine(request, environment);
  return engine ? hand_over(request, *engine, environment) : run_here(request, environment);
}

}  // namespace
}  // namespace twill::launcher

int main(int argc, char** argv) {
  using namespace twill::launcher;
  try {
    return run({argv + std::min(argc, 1), argv + argc});
  } catch (const CannotRun& error) {
    warn(error.what());
    return error.status();
  } catch (const std::exception& error) {
    warn(error.what());
    return usage_status;
  }
}
