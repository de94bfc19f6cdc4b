#include "comm/condition.h"

#include "base/expected_race.h"
#include "base/hash.h"
#include "base/text.h"

namespace twill::comm {
namespace {

constinit thread_local std::uint64_t searches = 0;

}  // namespace

template <typename T>
void Condition<T>::look() {
  if (set_.on_device) router_.copy_local(copy_.data(), set_.words, set_.count * sizeof(T));
}

template <typename T>
bool Condition<T>::holds_at(std::size_t index) {
  last_seen_ = set_.on_device ? copy_[index] : load_polled(&set_.words[index]);
  return holds(last_seen_, comparison_, wanted(index));
}

template <typename T>
bool Condition<T>::is_empty() const {
  for (std::size_t index = 0; index < set_.count; ++index) {
    if (is_included(index)) return false;
  }
  return true;
}

template <typename T>
bool Condition<T>::next_holds() {
  while (settled_ < set_.count && !is_included(settled_)) ++settled_;
  return settled_ == set_.count || holds_at(settled_);
}

template <typename T>
bool Condition<T>::one_holds() {
  for (std::size_t index = 0; index < set_.count; ++index) {
    if (is_included(index) && holds_at(index)) return true;
  }
  return false;
}

template <typename T>
bool Condition<T>::each_has_held() {
  look();
  while (settled_ < set_.count && (!is_included(settled_) || holds_at(settled_))) ++settled_;
  return settled_ == set_.count;
}

template <typename T>
std::size_t Condition<T>::any() {
  if (set_.count == 0) return none;
  look();
  std::size_t index = mix(0, ++searches) % set_.count;
  for (std::size_t left = set_.count; left > 0;
       --left, index = index + 1 == set_.count ? 0 : index + 1) {
    if (is_included(index) && holds_at(index)) return index;
  }
  return none;
}

template <typename T>
std::size_t Condition<T>::some(std::size_t* indices) {
  look();
  std::size_t found = 0;
  for (std::size_t index = 0; index < set_.count; ++index) {
    if (is_included(index) && holds_at(index)) indices[found++] = index;
  }
  return found;
}

template <typename T>
Wait Condition<T>::describe() {
  constexpr std::array signs{"==", "!=", ">", ">=", "<", "<="};
  look();
  std::size_t index = settled_;
  while (index + 1 < set_.count && (!is_included(index) || holds_at(index))) ++index;
  holds_at(index);
  return {
      Wait::Kind::value,
      concat("for ", set_.count > 1 ? concat("element ", index, " of ", set_.count) : "the value",
             " at ", static_cast<const void*>(&set_.words[index]), " to be ",
             signs[static_cast<std::size_t>(comparison_)], ' ', wanted(index), "; it is ",
             last_seen_)};
}

template class Condition<short>;
template class Condition<int>;
template class Condition<long>;
template class Condition<long long>;
template class Condition<unsigned short>;
template class Condition<unsigned>;
template class Condition<unsigned long>;
template class Condition<unsigned long long>;

}  // namespace twill::comm
