"""PostgreSQL's throughput with the probes on, switched off, compiled out, and with no module.

Usage: postgres.py BUILD_FOLDER SECONDS

The server has one core and pgbench another. The variants take turns of 50 statements within one
server; pg_turns.c says how. A round is a new server, so that none keeps a lucky memory layout, and
its first third is left out as warming up.
"""

import os
import shutil
import statistics
import sys
from pathlib import Path

from figures import CLIENT_CORE, SERVER_CORE, VARIANT_NAMES, print_throughput
from harness import run
from servers import Cluster, Postgres, pg_program, scratch_folder

ROUND_S = 9
STATEMENTS_A_TURN = 40  # that are timed
NEIGHBOURS = 4
LOOK_UP = "\\set id random(1, 1000)\nSELECT id FROM items WHERE id = :id\n"


def prepare(folder: Path, builds: Path) -> Cluster:
    cluster = Cluster(folder)
    for name, build in ("on", "on"), ("off", "on"), ("out", "out"):
        shutil.copy(builds / build / "pg_prof.so", folder / f"{name}.so")
    shutil.copy(builds / "pg_turns.so", folder)
    (folder / "look-up.sql").write_text(LOOK_UP)
    with Postgres(cluster, builds / "out") as postgres:
        run([pg_program("pgbench"), "--initialize", "--scale=4"], env=postgres.client_env)
        postgres.sql(
            "CREATE TABLE items (id int PRIMARY KEY)",
            "INSERT INTO items SELECT generate_series(1, 1000)",
            "VACUUM ANALYZE",
        )
    return cluster


def middle_mean(values: list[float]) -> float:
    tenth = len(values) // 10
    return statistics.fmean(sorted(values)[tenth : len(values) - tenth])


def rates_in(log: str) -> list[float]:
    """Statements a second, by variant. Each turn is weighed against its neighbours in time, which
    met the same noise."""
    turns = [line.split() for line in log.splitlines()]
    times_ns = [int(ns) for _, ns in turns]
    relative: list[list[float]] = [[] for _ in VARIANT_NAMES]
    for at in range(len(turns) // 3, len(turns) - NEIGHBOURS):
        around = times_ns[at - NEIGHBOURS : at] + times_ns[at + 1 : at + 1 + NEIGHBOURS]
        relative[int(turns[at][0])].append(times_ns[at] / statistics.median(around))
    usual_rate = STATEMENTS_A_TURN * 1e9 / statistics.median(times_ns)
    return [usual_rate / middle_mean(own) for own in relative]


def run_round(cluster: Cluster, builds: Path, workload: str) -> list[float]:
    settings = {"shared_preload_libraries": f"{cluster.folder}/pg_turns"}
    os.sched_setaffinity(0, {SERVER_CORE})
    with Postgres(cluster, builds / "out", settings) as postgres:
        os.sched_setaffinity(0, {CLIENT_CORE})
        run([pg_program("pgbench"), "-n", "-c4", f"-T{ROUND_S}", workload], env=postgres.client_env)
    return rates_in((cluster.folder / "turns.log").read_text())


def main(builds: str, seconds: str) -> None:
    rounds = max(6, int(seconds) // ROUND_S)  # the fewest for an interval
    with scratch_folder() as folder:
        cluster = prepare(folder, Path(builds))
        for title, workload in (
            ("postgres, look-ups by key", f"--file={folder}/look-up.sql"),
            ("postgres, statements of pgbench's standard transaction", "--builtin=tpcb-like"),
        ):
            results = [run_round(cluster, Path(builds), workload) for _ in range(rounds)]
            print_throughput(title, results)


if __name__ == "__main__":
    main(*sys.argv[1:])
