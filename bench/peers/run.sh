#!/bin/sh
# Times one call under each profiler in turn, and prints the medians of 11 rounds.
set -eu
cd "$1"

for _ in $(seq 11); do
    echo "none $(./plain)"
    echo "prof $(./probed)"
    echo "gprof $(./counted)"
    if command -v uftrace >/dev/null; then
        echo "uftrace $(uftrace record --no-libcall --no-event -d trace ./counted)"
    fi
done > rounds

echo "profiler  ns a call"
for profiler in none prof gprof uftrace; do
    grep "^$profiler " rounds | sort -k2 -n | awk 'NR == 6 { printf "%-9s %9s\n", $1, $2 }'
done
if [ -d trace ]; then
    echo "uftrace wrote $(du -sk trace | cut -f1) KB for 500,000 calls"
fi
