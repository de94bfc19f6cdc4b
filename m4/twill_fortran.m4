# The Fortran routines are written in C++ and always in the library, which so has one ABI. A Fortran
# compiler is needed only to be named in oshfort.
AC_DEFUN([TWILL_FORTRAN], [
  AC_ARG_ENABLE([fortran],
    [AS_HELP_STRING([--enable-fortran],
      [install oshfort and shmem.fh (default: if there is a Fortran compiler)])])
  AC_ARG_ENABLE([long-fortran-header],
    [AS_HELP_STRING([--enable-long-fortran-header],
      [have shmem.fh declare all functions, which programs then must not])])
  AC_ARG_VAR([FC], [the Fortran compiler that oshfort runs])

  twill_fortran=no
  AS_IF([test "x$enable_fortran" != xno], [
    AC_CHECK_TOOLS([FC], [gfortran ifx ifort nvfortran flang])
    AC_MSG_CHECKING([for a Fortran compiler that works])
    printf '      end\n' >conftest.f
    AS_IF([test -n "$FC" && $FC -c conftest.f >&AS_MESSAGE_LOG_FD 2>&1], [twill_fortran=$FC
      # shpalloc and shmem_ptr give Cray pointers, which only gfortran has to be asked for.
      AS_IF([$FC --version 2>&1 | grep '^GNU Fortran' >/dev/null],
        [twill_fortran="$FC -fcray-pointer"])])
    rm -f conftest.f conftest.$ac_objext
    AC_MSG_RESULT([$twill_fortran])])
  AS_IF([test "x$enable_fortran" = xyes && test "x$twill_fortran" = xno],
    [AC_MSG_ERROR([Fortran was asked for, but no compiler for it works.
Install gfortran, or name one with FC=.])])

  AC_SUBST([FORTRAN_COMMAND], [$twill_fortran])
  AM_CONDITIONAL([WITH_FORTRAN], [test "x$twill_fortran" != xno])
  AM_CONDITIONAL([LONG_FORTRAN_HEADER], [test "x$enable_long_fortran_header" = xyes])
  TWILL_SUMMARY([Fortran], [$twill_fortran])
])
