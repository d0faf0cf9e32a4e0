"""Throughput of the example server in seconds with one scrape and seconds with none, in turn.

The server has one core, which wrk keeps full from another, so a scrape's time comes out of serving.
"""

import math
import os
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import harness
from hosts import EXAMPLES, KvServer

PAIRS = 25


class Second(NamedTuple):
    requests: float
    workers_cpu: float
    endpoint_cpu: float


def cpu_seconds(tasks: list[Path]) -> float:
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


class Meter:
    def __init__(self, server: KvServer) -> None:
        self.server = server
        tasks = list(Path(f"/proc/{server.process.pid}/task").iterdir())
        tids = {str(thread["tid"]) for thread in server.json()["threads"]}
        self.workers = [task for task in tasks if task.name in tids]
        # Of these, only the endpoint's thread runs while the load lasts.
        self.others = [task for task in tasks if task.name not in tids]

    def _totals(self) -> tuple[float, ...]:
        # wrk's requests each add 1 to this key, so counting them makes no work for the endpoint.
        requests = int(harness.fetch(self.server.port, "/hits").body)
        return time.monotonic(), requests, cpu_seconds(self.workers), cpu_seconds(self.others)

    def second(self, scrape: bool) -> Second:
        before = self._totals()
        if scrape:
            self.server.page("metrics")
        time.sleep(max(0, before[0] + 1 - time.monotonic()))
        elapsed, *amounts = (now - then for now, then in zip(self._totals(), before))
        return Second(*(amount / elapsed for amount in amounts))


def measure(server: KvServer) -> tuple[list[Second], list[Second]]:
    """Seconds without a scrape, and with. Each kind goes first in every other pair."""
    url = f"http://127.0.0.1:{server.port}/hits"
    script = "tests/integration/exports/post.lua"
    seconds: dict[bool, list[Second]] = {False: [], True: []}
    with harness.Server(["wrk", "-t1", "-c64", "-d1h", "-s", script, url]) as wrk:
        wrk.wait_until(lambda: harness.fetch(server.port, "/hits").status == 200, "the load")
        meter = Meter(server)
        for pair in range(PAIRS):
            for scrape in pair % 2 == 0, pair % 2 == 1:
                seconds[scrape].append(meter.second(scrape))
    return seconds[False], seconds[True]


def report(quiet: list[Second], scraped: list[Second]) -> None:
    print(f"{'medians':10}{'requests/s':>12}{'workers, of a core':>20}{'endpoint, of a core':>21}")
    for name, seconds in ("no scrape", quiet), ("scraped", scraped):
        requests, workers, endpoint = map(statistics.median, zip(*seconds))
        print(f"{name:10}{requests:12.0f}{workers:20.1%}{endpoint:21.3%}")

    losses = [1 - b.requests / a.requests for a, b in zip(quiet, scraped)]
    low, median, high = statistics.quantiles(losses)
    margin = 2 * statistics.stdev(losses) / math.sqrt(PAIRS)
    print(f"\nthroughput lost in {PAIRS} pairs (target: at most 1%)")
    print(f"  median {median:+.2%}, quartiles {low:+.2%} to {high:+.2%}")
    print(f"  mean {statistics.mean(losses):+.2%}, give or take {margin:.2%} (two standard errors)")
    added = statistics.median(b.endpoint_cpu - a.endpoint_cpu for a, b in zip(quiet, scraped))
    print(f"CPU time that scraping adds to the endpoint's thread: {added:.3%} of a core")


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    with KvServer() as server:
        os.sched_setaffinity(0, cores[-1:])
        harness.run([EXAMPLES / "load", str(server.port), "2"])  # so that every section has calls
        print(f"metrics: {len(server.page('metrics'))} bytes\n")
        report(*measure(server))


main()
