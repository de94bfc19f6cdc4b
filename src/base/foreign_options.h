// The variables of Sandia OpenSHMEM that Twill has no use for.
#pragma once

#include <array>
#include <string_view>

namespace twill {

struct ForeignOptions {
  std::string_view patterns;  // Names less their prefix, parted by spaces; * stands for any text.
  std::string_view advice;
};

inline constexpr auto foreign_options = std::to_array<ForeignOptions>({
    {"SYMMETRIC_HEAP_USE_HUGE_PAGES SYMMETRIC_HEAP_PAGE_SIZE",
     "Twill always asks for transparent huge pages. If one of these asks too, it says at start-up "
     "which page size the heap has."},
    {"SYMMETRIC_HEAP_USE_MALLOC", "Twill maps the heap; SHMEM_HEAP_KIND says where."},
    {"DISABLE_ASLR_CHECK", "Twill works with randomised addresses."},
    {"TRAP_ON_ABORT BACKTRACE", "For more about a failure, set SHMEM_CHECK or SHMEM_HANG_TIMEOUT."},
    {"BOUNCE_SIZE MAX_BOUNCE_BUFFERS", "Twill sizes its own buffers; the nearest is SHMEM_BATCH."},
    {"COLL_CROSSOVER COLL_SIZE_CROSSOVER COLL_RADIX *_ALGORITHM",
     "Twill picks each collective's algorithm from the team and the length."},
    {"BARRIERS_FLUSH", "oshrun forwards whole lines; call fflush where their order matters."},
    {"TEAMS_MAX", "Twill holds up to 8,188 teams with no setting."},
    {"TEAM_SHARED_ONLY_SELF", "The nearest is SHMEM_DISABLE_SHM=1."},
    {"CMA_PUT_MAX CMA_GET_MAX", "Twill maps the memory of PEs on the same node."},
    {"OFI_ATOMIC_CHECKS_WARN", "Twill sends as messages the atomics that a provider lacks."},
    {"OFI_TX_POLL_LIMIT OFI_RX_POLL_LIMIT", "The nearest is SHMEM_HARD_POLLING."},
    {"OFI_STX_* OFI_DISABLE_SINGLE_EP", "All of a PE's contexts share one endpoint."},
    {"OFI_DISABLE_MULTIRAIL", "To keep all PEs on one device, name it in SHMEM_OFI_DOMAIN."},
    {"PROGRESS_INTERVAL", "Twill's progress thread wakes when there is work."},
    {"MPI_THREAD_LEVEL", "Twill starts without MPI."},
});

}  // namespace twill
