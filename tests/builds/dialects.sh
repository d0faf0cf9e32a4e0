#!/bin/bash
# Both headers are clean in every dialect, and among a host's own macros and names.
source tests/builds/check.sh

for compiler in gcc clang; do
    for standard in c99 c11 c17 gnu17 c++11 c++14 c++17 c++20; do
        for build in -UPROF_DISABLE -DPROF_DISABLE; do
            check strictly $compiler $standard $build -fsyntax-only $here/figures.c
            check strictly $compiler $standard $build -fsyntax-only $here/implementation.c
        done
    done
    for standard in gnu99 c++17; do
        check strictly $compiler $standard -O2 -DPROF_DISABLE -S $here/figures.c -o /dev/null
        check strictly $compiler $standard -fsyntax-only $here/crowded_host.c
    done
done
finish
