#include "bootstrap/silence.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace twill::bootstrap {
namespace {

using namespace std::chrono_literals;

// The kernel's own bounds.
constexpr int most_probes = 127;
constexpr std::chrono::seconds longest_interval{32767};

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace

SilenceMeter::SilenceMeter(int socket, std::chrono::seconds limit)
    : socket_(socket), limit_(std::max(limit, 3s)) {
  const auto interval = static_cast<int>(std::clamp(limit_ / 32, 1s, longest_interval).count());
  set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, interval);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPINTVL, interval);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPCNT, most_probes);
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
}

// A cut is no failure while no PE waits for the other.
SilenceMeter::~SilenceMeter() { set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 0); }

bool SilenceMeter::limit_passed() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  return Clock::now() - start_ >= limit_ &&
         getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         std::chrono::milliseconds(info.tcpi_last_ack_recv) >= limit_;
}

}  // namespace twill::bootstrap
