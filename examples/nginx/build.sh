#!/bin/bash
# build.sh FOLDER [CFLAG...] builds FOLDER/objs/ngx_http_prof_module.so for Debian's nginx.
# It needs the package nginx-dev.
set -eu

module=$(realpath "$(dirname "$0")")
folder=${1:?usage: build.sh FOLDER [CFLAG...]}
shift

mkdir -p "$folder"
cp -R /usr/share/nginx/src/. "$folder"
cd "$folder"

# Either would replace nginx's own warning flags.
unset CFLAGS MAKEFLAGS

# nginx refuses a module that was configured with fewer flags than it was.
# shellcheck source=/dev/null
. ./conf_flags
./configure "${NGX_CONF_FLAGS[@]}" --with-cc-opt="-O2 $*" --add-dynamic-module="$module" \
    >configure.log || { tail configure.log >&2; exit 1; }
make -s -f objs/Makefile modules
