// What the hosts' networks offer. The PEs of a host mostly make the same offer, which travels once.
#pragma once

#include "fabric/host_offer.h"
#include "runtime/host_tables.h"

namespace twill::runtime {

class Offers {
 public:
  // Collective.
  Offers(bootstrap::Job& job, HostTables& tables, fabric::HostOffer mine);

  // In the order of the first PEs that made them.
  std::span<const fabric::HostOffer> distinct() const { return table_.as<fabric::HostOffer>(); }
  int own_index() const { return own_index_; }

 private:
  SharedBytes table_;
  int own_index_ = 0;
};

}  // namespace twill::runtime
