#!/bin/bash
# linked.sh NAME: builds figures.c with the library in one way, and runs it. Between them the builds
# take each compiler, C library, processor, language, level and way of linking at least once.
source tests/builds/check.sh

program=$scratch/figures
library=$scratch/libprof.so
emulator=()

# The link lines name no library, so they prove that -lm and -ldl are not needed.
link() {
    "$compiler" "${options[@]}" -Werror -pthread "$@"
}

compile() {
    strictly "$compiler" "$standard" "${options[@]}" "$@" -c $here/figures.c -o "$program.o" &&
        strictly "$compiler" "$standard" "${options[@]}" "$@" -c $here/implementation.c -o "$library.o"
}

as_static() {
    compile -fno-PIE && link -static "$program.o" "$library.o" -o "$program"
}

as_pie() {
    compile -fPIE && link -pie "$program.o" "$library.o" -o "$program"
}

as_shared() {
    compile -fPIC -fvisibility=hidden &&
        link -shared -Wl,-z,defs "$library.o" -o "$library" &&
        link "$program.o" "$library" -o "$program"
}

as_plugin() {
    compile -fPIC &&
        link -shared -Wl,-z,defs "$program.o" "$library.o" -o "$library" &&
        link $here/loader.c -ldl -o "$program"
}

# build COMPILER STANDARD LINKING OPTION...
build() {
    compiler=$1 standard=$2 options=("${@:4}")
    check "as_$3"
    for clock in auto counter monotonic; do
        check env PROF_CLOCK=$clock timeout 60 "${emulator[@]}" "$program" "$library"
    done
}

case $1 in
gcc-O0) build gcc c99 pie -O0 ;;
gcc-Os) build gcc c11 shared -Os ;;
gcc-lto) build gcc c17 static -O3 -flto=1 ;;
g++-O2) build g++ c++17 shared -O2 -D_FORTIFY_SOURCE=2 ;;
g++-lto) build g++ c++20 pie -O3 -flto=1 ;;
clang-O1) build clang c99 static -O1 ;;
clang-O2) build clang gnu11 plugin -O2 -D_FORTIFY_SOURCE=2 ;;
clang-lto) build clang c17 pie -O3 -flto ;;
clang++-O0) build clang++ c++11 pie -O0 ;;
clang++-O2) build clang++ c++14 shared -O2 ;;
musl-static) build musl-gcc c99 static -O2 ;;
musl-plugin) build musl-gcc gnu17 plugin -O1 ;;
arm64-*)
    emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
    ;;&
arm64-gcc) build aarch64-linux-gnu-gcc c11 static -O2 ;;
arm64-clang) build clang c17 shared -O2 --target=aarch64-linux-gnu ;;
esac
finish
