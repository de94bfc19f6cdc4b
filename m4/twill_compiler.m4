AC_DEFUN([TWILL_COMPILER], [
  AC_MSG_CHECKING([whether $CXX compiles C++20])
  twill_saved_CXXFLAGS=$CXXFLAGS
  CXXFLAGS="-std=c++20 $CXXFLAGS"
  AC_COMPILE_IFELSE(
    [AC_LANG_PROGRAM([[#include <bit>
                       #include <span>]], [[return std::bit_cast<int>(0.0F);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([Twill needs a C++20 compiler: gcc 11, clang 14 or later. Name one with CXX=.])])
  CXXFLAGS=$twill_saved_CXXFLAGS
  AC_SEARCH_LIBS([dlopen], [dl])

  AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat warnings in the source as errors])])
  WARNING_FLAGS="-Wall -Wextra -Wconversion"
  AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
  AS_IF([$CXX -Wthread-safety -Werror -x c++ -fsyntax-only /dev/null 2>/dev/null],
    [WARNING_FLAGS="$WARNING_FLAGS -Wthread-safety"])
  AC_SUBST([WARNING_FLAGS])

  AC_ARG_ENABLE([debug],
    [AS_HELP_STRING([--enable-debug], [assert the library's own invariants, which is slower])])
  AS_IF([test "x$enable_debug" = xyes], [ASSERTION_FLAGS=], [ASSERTION_FLAGS=-DNDEBUG])
  AC_SUBST([ASSERTION_FLAGS])

  # Backtraces need only the line tables. Describing every variable too takes a quarter of the build.
  # scripts/unity.mk says which code is cold. At -O1 gcc takes a tested std::optional for unset.
  COLD_CXXFLAGS=
  AS_IF([test -z "$ac_test_CXXFLAGS" && test "x$enable_debug" != xyes],
    [CXXFLAGS="-g1 -O2" COLD_CXXFLAGS="-O1 -Wno-maybe-uninitialized"
     twill_slow_passes="-fno-inline-functions-called-once -fno-tree-pta -fno-tree-dominator-opts"
     AS_IF([$CXX $twill_slow_passes -Werror -x c++ -fsyntax-only /dev/null 2>/dev/null],
       [COLD_CXXFLAGS="$COLD_CXXFLAGS $twill_slow_passes"])])
  AC_SUBST([COLD_CXXFLAGS])
  TWILL_PRECOMPILED_HEADERS
  AC_CONFIG_FILES([GNUmakefile:scripts/GNUmakefile.in])

  # What a C or Fortran compiler must add to link libtwill.a.
  CXX_RUNTIME_LIBS=
  for twill_word in $postdeps_CXX; do
    AS_CASE([$twill_word], [-l*c++*], [CXX_RUNTIME_LIBS="$CXX_RUNTIME_LIBS $twill_word"])
  done
  AC_SUBST([CXX_RUNTIME_LIBS])
  TWILL_SUMMARY([Compilers], [$CC, $CXX])
  TWILL_FORTRAN
])

# Only gcc takes conftest.h.gch in place of a header that has changed since. ccache would stop caching.
AC_DEFUN([TWILL_PRECOMPILED_HEADERS], [
  AC_MSG_CHECKING([whether to precompile headers])
  PRECOMPILES_HEADERS=no
  AS_CASE([$CXX], [*ccache*], [], [
    echo 'int precompiled;' >conftest.h
    AS_IF([{ $CXX $CXXFLAGS -x c++-header conftest.h -o conftest.h.gch &&
             echo '@%:@error' >conftest.h &&
             $CXX $CXXFLAGS -include conftest.h -x c++ -fsyntax-only /dev/null
           } >&AS_MESSAGE_LOG_FD 2>&1], [PRECOMPILES_HEADERS=yes])
    rm -f conftest.h conftest.h.gch])
  AC_SUBST([PRECOMPILES_HEADERS])
  AC_MSG_RESULT([$PRECOMPILES_HEADERS])
])
