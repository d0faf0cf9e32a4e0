#!/bin/bash
# Every name that the headers give a host starts with PROF_ or prof_, and the versions agree.
source tests/builds/check.sh

# Reads names, one a line, and fails on an empty list too.
are_prefixed() {
    local names
    names=$(cat) && [[ $names ]] && grep -vE '^(PROF|prof)_' <<<"$names" | is_empty
}

# Macros, types, tags, constants, functions and variables, in every branch of every #if.
declared_names_are_prefixed() {
    ctags -x --_xformat=%N --language-force=C --kinds-C=defgpstuvx --extras=-'{anonymous}' "$@" |
        grep -vx _DEFAULT_SOURCE | are_prefixed
}

# exports_are_prefixed COMPILER STANDARD. C++ compilers add helpers of their own for exceptions.
exports_are_prefixed() {
    strictly "$@" -fPIC -c $here/implementation.c -o "$scratch/object" &&
        nm --defined-only --extern-only --just-symbols "$scratch/object" |
        grep -vE '^(DW.ref.__gxx|__clang)_' | are_prefixed
}

api_names() {
    sed -n '/^extern "C"/,/That is the whole API/p' prof.h |
        sed -nE 's/^(#define |PROF_API [^(]*[ *]|PROF_INLINE void )((PROF|prof)_[a-z_]+)\(.*/\2/p'
}

version_macros_agree() {
    local parts whole
    { read -r parts && read -r whole; } < <(
        printf '%s\n' "PROF_VERSION_MAJOR PROF_VERSION_MINOR PROF_VERSION_PATCH" PROF_VERSION |
            gcc -E -P -imacros prof.h - | tail -n 2
    )
    [[ \"${parts// /.}\" == "$whole" ]]
}

check declared_names_are_prefixed prof.h prof_impl.h
check exports_are_prefixed gcc c11
check exports_are_prefixed clang c++17
check version_macros_agree

# So that a new call cannot escape the other checks.
check test "$(api_names)"
for name in $(api_names); do
    check grep -qw "$name" $here/figures.c
    check grep -qw "$name" $here/request.c $here/disabled.c
done
finish
