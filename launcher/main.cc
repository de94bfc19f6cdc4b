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

constexpr int kUsageStatus = 2;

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
  std::string& program = request.command[0];
  if (find_in_path_or_here(program, environment) == "./" + program) program = "./" + program;
  Handover handover = translate(request, engine, environment);
  if (request.action != Action::dry_run) become_launcher(std::move(handover));
  std::cout << as_shell_line(std::move(handover)) << '\n';
  return 0;
}

void print_plan(const Request& request, const std::vector<Cpus>& binding) {
  Words command = request.settings;
  if (!command.empty()) command.insert(command.begin(), "env");
  command.insert(command.end(), request.command.begin(), request.command.end());
  for (std::size_t pe = 0; pe < binding.size(); ++pe) {
    std::string cpus;
    for (const int cpu : binding[pe]) cpus += concat(cpus.empty() ? "" : ",", cpu);
    std::cout << "PE " << pe << " on " << host_name() << ", "
              << (cpus.empty() ? "unbound" : "CPUs " + cpus) << ": " << shell_line(command) << '\n';
  }
}

int run_here(const Request& request, Environment environment) {
  warn_if_crowded(request, 1);
  for (const std::string& entry : request.settings) environment.set(entry);
  const std::vector<Host> here{{"localhost", std::nullopt}};
  const int pes =
      total_pes(place(request.hosts.empty() ? here : request.hosts, request.pes, request.per_host));
  const std::vector<Cpus> binding = plan_binding(request.bind_to, pes);
  if (request.action == Action::dry_run) {
    print_plan(request, binding);
    return 0;
  }
  const std::optional<std::string> path = find_in_path_or_here(request.command[0], environment);
  if (!path) throw CannotRun(request.command[0], ENOENT);
  const Outcome outcome = run_local_job({*path, request.command, environment, binding});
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
    return kUsageStatus;
  }
}
