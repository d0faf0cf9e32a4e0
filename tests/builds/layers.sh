#!/bin/bash
# Each file in src/ compiles alone, and includes only its own layer or those before it.
source tests/builds/check.sh

# includes_only PATTERN FILE
includes_only() {
    grep '^#include "' "$2" | grep -vE "\"(\.\./($1)/)?[a-z_]+\.h\"|\"\.\./\.\./prof\.h\"" | is_empty
}

# Alone, a file leaves unused what it offers to others.
compiles_alone() {
    echo "#include \"$1\"" | strictly clang gnu99 -Wno-declaration-after-statement -Wno-unused -fsyntax-only -
}

allowed=
for layer in base record read pages serve; do
    allowed+=${allowed:+|}$layer
    for file in src/"$layer"/*.h; do
        check includes_only "$allowed" "$file"
        check compiles_alone "$file"
    done
done
check is_empty < <(find src -mindepth 1 -maxdepth 1 | grep -vxE "src/($allowed)")
finish
