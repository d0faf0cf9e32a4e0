"""A real server's throughput with the probes on, switched off, compiled out, and with no module.

Usage: throughput.py nginx|postgres BUILD_FOLDER SECONDS

The server has one core and the client another, and requests are as cheap as they come, so that the
probes weigh the most. A round runs each variant briefly, in shuffled order, and in a new server, so
that none keeps a lucky memory layout. Each is compared with "compiled out" of the same round.
"""

import math
import os
import random
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

from servers import Cluster, Nginx, Postgres, calls_by_name, scratch_folder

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
    idle_s: float  # of the server's core, the client's start included
    profile: Any  # None unless the probes are on


def server_idle_s() -> float:
    found = re.search(rf"^cpu{SERVER_CORE} \d+ \d+ \d+ (\d+)", Path("/proc/stat").read_text(), re.M)
    assert found
    return int(found[1]) / os.sysconf("SC_CLK_TCK")


def take_sample(
    variant: Variant, server: Nginx | Postgres, load: Callable[[], tuple[int, float]]
) -> Sample:
    with server:
        os.sched_setaffinity(0, {CLIENT_CORE})
        idle_before = server_idle_s()
        requests, rate = load()
        idle_s = server_idle_s() - idle_before
        os.sched_setaffinity(0, {SERVER_CORE})
        return Sample(requests, rate, idle_s, server.profile() if variant == ON else None)


def nginx_sampler(folder: Path, builds: Path) -> Callable[[Variant], Sample]:
    """One worker answers "return 200" on kept-alive connections, with no access log."""
    lean = {"worker_processes 2": "worker_processes 1", "access_log access.log": "access_log off"}
    cut_short = ["timeout", "--preserve-status", "--signal=INT", "0.15"]  # wrk counts in seconds

    def sample(variant: Variant) -> Sample:
        edits = lean if variant.loaded else {**lean, "load_module": "#", "prof_pages;": ""}
        nginx = Nginx(folder, builds / variant.build, edits, variant.env())
        return take_sample(variant, nginx, lambda: nginx.wrk("/hello", cut_short))

    return sample


def postgres_sampler(folder: Path, builds: Path) -> Callable[[Variant], Sample]:
    """Four connections each plan and run a look-up by primary key in a small table."""
    clients, each = 4, 1500
    script = "\\set id random(1, 1000)\nSELECT id FROM items WHERE id = :id"
    cluster = Cluster(folder)
    with Postgres(cluster, builds / ON.build) as postgres:
        postgres.sql(
            "CREATE EXTENSION pg_prof",
            "CREATE TABLE items (id int PRIMARY KEY)",
            "INSERT INTO items SELECT generate_series(1, 1000)",
            "VACUUM ANALYZE",
        )

    def load(postgres: Postgres) -> tuple[int, float]:
        output = postgres.pgbench(f"-c{clients}", f"-t{each}", script=script)
        return clients * each, float(output.split("tps = ")[1].split()[0])

    def sample(variant: Variant) -> Sample:
        settings = {} if variant.loaded else {"shared_preload_libraries": ""}
        postgres = Postgres(cluster, builds / variant.build, settings, variant.env())
        return take_sample(variant, postgres, lambda: load(postgres))

    return sample


def median_with_interval(values: list[float]) -> tuple[float, float, float]:
    """The median, and its 95% interval by order statistics, which outliers cannot stretch."""
    ordered = sorted(values)
    outside = max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    return statistics.median(ordered), ordered[outside], ordered[-1 - outside]


def print_throughput(samples: dict[Variant, list[Sample]]) -> None:
    print(f"{'':14}{'requests/s':>10}  {'quartiles':^17}  {'idle':>4}  against compiled out (95%)")
    for variant, own in samples.items():
        low, middle, high = statistics.quantiles(sample.rate for sample in own)
        idle = sum(s.idle_s for s in own) / sum(s.requests / s.rate for s in own)
        ratios = [mine.rate / base.rate - 1 for mine, base in zip(own, samples[OUT])]
        change = "{:+.1%} ({:+.1%} to {:+.1%})".format(*median_with_interval(ratios))
        row = f"{variant.name:14}{middle:10.0f}  {low:6.0f} to {high:<7.0f}  {idle:4.0%}"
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
    shuffler = random.Random(1)
    os.sched_setaffinity(0, {SERVER_CORE})
    with scratch_folder() as folder:
        sample = {"nginx": nginx_sampler, "postgres": postgres_sampler}[host](folder, Path(builds))
        deadline = time.monotonic() + float(seconds)
        while time.monotonic() < deadline or len(samples[ON]) < 6:  # the fewest for an interval
            for variant in shuffler.sample(VARIANTS, len(VARIANTS)):
                samples[variant].append(sample(variant))
    print(f"{host}: medians of {len(samples[ON])} rounds")
    print_throughput(samples)
    print_own_estimate(samples[ON])


if __name__ == "__main__":
    main(*sys.argv[1:])
