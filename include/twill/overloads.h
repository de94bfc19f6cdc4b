/* The C++ overloads that match C11's type-generic routines.
 *
 * All are templates, which lose a tie against a plain function. So they can share a name with a
 * routine of the library, and a null pointer is never ambiguous. */
#ifndef TWILL_OVERLOADS_H
#define TWILL_OVERLOADS_H

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): types and parameter lists cannot take more. */
/* Even without optimisation, so that a profile or a message names the caller's line. */
#define TWILL_FORCED_INLINE inline __attribute__((__always_inline__))

#define TWILL_OVERLOAD(result, routine, generic, parameters, arguments) \
  template <typename = void> \
  TWILL_FORCED_INLINE result shmem##generic parameters { return shmem##routine arguments; }

#define TWILL_OVERLOAD_OLD(result, routine, generic, parameters, arguments) \
  template <typename = void> \
  TWILL_DEPRECATED TWILL_FORCED_INLINE result shmem##generic parameters { return shmem##routine arguments; }

#define TWILL_OVERLOAD_WITH_CTX(result, routine, generic, parameters, arguments) \
  TWILL_OVERLOAD(result, routine, generic, parameters, arguments) \
  TWILL_OVERLOAD(result, _ctx##routine, generic, (shmem_ctx_t ctx_, TWILL_UNPACK parameters), \
                 (ctx_, TWILL_UNPACK arguments))

/* Before OpenSHMEM 1.4, waits and locks took pointers to volatile. */
#define TWILL_VOLATILE_WAITS(T, infix) \
  TWILL_OVERLOAD(void, infix##wait_until, infix##wait_until, \
                 (volatile T *ivar_, int cmp_, T cmp_value_), \
                 (const_cast<T *>(ivar_), cmp_, cmp_value_)) \
  TWILL_OVERLOAD(int, infix##test, infix##test, (volatile T *ivar_, int cmp_, T cmp_value_), \
                 (const_cast<T *>(ivar_), cmp_, cmp_value_)) \
  TWILL_OVERLOAD_OLD(void, infix##wait, infix##wait, (volatile T *ivar_, T cmp_value_), \
                     (const_cast<T *>(ivar_), cmp_value_))
#define TWILL_VOLATILE_TYPED_WAITS(name, T, ...) TWILL_VOLATILE_WAITS(T, _##name##_)
#define TWILL_VOLATILE_GENERIC_WAITS(name, T, ...) TWILL_VOLATILE_WAITS(T, _)
#define TWILL_VOLATILE_LOCK(result, routine) \
  TWILL_OVERLOAD(result, routine, routine, (volatile long *lock_), (const_cast<long *>(lock_)))

/* std::complex has the layout of C's complex types. Naming it would need the large <complex>. */
#define TWILL_COMPLEX_REDUCE(Real, T, visible, routine) \
  template <template <typename> class Complex_> \
  TWILL_FORCED_INLINE auto shmem##visible(shmem_team_t team_, Complex_<Real> *dest_, \
                             const Complex_<Real> *source_, size_t nelems_) \
      -> decltype(static_cast<int>((dest_->imag)())) { \
    return shmem##routine(team_, reinterpret_cast<T *>(dest_), \
                          reinterpret_cast<const T *>(source_), nelems_); \
  }
#define TWILL_COMPLEX_TO_ALL(Real, T, routine) \
  template <template <typename> class Complex_> \
  TWILL_DEPRECATED TWILL_FORCED_INLINE auto shmem##routine( \
      Complex_<Real> *dest_, const Complex_<Real> *source_, int nreduce_, int pe_start_, \
      int log_pe_stride_, int pe_size_, Complex_<Real> *work_, long *sync_) \
      -> decltype(static_cast<void>((dest_->imag)())) { \
    shmem##routine(reinterpret_cast<T *>(dest_), reinterpret_cast<const T *>(source_), nreduce_, \
                   pe_start_, log_pe_stride_, pe_size_, reinterpret_cast<T *>(work_), sync_); \
  }
#define TWILL_COMPLEX_BOTH_NAMES(Real, T, infix, generic) \
  TWILL_COMPLEX_REDUCE(Real, T, generic, infix##generic) \
  TWILL_COMPLEX_REDUCE(Real, T, infix##generic, infix##generic)
#define TWILL_COMPLEX_OVERLOADS(Real, T, infix) \
  TWILL_COMPLEX_BOTH_NAMES(Real, T, infix, _sum_reduce) \
  TWILL_COMPLEX_BOTH_NAMES(Real, T, infix, _prod_reduce) \
  TWILL_COMPLEX_BOTH_NAMES(Real, T, infix, _sum_inscan) \
  TWILL_COMPLEX_BOTH_NAMES(Real, T, infix, _sum_exscan) \
  TWILL_COMPLEX_TO_ALL(Real, T, infix##_sum_to_all) \
  TWILL_COMPLEX_TO_ALL(Real, T, infix##_prod_to_all)
/* NOLINTEND(bugprone-macro-parentheses) */

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Programs often include shmem.h inside extern "C". */
extern "C++" {

TWILL_GENERIC_RMA_TYPES(TWILL_RMA_FAMILY, TWILL_OVERLOAD_WITH_CTX)
TWILL_GENERIC_EXTENDED_AMO_TYPES(TWILL_EXTENDED_AMO_FAMILY, TWILL_OVERLOAD_WITH_CTX)
TWILL_GENERIC_AMO_TYPES(TWILL_AMO_FAMILY, TWILL_OVERLOAD_WITH_CTX)
TWILL_GENERIC_BITWISE_AMO_TYPES(TWILL_BITWISE_AMO_FAMILY, TWILL_OVERLOAD_WITH_CTX)
TWILL_GENERIC_WAIT_TYPES(TWILL_WAIT_ONE_FAMILY, TWILL_OVERLOAD)
TWILL_GENERIC_WAIT_TYPES(TWILL_WAIT_MANY_FAMILY, TWILL_OVERLOAD)
TWILL_GENERIC_RMA_TYPES(TWILL_EXCHANGE_FAMILY, TWILL_OVERLOAD)
TWILL_GENERIC_INTEGER_TYPES(TWILL_BITWISE_REDUCE_FAMILY, TWILL_OVERLOAD)
TWILL_GENERIC_RMA_TYPES(TWILL_ORDERED_REDUCE_FAMILY, TWILL_OVERLOAD)
TWILL_GENERIC_ARITHMETIC_TYPES(TWILL_ARITHMETIC_REDUCE_FAMILY, TWILL_OVERLOAD)

TWILL_OVERLOAD(int, _team_sync, _sync, (shmem_team_t team_), (team_))
TWILL_OVERLOAD(void, _ctx_signal_add, _signal_add,
               (shmem_ctx_t ctx_, uint64_t *sig_addr_, uint64_t signal_, int pe_),
               (ctx_, sig_addr_, signal_, pe_))
TWILL_OVERLOAD(void, _ctx_signal_set, _signal_set,
               (shmem_ctx_t ctx_, uint64_t *sig_addr_, uint64_t signal_, int pe_),
               (ctx_, sig_addr_, signal_, pe_))

TWILL_GENERIC_EXTENDED_AMO_TYPES(TWILL_OLD_EXTENDED_AMO_FAMILY, TWILL_OVERLOAD_OLD)
TWILL_GENERIC_AMO_TYPES(TWILL_OLD_AMO_FAMILY, TWILL_OVERLOAD_OLD)
TWILL_GENERIC_WAIT_TYPES(TWILL_OLD_WAIT_FAMILY, TWILL_OVERLOAD_OLD)

TWILL_WAIT_TYPES(TWILL_VOLATILE_TYPED_WAITS, ~)
TWILL_GENERIC_WAIT_TYPES(TWILL_VOLATILE_GENERIC_WAITS, ~)
TWILL_VOLATILE_LOCK(void, _set_lock)
TWILL_VOLATILE_LOCK(int, _test_lock)
TWILL_VOLATILE_LOCK(void, _clear_lock)

TWILL_COMPLEX_OVERLOADS(float, twill_complexf_t, _complexf)
TWILL_COMPLEX_OVERLOADS(double, twill_complexd_t, _complexd)

}
/* clang-format on */

#pragma GCC diagnostic pop

#endif
