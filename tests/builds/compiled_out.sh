#!/bin/bash
# With -DPROF_DISABLE nothing of prof is left, but for keeping the dump signal harmless.
source tests/builds/check.sh

sed -E '/(PROF|prof)_[a-z_]+\(/d' $here/request.c >"$scratch/unprobed.c"

# instructions OUTPUT COMMAND...
instructions() {
    "${@:2}" -O2 -c -o "$scratch/object" && objdump -drs -j .text "$scratch/object" >"$1" &&
        size "$scratch/object" >>"$1"
}

# same_as_unprobed COMPILER STANDARD. The probes do show when they are compiled in.
same_as_unprobed() {
    instructions "$scratch/unprobed" strictly "$@" -Wno-unused -Wno-unused-parameter "$scratch/unprobed.c" &&
        instructions "$scratch/disabled" strictly "$@" -DPROF_DISABLE $here/request.c &&
        instructions "$scratch/enabled" strictly "$@" $here/request.c &&
        diff "$scratch/unprobed" "$scratch/disabled" &&
        ! cmp "$scratch/unprobed" "$scratch/enabled"
}

# runs_with_no_implementation COMMAND...
runs_with_no_implementation() {
    "$@" -DPROF_DISABLE -I. $here/disabled.c $here/host_handler.c -o "$scratch/disabled" &&
        "${emulator[@]}" "$scratch/disabled"
}

emulator=()
for compiler in gcc clang; do
    for standard in c99 c++17; do
        check same_as_unprobed $compiler $standard
    done
    for standard in c99 gnu17 c++11; do
        check runs_with_no_implementation strictly $compiler $standard -O0
        check runs_with_no_implementation strictly $compiler $standard -O2 -flto
    done
done
check runs_with_no_implementation strictly musl-gcc c99 -O2
check runs_with_no_implementation tcc -Wall -Werror $here/implementation.c
emulator=(qemu-aarch64)
check runs_with_no_implementation strictly aarch64-linux-gnu-gcc c99 -O2 -static
finish
