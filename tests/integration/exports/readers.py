"""The real readers of each export. All are pointed at loopback, and write only in a temporary
folder."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Sequence
from urllib.parse import urlencode
from xml.etree import ElementTree

import harness
from hosts import TOKEN, Host

ROOT = Path(__file__).resolve().parents[3]
FLAMEGRAPH = os.environ.get("FLAMEGRAPH", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def run_without_home(command: harness.Command, stdin: str = "") -> str:
    """Neither the user's settings nor the user's files are touched."""
    with tempfile.TemporaryDirectory() as home:
        places = ["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "GOCACHE", "PPROF_TMPDIR"]
        offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local"}
        return harness.run(command, stdin, {**dict.fromkeys(places, home), **offline}, cwd=home)


def curl(*arguments: str) -> str:
    return run_without_home(["curl", "--silent", "--show-error", "--fail", *arguments])


def squidclient(host: Host, *arguments: str) -> tuple[int, str]:
    """The status and the body."""
    command = ["squidclient", "-h", "127.0.0.1", "-p", str(host.admin_port), *arguments]
    head, body = run_without_home(command).split("\n\n", 1)
    return int(head.split()[1]), body


def calls_in_table(cpu_profile: str) -> dict[str, int]:
    """The first two columns of the table of sections."""
    table = cpu_profile.split("\nsection ")[1].split("\n(probes) ")[0]
    rows = (re.split("  +", line) for line in table.split("\n")[1:])
    return {row[0]: int(row[1]) for row in rows}


def promtool_check_metrics(metrics: str) -> None:
    """Fails on a parse error or any lint finding."""
    run_without_home(["promtool", "check", "metrics"], metrics)


def pprof_top(sample_type: str, *arguments: str) -> dict[str, int]:
    """Each function's `flat`, unrounded, where it is not zero."""
    unit = [] if sample_type == "calls" else ["-unit=ns"]
    options = ["-top", "-nodefraction=0", f"-sample_index={sample_type}", *unit]
    output = run_without_home(["go", "tool", "pprof", *options, *arguments])
    table = output.split("cum%\n")[1]
    rows = (line.split(None, 5) for line in table.split("\n")[:-1])
    return without_zeros({row[5]: int(row[0].removesuffix("ns")) for row in rows})


def without_zeros(figures: dict[str, int]) -> dict[str, int]:
    return {name: figure for name, figure in figures.items() if figure}


def flame_graph(folded: str) -> ElementTree.Element:
    command = ["perl", "-CSD", FLAMEGRAPH, "--minwidth=0", "--countname=ns"]
    return ElementTree.fromstring(run_without_home(command, folded))


def frames_of(graph: ElementTree.Element) -> list[tuple[str, int]]:
    """Each box's name and width, from its tooltip."""
    frames = []
    for title in graph.iterfind(".//{*}title"):
        frame = re.fullmatch(r"(.*) \(([\d,]+) ns, [\d.]+%\)", title.text or "")
        assert frame, title.text
        frames.append((frame[1], int(frame[2].replace(",", ""))))
    return frames


class Prometheus(harness.Server):
    """Runs on the shipped configuration, with these hosts as its targets and a faster pace."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._port = harness.free_port()
        targets = json.dumps([f"127.0.0.1:{host.admin_port}" for host in hosts])
        config = (ROOT / "examples/prometheus.yml").read_text()
        for key, value in ("targets", targets), ("scrape_interval", "250ms"):
            config, count = re.subn(rf"{key}: .*", f"{key}: {value}", config)
            assert count == 1, key
        Path(self._folder.name, "prometheus.yml").write_text(config)
        Path(self._folder.name, "prof.token").write_text(TOKEN + "\n")
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        super().__init__(
            [*command, f"--web.listen-address=127.0.0.1:{self._port}"], cwd=self._folder.name
        )

    def query(self, promql: str) -> list[tuple[dict[str, str], float]]:
        """Waits until the query has a result, and gives each series' labels and value."""

        def result() -> list[Any] | None:
            reply = harness.fetch(self._port, "/api/v1/query?" + urlencode({"query": promql}))
            assert reply.status in (200, 503), reply.body
            return json.loads(reply.body)["data"]["result"] if reply.status == 200 else None

        return [(row["metric"], float(row["value"][1])) for row in self.wait_until(result, promql)]

    def by_label(self, label: str, promql: str) -> dict[str, float]:
        return {labels[label]: value for labels, value in self.query(promql)}

    def stop(self) -> None:
        super().stop()
        self._folder.cleanup()
