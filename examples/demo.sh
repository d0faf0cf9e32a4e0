#!/bin/sh
# Starts the example server, loads it, and sends it SIGUSR1. Usage: demo.sh FOLDER_OF_PROGRAMS
set -eu

programs=$1
announcement=$programs/demo.$$
mkfifo "$announcement"
{ PROF_CPU_TIME=1 exec "$programs/kv_server" -p 0 -t 2 >"$announcement"; } 2>&1 &
server=$!
trap 'rm "$announcement"; kill "$server"; wait' EXIT
trap 'exit 1' HUP INT TERM
read -r _ port <"$announcement"

echo "Loading kv_server on port $port for 3 s"
"$programs/load" "$port" 3
printf '\n$ kill -USR1 %s\n' "$server"
kill -USR1 "$server"
