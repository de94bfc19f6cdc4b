# TWILL_CUDA finds the CUDA toolkit. Only its headers are used: the driver is loaded at run time.
AC_DEFUN([TWILL_CUDA], [
  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
      [support heaps in GPU memory, with the CUDA toolkit in DIR @<:@default: if found@:>@])],
    [], [with_cuda=check])
  AC_ARG_VAR([NVCC], [the CUDA compiler, for oshbench's kernels and the tests])
  AC_ARG_VAR([NVCCFLAGS], [its flags @<:@default: -arch=sm_75@:>@])
  : "${NVCCFLAGS=-arch=sm_75}"

  twill_cuda_root=
  AS_CASE([$with_cuda],
    [no], [],
    [yes|check], [
      twill_nvcc=$(command -v "${NVCC:-nvcc}")
      for twill_folder in "$CUDA_HOME" "$CUDA_PATH" "${twill_nvcc%/bin/*}" /usr/local/cuda /usr; do
        if test -n "$twill_folder" && test -f "$twill_folder/include/cuda.h"; then
          twill_cuda_root=$twill_folder
          break
        fi
      done],
    [AS_IF([test -f "$with_cuda/include/cuda.h"], [twill_cuda_root=$with_cuda])])

  twill_cuda="no: cuda.h was not found"
  twill_cuda_version=
  AS_IF([test "x$with_cuda" = xno], [twill_cuda=no])
  AS_IF([test -n "$twill_cuda_root"], [
    # Searched last, so that a folder shared with other packages shadows none of their headers.
    CUDA_CPPFLAGS="-idirafter $twill_cuda_root/include"
    AS_IF([test -f /usr/include/cuda.h && test "x$twill_cuda_root" != x/usr],
      [CUDA_CPPFLAGS="-isystem $twill_cuda_root/include"])
    twill_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    AC_MSG_CHECKING([the version of the CUDA toolkit in $twill_cuda_root])
    AC_COMPUTE_INT([twill_number], [CUDA_VERSION], [#include <cuda.h>], [twill_number=0])
    AC_MSG_RESULT([$twill_number])
    CPPFLAGS=$twill_saved_CPPFLAGS
    AS_IF([test "$twill_number" -ge 12000],
      [twill_cuda_version=$((twill_number / 1000)).$((twill_number % 1000 / 10))
       twill_cuda="$twill_cuda_version, in $twill_cuda_root"],
      [twill_cuda="no: the toolkit in $twill_cuda_root is broken or older than 12.0"])])

  AS_IF([test -n "$twill_cuda_version"],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$twill_cuda_root/bin$PATH_SEPARATOR$PATH])],
    [CUDA_CPPFLAGS=
     AS_CASE([$with_cuda], [no|check], [],
       [AC_MSG_ERROR([CUDA was asked for, but ${twill_cuda@%:@no: }.
Install the headers of CUDA 12 or later, name their folder with --with-cuda=DIR, or use --without-cuda.])])])

  # nvcc refuses host compilers that are newer than it, which must not stop the rest of the build.
  twill_nvcc_works=no
  AS_IF([test -n "$twill_cuda_version" && test -n "$NVCC"], [
    AC_MSG_CHECKING([whether $NVCC compiles kernels])
    echo '__global__ void nothing() {}' >conftest.cu
    AS_IF([$NVCC $NVCCFLAGS -ptx conftest.cu -o conftest.ptx >&AS_MESSAGE_LOG_FD 2>&1],
      [twill_nvcc_works=yes], [twill_cuda="$twill_cuda; nvcc fails, so oshbench has no kernels"])
    rm -f conftest.cu conftest.ptx
    AC_MSG_RESULT([$twill_nvcc_works])])
  AM_CONDITIONAL([WITH_NVCC], [test $twill_nvcc_works = yes])
  AC_SUBST([CUDA_CPPFLAGS])
  AM_CONDITIONAL([WITH_CUDA], [test -n "$twill_cuda_version"])
  TWILL_SUMMARY([CUDA], [$twill_cuda])
])
