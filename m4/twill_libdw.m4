AC_DEFUN([TWILL_LIBDW], [
  dnl The library is loaded when a source line is first wanted, so only its header is needed.
  AC_CHECK_HEADERS([elfutils/libdwfl.h], [twill_lines=libdw],
    [twill_lines="no (install libdw-dev or elfutils-devel)"])
  TWILL_SUMMARY([Source lines], [$twill_lines])
])
