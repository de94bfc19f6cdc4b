/* For the preprocessor only: make_pages.awk reads the routines and the types from its output. */
#define SHMEM_DEPRECATION_WARNINGS
#include <shmemx.h>

/* clang-format off */
#define LIST_TYPE(name, type, unused) @name@type;
TWILL_ARITHMETIC_TYPES(LIST_TYPE, _)

#if __has_include(<twill/kernel_families.h>)
#include <shmemg.h>
#include <twill/kernel_families.h>

/* Only nvcc sees the routines for kernels, which share one page. */
#define FOR_THREAD(result, routine, ...) %shmemg##routine;
#define FOR_GROUPS(result, routine, ...) %shmemg##routine shmemg##routine##_htg shmemg##routine##_tg;
TWILL_THREAD_ROUTINES(FOR_THREAD)
TWILL_GROUP_ROUTINES(FOR_GROUPS)
FOR_GROUPS(int, _team_sync, )
#endif
