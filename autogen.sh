#!/bin/sh
# Generates ./configure, which a release tarball already has. autoreconf would run aclocal twice.
set -eu
cd "$(dirname "$0")"
export WARNINGS=all,no-portability,no-obsolete
libtoolize --copy --quiet
aclocal -I m4
autoheader
autoconf &
automake --add-missing --copy
wait $!
