// Which provider a job takes, and why it passes over the others.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/options.h"
#include "fabric/host_offer.h"
#include "fabric/survey.h"

namespace twill::fabric {

// The provider that was named, or else the fastest that works on all hosts. A fall to TCP past an
// adapter adds a notice to `survey`. Throws Error.
std::string agree_on_provider(const Options& options, std::span<const HostOffer> offers,
                              int own_offer, Survey& survey);

struct Judgement {
  std::string provider;
  bool taken = false;
  std::string reason;  // With a remedy on a line of its own, if there is one.
};

// Of each provider that Twill picks from, the fastest first, and of one that was named.
std::vector<Judgement> judge_providers(const Options& options, std::span<const HostOffer> offers,
                                       int own_offer);

}  // namespace twill::fabric
