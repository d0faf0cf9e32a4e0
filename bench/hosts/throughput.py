"""A real server's throughput with the probes on, switched off, compiled out, and with no module.

Usage: throughput.py nginx|postgres BUILD_FOLDER SECONDS

The server has one core and the client another, and requests are as cheap as they come, so that the
probes weigh the most. A round starts a new server and client for each variant, so that none keeps a
lucky memory layout. The clients then take short turns, so that all meet the same noise. Each variant
is compared with "compiled out" of the same round.
"""

import math
import os
import random
import re
import signal
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from harness import Server
from servers import Cluster, Nginx, Postgres, calls_by_name, pg_program, scratch_folder

TURNS, TURN_S = 50, 0.01
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]


class Variant(NamedTuple):
    name: str
    build: str
    enabled: bool = True
    loaded: bool = True

    def env(self) -> dict[str, str]:
        return {"PROF_ENABLED": str(int(self.enabled))}


ON = Variant("on", "on")
OUT = Variant("compiled out", "out")
VARIANTS = [
    ON,
    Variant("switched off", "on", enabled=False),
    OUT,
    Variant("no module", "out", loaded=False),
]


class Sample(NamedTuple):
    requests: int
    rate: float
    profile: Any  # None unless the probes are on


class NginxHost:
    """One worker answers "return 200" on kept-alive connections, with no access log."""

    requests_pattern = r"(\d+) requests in"

    def __init__(self, folder: Path, builds: Path, variant: Variant) -> None:
        self.folder, self.build, self.variant = folder, builds / variant.build, variant

    def start_server(self) -> Nginx:
        edits = {"worker_processes 2": "worker_processes 1", "access.log": "off"}
        if not self.variant.loaded:
            edits |= {"load_module": "#", "prof_pages;": ""}
        self.server = Nginx(self.folder, self.build, edits, self.variant.env())
        return self.server

    def start_client(self) -> Server:
        url = f"http://127.0.0.1:{self.server.port}/hello"
        return Server(["wrk", "-t1", "-c32", "-d1m", url], stop_signal=signal.SIGINT)


class PostgresHost:
    """Four connections each plan and run a look-up by primary key in a small table."""

    requests_pattern = r"actually processed: (\d+)"

    def __init__(self, folder: Path, builds: Path, variant: Variant) -> None:
        self.cluster, self.build, self.variant = Cluster(folder), builds / variant.build, variant
        self.script = folder / "look-up.sql"
        self.script.write_text("\\set id random(1, 1000)\nSELECT id FROM items WHERE id = :id\n")
        with Postgres(self.cluster, self.build) as postgres:
            postgres.sql(
                "CREATE EXTENSION pg_prof",
                "CREATE TABLE items (id int PRIMARY KEY)",
                "INSERT INTO items SELECT generate_series(1, 1000)",
                "VACUUM ANALYZE",
            )

    def start_server(self) -> Postgres:
        settings = {} if self.variant.loaded else {"shared_preload_libraries": ""}
        self.server = Postgres(self.cluster, self.build, settings, self.variant.env())
        return self.server

    def start_client(self) -> Server:
        command = [str(pg_program("pgbench")), "-n", "-c4", "-T60", f"-f{self.script}"]
        return Server(command, self.server.client_env, signal.SIGALRM)


Host = NginxHost | PostgresHost


def take_turns(clients: dict[Variant, Server]) -> dict[Variant, float]:
    """Lets one stopped client run at a time. Gives the seconds that each had."""
    seconds = dict.fromkeys(clients, 0.0)
    for _ in range(TURNS):
        for variant in random.sample(VARIANTS, len(VARIANTS)):
            start = time.monotonic()
            clients[variant].process.send_signal(signal.SIGCONT)
            time.sleep(TURN_S)
            clients[variant].process.send_signal(signal.SIGSTOP)
            seconds[variant] += time.monotonic() - start
    return seconds


def run_round(hosts: dict[Variant, Host]) -> dict[Variant, Sample]:
    order = random.sample(VARIANTS, len(VARIANTS))
    samples = {}
    with ExitStack() as all_clients:
        clients = {}
        with ExitStack() as all_servers:
            os.sched_setaffinity(0, {SERVER_CORE})
            for variant in order:
                all_servers.enter_context(hosts[variant].start_server())
            os.sched_setaffinity(0, {CLIENT_CORE})
            for variant in order:
                clients[variant] = client = all_clients.enter_context(hosts[variant].start_client())
                client.process.send_signal(signal.SIGSTOP)
                all_clients.callback(client.process.send_signal, signal.SIGCONT)
            seconds = take_turns(clients)
            profile = hosts[ON].server.profile()

        # With its server gone, a client can do nothing more but tell its count.
        for variant, client in clients.items():
            client.process.send_signal(signal.SIGCONT)
            client.ask_to_stop()
            found = re.search(hosts[variant].requests_pattern, client.output())
            assert found, client.output()
            rate = int(found[1]) / seconds[variant]
            samples[variant] = Sample(int(found[1]), rate, profile if variant == ON else None)
    return samples


def median_with_interval(values: list[float]) -> tuple[float, float, float]:
    """The median, and its 95% interval by order statistics, which outliers cannot stretch."""
    ordered = sorted(values)
    outside = max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    return statistics.median(ordered), ordered[outside], ordered[-1 - outside]


def print_throughput(samples: dict[Variant, list[Sample]]) -> None:
    print(f"{'':14}{'requests/s':>10}  {'quartiles':^17}  against compiled out (95%)")
    for variant, own in samples.items():
        low, middle, high = statistics.quantiles(sample.rate for sample in own)
        ratios = [mine.rate / base.rate - 1 for mine, base in zip(own, samples[OUT])]
        change = "{:+.2%} ({:+.2%} to {:+.2%})".format(*median_with_interval(ratios))
        row = f"{variant.name:14}{middle:10.0f}  {low:6.0f} to {high:<7.0f}"
        print(row if variant == OUT else f"{row}  {change}")


def print_own_estimate(samples: list[Sample]) -> None:
    """It leaves out notes, name look-ups and cache misses, but noise hardly touches it."""
    request_ns = 1e9 / statistics.median(sample.rate for sample in samples)
    calls = statistics.median(sum(calls_by_name(s.profile).values()) / s.requests for s in samples)
    each_ns = statistics.median(s.profile["clock"]["section_cost_ns"] for s in samples)
    print(
        f"by the profile's own measure: {calls:.1f} timed calls of {each_ns:.0f} ns in a request "
        f"of {request_ns:.0f} ns, or {calls * each_ns / request_ns:.2%}"
    )


def main(host: str, builds: str, seconds: str) -> None:
    samples: dict[Variant, list[Sample]] = {variant: [] for variant in VARIANTS}
    kind: type[Host] = NginxHost if host == "nginx" else PostgresHost
    random.seed(1)
    with ExitStack() as folders:
        hosts = {v: kind(folders.enter_context(scratch_folder()), Path(builds), v) for v in VARIANTS}
        deadline = time.monotonic() + float(seconds)
        while time.monotonic() < deadline or len(samples[ON]) < 6:  # the fewest for an interval
            for variant, sample in run_round(hosts).items():
                samples[variant].append(sample)
    print(f"{host}: medians of {len(samples[ON])} rounds")
    print_throughput(samples)
    print_own_estimate(samples[ON])


if __name__ == "__main__":
    main(*sys.argv[1:])
