// Opens the endpoint of one PE of a job with as many PEs as the argument says, and reads from it.
#include <array>
#include <iostream>

#include "base/error.h"
#include "fabric/queues.h"
#include "tools/link_trial.h"

int main(int argc, char** argv) {
  using namespace twill;
  if (argc != 2) fatal("usage: large_job PES");
  fabric::Placement placement;
  placement.size = placement.fabric_peers = std::stoi(argv[1]);
  const Options options;
  tools::LinkTrial trial(
      fabric::choose(options, std::array{fabric::survey_host(options)}, placement), 0,
      placement.size, 0);
  if (!trial.reach(std::array{trial.card()}, std::array{0}, Seconds(60)).empty()) return 1;
  std::cout << trial.choice().provider << " works with a depth of "
            << fabric::queue_sizes_in_environment().receive << "\n";
}
