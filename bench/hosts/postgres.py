"""PostgreSQL's throughput with the probes on, switched off, compiled out, and with no module.

Usage: postgres.py BUILD_FOLDER SECONDS

The server has one core and pgbench another. The variants take short turns within one server;
pg_turns.c says how. A round is a new server, so that none keeps a lucky memory layout, and its
first third is left out as warming up.

A slower server finds pgbench asleep more often, and pays to wake it, which magnifies any cost. The
variant with a known delay shows by how much, and awake.c keeps pgbench from sleeping.
"""

import os
import shutil
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from figures import CLIENT_CORE, COMPILED_OUT, SERVER_CORE, VARIANT_NAMES, print_throughput
from harness import run
from servers import Cluster, Postgres, pg_program, scratch_folder

ROUND_S = 12
DELAY_NS = 1000
NAMES = [*VARIANT_NAMES, f"+{DELAY_NS} ns"]
NEIGHBOURS = 4
LOOK_UP = "\\set id random(1, 1000)\nSELECT id FROM items WHERE id = :id\n"


class Workload(NamedTuple):
    title: str
    script: str
    connections: int = 4
    awake: bool = False

    @property
    def timed(self) -> int:
        """Statements a turn: whole standard transactions, which have five."""
        return 10 * self.connections


WORKLOADS = [
    Workload("statements of pgbench's standard transaction", "--builtin=tpcb-like"),
    Workload("look-ups by key", "--file=look-up.sql"),
    Workload("look-ups by key, pgbench awake", "--file=look-up.sql", awake=True),
    Workload("look-ups by key, pgbench awake, 32 connections", "--file=look-up.sql", 32, True),
]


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


def rates_in(log: str, statements_a_turn: int) -> list[float]:
    """Statements a second, by variant. Each turn is weighed against its neighbours in time, which
    met the same noise."""
    turns = [line.split() for line in log.splitlines()]
    times_ns = [int(ns) for _, ns in turns]
    relative: list[list[float]] = [[] for _ in NAMES]
    for at in range(len(turns) // 3, len(turns) - NEIGHBOURS):
        around = times_ns[at - NEIGHBOURS : at] + times_ns[at + 1 : at + 1 + NEIGHBOURS]
        relative[int(turns[at][0])].append(times_ns[at] / statistics.median(around))
    usual_rate = statements_a_turn * 1e9 / statistics.median(times_ns)
    return [usual_rate / middle_mean(own) for own in relative]


def run_round(cluster: Cluster, builds: Path, workload: Workload) -> list[float]:
    settings = {"shared_preload_libraries": f"{cluster.folder}/pg_turns"}
    schedule = {
        "TURN_SETTLING": str(workload.timed // 4),
        "TURN_TIMED": str(workload.timed),
        "TURN_DELAY_NS": str(DELAY_NS),
    }
    options = ["-n", f"-c{workload.connections}", f"-T{ROUND_S}", workload.script]
    preload = {"LD_PRELOAD": str(builds.resolve() / "awake.so")} if workload.awake else {}
    os.sched_setaffinity(0, {SERVER_CORE})
    with Postgres(cluster, builds / "out", settings, schedule) as postgres:
        os.sched_setaffinity(0, {CLIENT_CORE})
        run([pg_program("pgbench"), *options], env=postgres.client_env | preload, cwd=cluster.folder)
    return rates_in((cluster.folder / "turns.log").read_text(), workload.timed)


def main(builds: str, seconds: str) -> None:
    rounds = max(6, int(seconds) // ROUND_S)  # the fewest for an interval
    with scratch_folder() as folder:
        cluster = prepare(folder, Path(builds))
        for workload in WORKLOADS:
            results = [run_round(cluster, Path(builds), workload) for _ in range(rounds)]
            print_throughput(f"postgres, {workload.title}", results, NAMES)
            rate = statistics.median(rates[COMPILED_OUT] for rates in results)
            print(f"the delay alone would cost {1 / (1 + DELAY_NS * rate / 1e9) - 1:+.2%}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
