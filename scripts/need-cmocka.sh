#!/bin/sh
# Installs cmocka with the system's package manager if the compiler cannot find it.
set -eu

found() {
    printf '#include <%s.h>\n' stdarg stddef stdint setjmp cmocka | ${CC:-cc} -E - >/dev/null 2>&1
}

as_root() {
    echo "cmocka is missing, so installing it: $*"
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if found; then
    exit 0
elif command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root apt-get install -y -qq libcmocka-dev
elif command -v dnf >/dev/null; then
    as_root dnf install -y libcmocka-devel
elif command -v apk >/dev/null; then
    as_root apk add cmocka-dev
elif command -v pacman >/dev/null; then
    as_root pacman -S --noconfirm cmocka
elif command -v zypper >/dev/null; then
    as_root zypper -n install libcmocka-devel
fi
found || { echo "The tests need cmocka: install it and its headers, then try again." >&2; exit 1; }
