// What the runtime tells the code that profiles, traces or checks a program.
#pragma once

namespace twill::runtime {

class Runtime;

class Observer {
 public:
  virtual ~Observer() = default;

  // In place of the barrier of a finalize that is not the last.
  virtual void barrier() = 0;
  // The program has made its last call. Whatever is held back must be sent now.
  virtual void leaving() = 0;
  // Collective: all PEs have completed their traffic.
  virtual void left() = 0;
  // The runtime ends, even if it has not left. No thread may use it afterwards.
  virtual void stop() = 0;
};

inline constinit Observer* observer = nullptr;

// The runtime, unless it has an observer. One test thus serves for both rare cases.
inline constinit Runtime* unobserved = nullptr;

}  // namespace twill::runtime
