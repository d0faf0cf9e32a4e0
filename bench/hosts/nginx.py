"""nginx's throughput with the probes on, switched off, compiled out, and with no module.

Usage: nginx.py BUILD_FOLDER SECONDS

The server has one core and wrk another. One worker answers "return 200" on kept-alive connections,
with no access log, so that the probes weigh the most. A round starts a new server and client for
each variant, so that none keeps a lucky memory layout. The clients then take short turns, so that
all meet the same noise.
"""

import os
import random
import re
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from figures import CLIENT_CORE, SERVER_CORE, VARIANT_NAMES, print_throughput
from harness import Server
from servers import Nginx, scratch_folder

TURNS, TURN_S = 50, 0.01


def start_server(folder: Path, builds: Path, variant: str) -> Nginx:
    edits = {"worker_processes 2": "worker_processes 1", "access.log": "off"}
    if variant == "no module":
        edits |= {"load_module": "#", "prof_pages;": ""}
    build = builds / ("on" if variant in ("on", "switched off") else "out")
    return Nginx(folder, build, edits, {"PROF_ENABLED": str(int(variant != "switched off"))})


def shuffled_variants() -> list[str]:
    return random.sample(VARIANT_NAMES, len(VARIANT_NAMES))


def take_turns(clients: dict[str, Server]) -> dict[str, float]:
    """Lets one stopped client run at a time. Gives the seconds that each had."""
    seconds = dict.fromkeys(clients, 0.0)
    for _ in range(TURNS):
        for variant in shuffled_variants():
            start = time.monotonic()
            clients[variant].process.send_signal(signal.SIGCONT)
            time.sleep(TURN_S)
            clients[variant].process.send_signal(signal.SIGSTOP)
            seconds[variant] += time.monotonic() - start
    return seconds


def requests_of(client: Server) -> int:
    """With its server gone, a client can do nothing more but tell its count."""
    client.process.send_signal(signal.SIGCONT)
    client.ask_to_stop()
    found = re.search(r"(\d+) requests in", client.output())
    assert found, client.output()
    return int(found[1])


def run_round(folders: dict[str, Path], builds: Path) -> list[float]:
    clients = {}
    with ExitStack() as all_clients:
        with ExitStack() as all_servers:
            for variant in shuffled_variants():
                os.sched_setaffinity(0, {SERVER_CORE})
                server = all_servers.enter_context(start_server(folders[variant], builds, variant))
                os.sched_setaffinity(0, {CLIENT_CORE})
                command = ["wrk", "-t1", "-c32", "-d1m", f"http://127.0.0.1:{server.port}/hello"]
                client = all_clients.enter_context(Server(command, stop_signal=signal.SIGINT))
                client.process.send_signal(signal.SIGSTOP)
                all_clients.callback(client.process.send_signal, signal.SIGCONT)
                clients[variant] = client
            seconds = take_turns(clients)
        rates = [requests_of(clients[variant]) / seconds[variant] for variant in VARIANT_NAMES]
    return rates


def main(builds: str, seconds: str) -> None:
    rounds: list[list[float]] = []
    random.seed(1)
    with ExitStack() as stack:
        folders = {variant: stack.enter_context(scratch_folder()) for variant in VARIANT_NAMES}
        deadline = time.monotonic() + float(seconds)
        while time.monotonic() < deadline or len(rounds) < 6:  # the fewest for an interval
            rounds.append(run_round(folders, Path(builds)))
    print_throughput("nginx", rounds, VARIANT_NAMES)


if __name__ == "__main__":
    main(*sys.argv[1:])
