# shellcheck shell=bash
# What the scripts here share. Each runs from the top of the checkout, and ends with `finish`.
set -u
export LC_ALL=C

here=tests/builds
title=$(basename "$0" .sh)${1:+ $1}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
passed=0
failed=0

# Counts a command as a check, and shows its output only if it fails.
check() {
    if "$@" >"$scratch/output" 2>&1; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED: $*"
        head -n 40 "$scratch/output"
    fi
}

finish() {
    echo "$title: $passed passed, $failed failed"
    ((passed > 0 && failed == 0))
}

# Succeeds if its input is empty, and shows it otherwise.
is_empty() {
    ! grep .
}

# strictly COMPILER STANDARD ARGUMENT...
# Compiles with the warnings of nginx, PostgreSQL, memcached, HAProxy and Squid, all as errors.
strictly() {
    local compiler=$1 standard=$2 language
    shift 2
    case $standard in
    *++*) language=(-x c++ -Wmissing-declarations) ;;
    *) language=(-x c -Wmissing-prototypes -Wstrict-prototypes -Wdeclaration-after-statement) ;;
    esac
    "$compiler" -std="$standard" "${language[@]}" -Wall -Wextra -Wpedantic -Wpointer-arith -Wvla \
        -Wredundant-decls -Wundef -Wshadow -Wwrite-strings -Werror -I. -I"$here" "$@"
}
