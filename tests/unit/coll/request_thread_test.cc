#include "coll/request_thread.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "thread_job.h"

namespace twill::coll {
namespace {

void fail_in_the_background() {
  ThreadJob job(2);
  Group first(job[0].site, job[0].everyone, 1);
  Group second(job[1].site, job[1].everyone, 1);
  Requests requests(job[0].router, false);
  Requests others(job[1].router, false);
  RequestThread thread(requests);
  current_call = "shmemx_team_sync_nb";
  requests.start(first, {}, [](Schedule& schedule) {
    schedule.sync();
    schedule.then([] { throw Error("the link broke"); });
  });
  others.start(second, {}, [](Schedule& schedule) { schedule.sync(); });
  thread.look_out();
  std::this_thread::sleep_for(std::chrono::seconds(30));
}

TEST(RequestThread, AFailureNamesTheCallThatStartedTheRequest) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // The child starts a thread.
  EXPECT_EXIT(fail_in_the_background(), testing::ExitedWithCode(1),
              "shmemx_team_sync_nb: the link broke");
}

}  // namespace
}  // namespace twill::coll
