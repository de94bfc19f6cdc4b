// One kernel for each routine whose PTX test_ptx.py reads.
#include <nvshmemx.h>

#define KERNEL(name, ...) \
  extern "C" __global__ void name(uint64_t* word, uint64_t* other, int pe) { __VA_ARGS__; }

KERNEL(p, shmemg_uint64_p(word, 1, pe))
KERNEL(g, *other = shmemg_uint64_g(word, pe))
KERNEL(short_p, shmemg_short_p(reinterpret_cast<short*>(word), 1, pe))
KERNEL(get_tg, shmemg_getmem_tg(other, word, pe, pe))
KERNEL(fence, shmemg_fence())
KERNEL(quiet, shmemg_quiet())
KERNEL(add, shmemg_uint64_atomic_add(word, 1, pe))
KERNEL(fetch, *other = shmemg_uint64_atomic_fetch(word, pe))
KERNEL(fetch_add, *other = shmemg_uint64_atomic_fetch_add(word, 1, pe))
KERNEL(fetch_and, *other = shmemg_uint64_atomic_fetch_and(word, 1, pe))
KERNEL(fetch_or, *other = shmemg_uint64_atomic_fetch_or(word, 1, pe))
KERNEL(fetch_xor, *other = shmemg_uint64_atomic_fetch_xor(word, 1, pe))
KERNEL(swap, *other = shmemg_uint64_atomic_swap(word, 1, pe))
KERNEL(compare_swap, *other = shmemg_uint64_atomic_compare_swap(word, 1, 2, pe))
KERNEL(set_signal, shmemg_putmem_signal_tg(other, other, pe, word, 1, SHMEM_SIGNAL_SET, pe))
KERNEL(add_signal, nvshmemx_signal_op(word, 1, NVSHMEM_SIGNAL_ADD, pe))
KERNEL(wait_tg, shmemg_signal_wait_until_tg(word, SHMEM_CMP_GE, 1))
KERNEL(short_test, *other = shmemg_short_test(reinterpret_cast<short*>(word), SHMEM_CMP_EQ, 1))
