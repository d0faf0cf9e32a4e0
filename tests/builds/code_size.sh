#!/bin/bash
# The bytes of code that a probe adds to a function at -O2, cold parts included.
source tests/builds/check.sh

# code_bytes BODY COMMAND...
code_bytes() {
    cat >"$scratch/sized.c" <<END
#include "prof.h"
int work(void);
int sized(void) { work(); { $1 } return work() + 1; }
END
    "${@:2}" -O2 -I. -c "$scratch/sized.c" -o "$scratch/sized.o" &&
        size -A "$scratch/sized.o" | awk '/^\.text/ { sum += $2 } END { print sum }'
}

# adds_at_most BYTES PROBE COMMAND...
adds_at_most() {
    local with without
    with=$(code_bytes "$2; work();" "${@:3}") && without=$(code_bytes "work();" "${@:3}") &&
        figures+=" ${2%(*} $((with - without))" &&
        ((with > without && with - without <= $1))
}

for compiler in gcc clang; do
    for model in -fPIE -fPIC; do
        figures=
        check adds_at_most 48 "PROF_start(name)" $compiler $model
        check adds_at_most 48 "PROF_stop(name)" $compiler $model
        check adds_at_most 96 "PROF_scope(name)" $compiler $model
        printf 'bytes added by %-5s %s:%s\n' $compiler $model "$figures"
    done
done
finish
