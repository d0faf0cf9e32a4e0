#!/bin/sh
# run.sh FOLDER: runs the programs built there, one at a time, and prints the table. A missed target
# is a row that says NO; the status is only non-zero if a program could not run.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
cd "$1"
unset PROF_CLOCK PROF_CPU_TIME PROF_ENABLED PROF_MEMORY_MB
export LC_ALL=C

beside_gprof() {
    program=$1
    shift
    "$here/gprof.sh" "./$program-pg" "$@" >gprof.txt
    "./$program" "$@" <gprof.txt
}

{
    printf 'workload\ttrue answer\tprof\tgprof\ttarget\tmet\n'

    echo '1. A routine "took -323 s"'
    for fault in none far near ahead back slower faster misstated; do
        FAULT=$fault ./bad_counter
    done
    ./clock_rate
    ./loading

    echo "2. Self time that is really the profiler's"
    beside_gprof wrapper
    for work in arithmetic libc; do
        for ns in 200 1000 10000; do
            beside_gprof self_time $work $ns
        done
    done

    echo '3. Code runs out of order with the counter read'
    ./ordering
    PROF_CLOCK=unordered ./ordering

    echo '4. The program was really waiting'
    beside_gprof wall_shares
    PROF_CPU_TIME=1 ./off_cpu
    ./split_cost 1000
    ./split_cost 60000

    echo '5. A sampler beats in step with a loop (1 in 64 of 2 million calls; slow is 10 times)'
    for period in 2 63 64 65 128; do
        ./sampling arithmetic $period
    done
    ./sampling libc 64

    echo "6. A callee's time is shared out by call count (equal calls, at costs of 1 to 9)"
    beside_gprof callers
} >rows.txt

awk -f "$here/align.awk" rows.txt
