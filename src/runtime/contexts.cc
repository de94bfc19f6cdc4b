#include "runtime/contexts.h"

#include <algorithm>

namespace twill::runtime {
namespace {

constexpr std::size_t most_contexts = 65536;

// It outlives each initialisation of the library, as the program's handles may.
struct Store {
  std::deque<UserContext> all;
  std::deque<UserContext*> free;
};

Store& all_records() {
  static auto* const records = new Store;
  return *records;
}

void clear(UserContext& context) {
  context.pes = {};
  context.team = TeamHandle::invalid;
  context.batch_session = false;
  context.worker = nullptr;
  context.touched.clear();
}

}  // namespace

Contexts::~Contexts() {
  for (UserContext* const context : live_) {
    clear(*context);
    all_records().free.push_back(context);
  }
}

UserContext* Contexts::create(TeamHandle team, const comm::PeSet& pes, bool is_private) {
  const std::lock_guard lock(mutex_);
  if (live_.size() == most_contexts) return nullptr;
  Store& records = all_records();
  if (records.free.size() <= (reuse_late_ ? most_contexts : 0))
    records.free.push_front(&records.all.emplace_back());
  UserContext* const context = live_.emplace_back(records.free.front());
  records.free.pop_front();
  context->team = team;
  context->pes = pes;
  context->is_private = is_private;
  return context;
}

void Contexts::destroy(UserContext& context) {
  router_.quiet(context);
  if (router_.workers() != nullptr) router_.workers()->release(context);
  const std::lock_guard lock(mutex_);
  std::erase(live_, &context);
  clear(context);
  all_records().free.push_back(&context);
}

void Contexts::destroy_those_of(TeamHandle team) {
  std::vector<UserContext*> doomed;
  {
    const std::lock_guard lock(mutex_);
    std::copy_if(live_.begin(), live_.end(), std::back_inserter(doomed),
                 [team](const UserContext* context) { return context->team == team; });
  }
  for (UserContext* const context : doomed) destroy(*context);
}

}  // namespace twill::runtime
