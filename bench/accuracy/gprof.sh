#!/bin/sh
# gprof.sh PROGRAM [ARGUMENT...]: runs a program built with -pg, and prints a line for each function:
# its name, its calls, and its own and its children's time in ns.
set -eu

"$@" </dev/null >/dev/null
gprof --brief --graph "$1" gmon.out |
    awk '/^\[/ && NF == 7 { print $6, $5, $3 * 1e9, $4 * 1e9 }'
