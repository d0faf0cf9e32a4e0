#!/bin/bash
# Each block of C in the manual compiles as a file of its own, with prof and compiled out.
source tests/builds/check.sh

awk -v folder="$scratch" '
    /^ *```/ && example { close(example); example = ""; next }
    example { print > example }
    /^ *```c *$/ {
        example = folder "/" ++count ".c"
        printf "#line %d \"%s\"\n", FNR + 1, FILENAME > example
    }' README.md docs/*.md || exit

for example in "$scratch"/*.c; do
    for build in -UPROF_DISABLE -DPROF_DISABLE; do
        check gcc -Wall -Wextra -Werror $build -I. -c "$example" -o "$scratch/object"
    done
done
finish
