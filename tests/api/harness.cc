// usage: api_tests [GoogleTest's flags] [--thread-multiple] [--seed=N] [--emulated]
//                  [--pes-per-node=N] [--nodes=N] [--provider=NAME] [--libfabric=FOLDER]
// The last four say which layout the tests should find themselves in.
#include "harness.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "base/expected_race.h"

#ifdef TWILL_THREAD_SANITIZER
// Clang 14's shared ThreadSanitizer crashes if the C++ library's constructors run before its own.
extern "C" void __tsan_init();
[[gnu::section(".preinit_array"), gnu::used]] static void (*start_sanitizer)() = __tsan_init;
#endif

namespace api_test {
namespace {

constexpr unsigned seconds_per_test = 240;
constexpr int failures_shown_per_test = 5;

// One write for a message, so that the PEs' lines stay whole.
void print(std::string_view text) {
  if (write(STDOUT_FILENO, text.data(), text.size()) < 0) _exit(1);
}

std::string overtime_message;

// Every PE prints a verdict for every test: a test has passed only if it did so on all.
class Reporter : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
    failures_ = 0;
    overtime_message = prefix_ + "ran out of time in " + name_ + "\n";
    alarm(seconds_per_test);
    shmem_barrier_all();
    start_ = shmemx_wtime();
  }

  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (!part.failed() || ++failures_ > failures_shown_per_test) return;
    const std::string file = part.file_name() == nullptr ? "" : part.file_name();
    print(prefix_ + name_ + " at " + file + ":" + std::to_string(part.line_number()) + "\n" +
          part.message() + "\n");
    // An exception has thrown this PE out of step with the others.
    if (part.fatally_failed()) shmem_global_exit(1);
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    const auto milliseconds = static_cast<long>((shmemx_wtime() - start_) * 1000);
    print(prefix_ + (test.result()->Passed() ? "passed " : "failed ") + name_ + " in " +
          std::to_string(milliseconds) + " ms\n");
  }

  std::string prefix_ = "PE " + std::to_string(me()) + " ";
  std::string name_;
  int failures_ = 0;
  double start_ = 0;
};

// Returns the thread level to ask for.
int parse_arguments(std::span<char*> arguments) {
  int level = SHMEM_THREAD_SINGLE;
  for (const std::string argument : arguments) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument == "--thread-multiple") {
      level = SHMEM_THREAD_MULTIPLE;
    } else if (argument == "--emulated") {
      layout().emulated = true;
    } else if (argument.starts_with("--seed=")) {
      layout().seed = std::stoull(value);
    } else if (argument.starts_with("--nodes=")) {
      layout().nodes = std::stoi(value);
    } else if (argument.starts_with("--pes-per-node=")) {
      layout().pes_per_node = std::stoi(value);
    } else if (argument.starts_with("--provider=")) {
      layout().provider = value;
    } else if (argument.starts_with("--libfabric=")) {
      layout().libfabric_folder = value;
    } else {
      print("api_tests: unknown argument " + argument + "\n");
      std::exit(2);
    }
  }
  const char* disabled = std::getenv("SHMEM_DISABLE_SHM");
  layout().shares_memory = disabled == nullptr || std::string_view(disabled) == "0";
  return level;
}

template <typename T>
testing::AssertionResult compare(const std::vector<T>& actual, const std::vector<T>& expected) {
  if (actual == expected) return testing::AssertionSuccess();
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  const auto [found, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin());
  return testing::AssertionFailure()
         << "element " << found - actual.begin() << " of " << actual.size() << " is "
         << static_cast<Number>(*found) << ", not " << static_cast<Number>(*wanted);
}

}  // namespace

Layout& layout() {
  static Layout instance;
  return instance;
}

bool Layout::on_my_node(int pe) const {
  return pes_per_node == 0 || pe / pes_per_node % nodes == me() / pes_per_node % nodes;
}

bool Layout::is_mapped(int pe) const { return pe == me() || (shares_memory && on_my_node(pe)); }

int me() { return shmem_my_pe(); }
int n_pes() { return shmem_n_pes(); }
int right_of(int pe) { return (pe + 1) % n_pes(); }
int left_of(int pe) { return (pe + n_pes() - 1) % n_pes(); }

testing::AssertionResult same(const Numbers& actual, const Numbers& expected) {
  return compare(actual, expected);
}

testing::AssertionResult same(const Bytes& actual, const Bytes& expected) {
  return compare(actual, expected);
}

void for_each_place(const std::function<void(Place)>& test) {
  for (const Place place : all_places) {
    SCOPED_TRACE(name_of(place));
    test(place);
  }
}

void for_each_route(const std::function<void(const Route&)>& test) {
  const Team team = Team::reversed_world();
  const Context context(0, team.handle());
  for_each_place([&](Place place) {
    test({place, SHMEM_CTX_INVALID});
    SCOPED_TRACE("the shmem_ctx_ form");
    test({place, context.handle()});
  });
}

void sleep_ms(int milliseconds) { usleep(static_cast<useconds_t>(milliseconds) * 1000); }

void await_outside_library(const Symmetric& array, std::size_t index, Number value) {
  const twill::ExpectedRace plain_polling{};
  while (array.value(index) != value) sleep_ms(1);
}

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  EXPECT_GT(resident_pages, 0U);
  return resident_pages * as_size(getpagesize());
}

Team::Team(shmem_team_t parent, int start, int stride, int size) {
  EXPECT_EQ(shmem_team_split_strided(parent, start, stride, size, nullptr, 0, &handle_), 0);
}

Context::Context(long options, shmem_team_t team) {
  EXPECT_EQ(shmem_team_create_ctx(team, options, &handle_), 0);
}

}  // namespace api_test

int main(int argc, char** argv) {
  using namespace api_test;
  testing::InitGoogleTest(&argc, argv);
  const int level = parse_arguments({argv + 1, argv + argc});
  if (level != SHMEM_THREAD_MULTIPLE) {
    std::string& filter = testing::GTEST_FLAG(filter);
    filter += filter.find('-') == std::string::npos ? "-Threads.*" : ":Threads.*";
  }
  if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();

  int provided = -1;
  if (shmem_init_thread(level, &provided) != 0 || provided < level) return 1;
  std::signal(SIGALRM, [](int) {
    print(overtime_message);
    _exit(1);
  });
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Reporter);
  const int status = RUN_ALL_TESTS();
  shmem_finalize();
  return status;
}
