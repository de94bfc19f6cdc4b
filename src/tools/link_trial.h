// An endpoint that shows whether peers can be reached, by reading a word from each.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "base/handles.h"
#include "fabric/endpoint.h"

namespace twill::tools {

class LinkTrial {
 public:
  struct Miss {
    int pe;
    std::string cause;
  };

  // Registers `heap_bytes`, as a job would. Throws Error with the diagnosis.
  LinkTrial(fabric::Choice choice, int rank, int size, std::uint64_t heap_bytes);

  const fabric::Choice& choice() const { return choice_; }
  // Its address and key, as bytes.
  std::string card();

  // Call it once. PE numbers index `cards`.
  std::vector<Miss> reach(std::span<const std::string> cards, std::span<const int> peers,
                          Seconds limit);

  // Peers can read only while this is called.
  void progress();

 private:
  struct Read : fabric::Request {
    bool posted = false;
    bool done = false;
    std::string failure;
  };

  std::uint64_t* word(std::size_t index) const;

  // The endpoint may use these two until it closes.
  Mapping memory_;
  std::deque<Read> reads_;
  fabric::Choice choice_;
  fabric::Domain domain_;
  fabric::Endpoint endpoint_;
  fabric::Region region_;
};

// A peer on each other host: all of them, or in a large job the nearest and a sample of the rest.
// `hosts` numbers each PE's host from 0. On a single host it is the next PE.
std::vector<int> peers_to_try(std::span<const int> hosts, int rank);

}  // namespace twill::tools
