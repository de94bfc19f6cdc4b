#include "coll/requests.h"

#include <algorithm>

#include "coll/steps.h"

namespace twill::coll {
namespace {

// It outlasts each initialisation of the library, as the program's handles may.
std::atomic<std::uintptr_t> requests_made = 0;

constexpr const char* advice_on_requests =
    "\nCall shmemx_req_wait first, or shmemx_req_test until it returns 0.";

}  // namespace

Requests::Requests(comm::Router& router, bool guards_buffers)
    : router_(router), guards_buffers_(guards_buffers) {
  router.add_chore(*this);
}

Requests::Handle Requests::start(Group& group, const Buffers& buffers, Algorithm algorithm) {
  comm::refuse_in_handler();
  const auto has_room = [&] {
    return group.requests_started_ - group.requests_finished_ < most_unfinished;
  };
  std::unique_lock lock(mutex_);
  if (!has_room()) {
    lock.unlock();
    await(group, [&] {
      const std::lock_guard look(mutex_);
      return has_room();
    });
    lock.lock();
  }
  const auto handle = static_cast<Handle>(++requests_made);
  Request& request = open_[handle];
  request.identity = {&group, ++group.requests_started_, buffers};
  request.call = current_call;
  request.algorithm = std::move(algorithm);
  request.source_digest = digest_of_source(buffers);
  unfinished_.push_back(&request);
  group.unfinished_.store(this, std::memory_order_relaxed);
  advance_all();
  if (!unfinished_.empty()) comm::has_chores = true;
  return handle;
}

std::size_t Requests::advance_all() {
  std::size_t steps = 0;
  for (Request* const request : unfinished_) steps += advance(*request);
  std::erase_if(unfinished_, [](const Request* request) { return request->is_finished.load(); });
  any_unfinished_.store(!unfinished_.empty(), std::memory_order_release);
  return steps;
}

std::size_t Requests::advance(Request& request) {
  Group& group = *request.identity.group;
  if (request.identity.number != group.requests_finished_ + 1) return 0;
  const char* const call = std::exchange(current_call, request.call);
  std::size_t steps = 0;
  if (!request.run) {
    request.run = std::make_unique<Run>(group);
    request.algorithm(request.run->schedule);
    ++steps;
  }
  steps += request.run->schedule.advance();
  current_call = call;
  if (!request.run->schedule.is_finished()) return steps;
  request.run.reset();
  request.dest_digest =
      digest_of(request.identity.buffers.dest, request.identity.buffers.dest_size);
  if (++group.requests_finished_ == group.requests_started_)
    group.unfinished_.store(nullptr, std::memory_order_release);
  request.is_finished.store(true, std::memory_order_release);
  return steps;
}

bool Requests::carry_on() {
  if (are_finished()) return true;
  const std::lock_guard lock(mutex_);
  advance_all();
  return unfinished_.empty();
}

Requests::Progress Requests::advance_in_background() {
  if (is_awaited_.load(std::memory_order_relaxed)) return Progress::none;
  const std::lock_guard lock(mutex_);
  if (unfinished_.empty()) return Progress::nothing_to_do;
  // These looks take in a slow link's packets many at a time. The progress thread would wake for
  // each.
  router_.count_wait();
  return advance_all() != 0 && !unfinished_.empty() ? Progress::midway : Progress::none;
}

comm::Wait Requests::wait_in(const Group& group) {
  const std::lock_guard lock(mutex_);
  const auto oldest = std::ranges::find_if(
      unfinished_, [&](const Request* request) { return request->identity.group == &group; });
  comm::Wait wait =
      group.wait_for(oldest != unfinished_.end() ? (*oldest)->run->schedule.awaited_pe() : -1);
  if (oldest != unfinished_.end()) wait.text = concat("for ", (*oldest)->call, ' ', wait.text);
  return wait;
}

template <typename Done>
void Requests::await(const Group& group, const Done& done) {
  comm::has_chores = true;
  is_awaited_.store(true, std::memory_order_relaxed);
  router_.await(done, [&] { return wait_in(group); });
  is_awaited_.store(false, std::memory_order_relaxed);
}

void Requests::finish_those_of(Group& group) {
  comm::has_chores = true;
  group.await([&] { return group.unfinished_.load(std::memory_order_acquire) == nullptr; },
              [&] { return wait_in(group); });
}

Requests::Request& Requests::find(Handle handle) {
  comm::refuse_in_handler();
  const auto found = open_.find(handle);
  if (found == open_.end())
    comm::fail("the request was completed through a copy of its handle, or was never started");
  return found->second;
}

Requests::Identity Requests::identity_of(Handle handle) {
  const std::lock_guard lock(mutex_);
  return find(handle).identity;
}

bool Requests::test(Handle handle) {
  const std::lock_guard lock(mutex_);
  const Request& request = find(handle);
  advance_all();
  if (!request.is_finished) return false;
  close(handle);
  return true;
}

void Requests::wait(Handle handle) {
  std::unique_lock lock(mutex_);
  if (const Request& request = find(handle); !request.is_finished) {
    lock.unlock();
    await(*request.identity.group, [&] { return request.is_finished.load(); });
    lock.lock();
  }
  close(handle);
}

void Requests::close(Handle handle) {
  const Request& request = find(handle);
  const Buffers& buffers = request.identity.buffers;
  const bool is_source_whole = digest_of_source(buffers) == request.source_digest;
  if (!is_source_whole || digest_of(buffers.dest, buffers.dest_size) != request.dest_digest) {
    comm::fail("the ", is_source_whole ? "dest" : "source", " of ", request.call,
               " was changed while its request was open.", advice_on_requests);
  }
  open_.erase(handle);
  router_.acquire();
}

std::size_t Requests::digest_of(const void* buffer, std::size_t size) const {
  if (!guards_buffers_ || size == 0 ||
      (router_.device() != nullptr && router_.device()->is_device(buffer)))
    return 0;
  return std::hash<std::string_view>{}({static_cast<const char*>(buffer), size});
}

std::size_t Requests::digest_of_source(const Buffers& buffers) const {
  if (overlap(buffers.source, buffers.source_size, buffers.dest, buffers.dest_size)) return 0;
  return digest_of(buffers.source, buffers.source_size);
}

void Requests::refuse_open(const Group* group) {
  std::unique_lock lock(mutex_);
  for (const auto& [handle, request] : open_) {
    if (group != nullptr && request.identity.group != group) continue;
    const char* const call = request.call;
    lock.unlock();
    comm::fail("a request of ", call, " is still open.", advice_on_requests);
  }
}

}  // namespace twill::coll
