/* The collectives of shmemx.h. Sizes are in bytes, of one block. */
#pragma once

#include "race.h"

enum { MOST_WORDS = 1 << 19, MOST_PES = 64 }; /* Of a block. */

static size_t words;
static long* source;
static long* dest;
static long* private_source;
static long* private_dest;

static void sum_nb(void);
static void alltoall_nb(void);
static void reduce_scatter(void);
/* The receivers do not know the sizes. */
static void swap_unequal(long* to, const long* from);

static inline long value_of(int pe, size_t index) { return pe + 7 * (long)index + 1; }

static void prepare(size_t size) {
  const size_t all = MOST_WORDS * (size_t)pes;
  if (source == NULL) {
    require(pes <= MOST_PES, "it takes at most 64 processes");
    source = job_allocate(all * sizeof *source);
    dest = job_allocate(all * sizeof *dest);
    private_source = allocate_private(all, sizeof *source);
    private_dest = allocate_private(all, sizeof *dest);
    for (size_t i = 0; i < all; ++i) private_source[i] = source[i] = value_of(me, i);
  }
  words = size / sizeof *source;
  memset(dest, 0, all * sizeof *dest);
  memset(private_dest, 0, all * sizeof *dest);
  job_barrier();
}

static void alltoallv(void) { swap_unequal(dest, source); }
static void alltoallv_from_private(void) { swap_unequal(dest, private_source); }
static void alltoallv_private(void) { swap_unequal(private_dest, private_source); }

static int has_sums_from(size_t first) {
  for (size_t i = 0; i < words; ++i) {
    if (dest[i] != pes * value_of(0, first + i) + (long)pes * (pes - 1) / 2) return 0;
  }
  return 1;
}

static int has_summed(void) { return has_sums_from(0); }
static int has_share(void) { return has_sums_from((size_t)me * words); }

static int has_all_blocks(const long* blocks) {
  for (size_t i = 0; i < words * (size_t)pes; ++i) {
    if (blocks[i] != value_of((int)(i / words), (size_t)me * words + i % words)) return 0;
  }
  return 1;
}

static int has_swapped(void) { return has_all_blocks(dest); }
static int has_swapped_privately(void) { return has_all_blocks(private_dest); }

/* clang-format off */
#define AT_ALL_SIZES(step, check) \
  {#step, 8, prepare, step, check}, {#step, 4 << 10, prepare, step, check}, \
  {#step, 64 << 10, prepare, step, check}, {#step, 4 << 20, prepare, step, check}
/* clang-format on */

int main(void) {
  static const Case cases[] = {
      AT_ALL_SIZES(sum_nb, has_summed),
      AT_ALL_SIZES(alltoall_nb, has_swapped),
      AT_ALL_SIZES(reduce_scatter, has_share),
      AT_ALL_SIZES(alltoallv, has_swapped),
      AT_ALL_SIZES(alltoallv_from_private, has_swapped),
      AT_ALL_SIZES(alltoallv_private, has_swapped_privately),
  };
  return race(cases, sizeof cases / sizeof *cases);
}
