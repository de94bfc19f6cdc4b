#include "runtime/offers.h"

#include <algorithm>
#include <string>
#include <unordered_set>

namespace twill::runtime {
namespace {

using bootstrap::Bytes;
using fabric::HostOffer;

static_assert(std::has_unique_object_representations_v<HostOffer>);

// Leaves out what is the PE's own, and not its host's.
std::string content_of(HostOffer offer) {
  offer.pe = 0;
  offer.job_key = {};
  return {reinterpret_cast<const char*>(&offer), sizeof offer};
}

void add_new_offers(Bytes& lower, const Bytes& higher) {
  std::unordered_set<std::string> known;
  for (const HostOffer& offer : bootstrap::records_in<HostOffer>(lower))
    known.insert(content_of(offer));
  for (const HostOffer& offer : bootstrap::records_in<HostOffer>(higher)) {
    const std::span bytes = bootstrap::bytes_of(offer);
    if (!known.contains(content_of(offer))) lower.insert(lower.end(), bytes.begin(), bytes.end());
  }
}

}  // namespace

Offers::Offers(bootstrap::Job& job, HostTables& tables, HostOffer mine) {
  mine.pe = job.rank();
  const std::span bytes = bootstrap::bytes_of(mine);
  table_ = tables.publish(
      job, bootstrap::merge_up(job.edges(), {bytes.begin(), bytes.end()}, add_new_offers));
  const std::span offers = distinct();
  own_index_ =
      static_cast<int>(std::ranges::find(offers, content_of(mine), content_of) - offers.begin());
}

}  // namespace twill::runtime
