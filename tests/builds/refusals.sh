#!/bin/bash
# A build that cannot work gets one error that says what to do, and compiled out it works anywhere.
source tests/builds/check.sh

# refuses MESSAGE COMMAND...
refuses() {
    local message=$1
    shift
    ! "$@" -I. -c -o "$scratch/object" 2>"$scratch/errors" &&
        cat "$scratch/errors" &&
        [[ $(grep -c 'error:' "$scratch/errors") == 1 ]] &&
        grep -q "error:.*$message" "$scratch/errors"
}

printf '#include <stdio.h>\n#include "prof_impl.h"\n' >"$scratch/late.c"
for compiler in gcc clang; do
    check refuses "hidden POSIX" $compiler -std=c99 "$scratch/late.c"
    check refuses "hidden POSIX" $compiler -std=c11 -D_POSIX_C_SOURCE=200809L "$scratch/late.c"
done
for compiler in gcc clang musl-gcc; do
    check strictly $compiler c99 -D_DEFAULT_SOURCE -fsyntax-only "$scratch/late.c"
    check strictly $compiler c99 -D_POSIX_C_SOURCE=200809L -fsyntax-only $here/implementation.c
    check strictly $compiler gnu99 -D_XOPEN_SOURCE=700 -fsyntax-only $here/implementation.c
done

check refuses "needs gcc or clang" tcc $here/implementation.c

# These systems' headers are not here, so each gets what ISO C promises of <signal.h> and no more.
mkdir "$scratch/iso"
cat >"$scratch/iso/signal.h" <<'END'
#define SIG_DFL ((void (*)(int))0)
#define SIG_IGN ((void (*)(int))1)
#define SIG_ERR ((void (*)(int))-1)
void (*signal(int, void (*)(int)))(int);
END
for target in i686-linux-gnu x86_64-freebsd arm64-apple-macos11 x86_64-windows-msvc wasm32; do
    system=(--target="$target" -ffreestanding -nostdlibinc -isystem "$scratch/iso")
    check refuses "build with -DPROF_DISABLE" clang "${system[@]}" $here/implementation.c
    for file in request implementation; do
        check strictly clang c99 "${system[@]}" -DPROF_DISABLE -c $here/$file.c -o "$scratch/object"
    done
done
finish
