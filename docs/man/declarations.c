/* For the preprocessor only: make_pages.awk reads the routines and the types from its output. */
#define SHMEM_DEPRECATION_WARNINGS
#include <shmemx.h>

/* clang-format off */
#define LIST_TYPE(name, type, unused) @name@type;
TWILL_ARITHMETIC_TYPES(LIST_TYPE, _)
