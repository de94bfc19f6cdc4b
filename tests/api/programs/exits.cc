// Programs that still use the library while they exit. The arguments say how and when the last
// calls are arranged, who exits, and whether those calls include shmem_finalize.
#include <shmem.h>
#include <unistd.h>

#include <string_view>
#include <thread>

#include "require.h"

namespace {

long answer = 42;
long flag;
long noise;
std::string_view when;
bool finalizes = false;
bool stays_in_main = false;
int last_gets = 1;

// PE 0 is late, so the others must serve it from their own handlers or from beyond them.
void last_calls() {
  if (shmem_my_pe() == 0) {
    usleep(50000);
    for (int i = 0; i < last_gets; ++i) REQUIRE(shmem_long_g(&answer, 1) == 42);
    REQUIRE(shmem_long_atomic_fetch_inc(&flag, 1) == 0);
  }
  if (finalizes) shmem_finalize();
  puts("done");
}

struct AtEnd {
  ~AtEnd() {
    if (when == name && !stays_in_main) last_calls();
  }
  std::string_view name;
};

const AtEnd before_init{"destructor_before"};

[[gnu::destructor]] void in_elf_destructor() { AtEnd{"elf_destructor"}; }

void in_handler() {
  if (!stays_in_main) last_calls();
}

[[noreturn]] void exit_from_another_thread(bool keeps_calling) {
  std::thread([] {
    usleep(20000);
    exit(0);
  }).detach();
  for (;;) {
    if (!keeps_calling) shmem_long_wait_until(&noise, SHMEM_CMP_LT, 0);
    shmem_long_atomic_fetch_inc(&noise, 1 - shmem_my_pe());
  }
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  when = argv[1];
  const std::string_view who = argv[2];
  finalizes = std::string_view(argv[3]) == "finalize";
  // Enough for some to meet the other thread's calls.
  if (who == "calling_thread") last_gets = 1000;
  if (when == "handler_before") atexit(in_handler);
  shmem_init();
  if (when == "handler_after") atexit(in_handler);
  static const AtEnd after_init{"destructor_after"};
  shmem_barrier_all();
  if (who == "waiting_thread" || who == "calling_thread")
    exit_from_another_thread(who == "calling_thread");
  // PE 0's handler is what ends this wait.
  if (who == "one_pe" && shmem_my_pe() == 1) {
    stays_in_main = true;
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    last_calls();
  }
}
