// The PEs' standard streams. Nothing here blocks, so that a stalled reader cannot keep oshrun from
// noticing a death or a signal.
#pragma once

#include <poll.h>

#include <string>
#include <string_view>

#include "base/handles.h"
#include "bootstrap/deadline.h"

namespace twill::launcher {

using bootstrap::Clock;
using bootstrap::Deadline;

// One of oshrun's own output streams.
class Sink {
 public:
  static constexpr int oshrun_itself = -1;

  explicit Sink(int fd);

  // `writer` is a PE or oshrun_itself. No writer continues a line that another began.
  void add(int writer, std::string_view text);
  void flush();

  pollfd interest() const { return {is_empty() ? -1 : fd_, POLLOUT, 0}; }
  bool is_empty() const { return written_ == queue_.size(); }
  bool is_full() const;
  bool is_terminal() const { return is_terminal_; }
  // The errno that put an end to writing, or 0.
  int error() const { return error_; }

 private:
  int fd_;
  bool is_terminal_;
  bool never_blocks_ = false;
  std::string queue_;
  std::size_t written_ = 0;
  int last_writer_ = oshrun_itself;
  bool line_is_open_ = false;
  int error_ = 0;
};

// Carries one stream of one PE to a sink, in whole lines.
class LineRelay {
 public:
  // A PE that is `alone` has nobody to be mixed up with, so nothing is held back.
  LineRelay(UniqueFd pipe, int pe, Sink& sink, bool alone);

  pollfd interest() const { return {sink_->is_full() ? -1 : pipe_.get(), POLLIN, 0}; }
  bool is_open() const { return static_cast<bool>(pipe_); }

  // Passes on what the pipe holds now.
  void pump();
  // The same, and then an unfinished line too.
  void drain();
  // A person at a terminal must see a prompt. Returns when to call this again.
  Deadline show_stale_text();

 private:
  void release();

  UniqueFd pipe_;
  int pe_;
  Sink* sink_;
  bool alone_;
  std::string held_;
  Clock::time_point held_since_;
};

// PE 0 is not in the terminal's foreground group, so oshrun reads the terminal for it.
class TerminalRelay {
 public:
  TerminalRelay() = default;
  explicit TerminalRelay(UniqueFd pipe);

  bool is_open() const { return static_cast<bool>(pipe_); }
  pollfd interest() const;
  void pump();

 private:
  UniqueFd pipe_;
  std::string held_;
};

struct Pipe {
  static Pipe open();
  UniqueFd read_end;
  UniqueFd write_end;
};

bool is_same_file(int fd, int other);

}  // namespace twill::launcher
