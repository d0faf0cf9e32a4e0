#!/bin/sh
# run.sh PROGRAM SEEDS CORPUS OPTION...: fuzzes from the lines of SEEDS, which printf %b decodes.
set -eu
program=$1 seeds=$2 corpus=$3
shift 3

mkdir -p "$corpus"
count=0
while IFS= read -r seed; do
    count=$((count + 1))
    printf %b "$seed" > "$corpus/seed-$count"
done < "$seeds"

log=$program.log
if ! "$program" -max_len=9000 -timeout=20 -artifact_prefix="$program-" "$@" "$corpus" 2> "$log"; then
    tail -n 60 "$log"
    exit 1
fi
echo "$(basename "$program"): $(grep DONE "$log")"
