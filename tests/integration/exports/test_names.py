"""Hostile names stay text, and stay apart, in every reader."""

import json
import re
import unittest
from typing import Iterable

import readers
from hosts import TOKEN, NamesHost

NAMES = [
    b'say "hi"',
    b'"} 1\nprof_enabled{a="',
    b"back\\slash",
    b"ends in \\",
    b"semi;colon",
    b"semi\\x3bcolon",
    b"line\nbreak",
    b"line\\nbreak",
    b"line\rbreak",
    b"tab\tand\0nul",
    b"\x1b[2J\x1b]0;title\x07",
    b"<script>alert(1)</script>",
    b"]]>&amp;",
    b"\xff",
    b"\xfe",
    b"\\xff",
    b"\\x5cxff",
    b"cut short \xe2\x82",
    b"overlong \xc0\xaf",
    b"surrogate \xed\xa0\x80",
    "not in XML \uffff".encode(),
    "\u009b2J \u202eesrever \u2028".encode(),
    "caf\u00e9 \u65e5\u672c".encode(),
    b"worker",
    b"worker ",
    b" worker",
    b"worker 1",
    b"worker 2",
    b"(probes)",
    b"%s%n",
]
# The host gives each name a count of its own, so no two can be swapped or merged unseen.
CALLS = {name: place + 1 for place, name in enumerate(NAMES)}
ALL_CALLS = {**CALLS, b"outer": sum(CALLS.values())}
OBEYED_BY_TERMINALS = "[\0-\t\x0b-\x1f\x7f-\x9f\u2028-\u202e]"


def unescape(shown: str) -> bytes:
    """The one rule that docs/exports.md gives for getting a name back."""
    return re.sub(rb"\\x([0-9a-f]{2})", lambda byte: bytes([int(byte[1], 16)]), shown.encode())


def by_name(rows: Iterable[tuple[str, float]]) -> dict[bytes, float]:
    return {unescape(shown): figure for shown, figure in rows}


class Names(unittest.TestCase):
    host: NamesHost
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        cls.host = cls.enterClassContext(NamesHost(NAMES))

    def test_json(self) -> None:
        for kind, calls in ("section", ALL_CALLS), ("span", CALLS):
            rows = self.host.sections(kind)
            self.assertEqual(by_name((name, row["calls"]) for name, row in rows.items()), calls)
        self.assertNotIn("<", self.host.page("json"))

    def test_promtool_and_prometheus(self) -> None:
        readers.promtool_check_metrics(self.host.page("metrics"))
        with readers.Prometheus([self.host]) as prometheus:
            for kind, calls in ("section", ALL_CALLS), ("span", CALLS):
                series = prometheus.by_label("section", f'prof_calls_total{{kind="{kind}"}}')
                self.assertEqual(by_name(series.items()), calls)

    def test_pprof(self) -> None:
        top = readers.pprof_top("calls", self.host.url("pprof"))
        self.assertEqual(by_name(top.items()), ALL_CALLS)
        self.assertNotRegex("".join(top), OBEYED_BY_TERMINALS)

    def test_flame_graph(self) -> None:
        graph = readers.flame_graph(self.host.page("folded"))
        own = {"all", "outer", "(probes)", "(unaccounted)"}
        drawn = by_name(frame for frame in readers.frames_of(graph) if frame[0] not in own)
        self_ns = by_name((name, row["self_ns"]) for name, row in self.host.sections().items())
        # Some versions of flamegraph.pl draw angle brackets as round ones.
        rounded = bytes.maketrans(b"<>", b"()")
        self.assertEqual(
            {name.translate(rounded): ns for name, ns in drawn.items()},
            {name.translate(rounded): self_ns[name] for name in NAMES},
        )
        self.assertEqual(len(graph.findall(".//{*}script")), 1, "only the graph's own")

    def test_flame_graph_with_a_label_too_long_for_its_box(self) -> None:
        # A cut by bytes, as without perl -CSD, would split a letter in one of these two.
        for name in "\u00e9" * 120, "x" + "\u00e9" * 120:
            with NamesHost([name.encode()]) as host:
                graph = readers.flame_graph(host.page("folded?filter=%c3%a9"))
            self.assertIn(name.encode(), by_name(readers.frames_of(graph)))

    def test_curl_and_squidclient(self) -> None:
        for page in (
            readers.curl(self.host.url("cpu_profile")),
            readers.squidclient(self.host, f"mgr:cpu_profile@{TOKEN}")[1],
        ):
            self.assertEqual(by_name(readers.calls_in_table(page).items()), ALL_CALLS)

    def test_no_text_page_drives_a_terminal(self) -> None:
        for name in "report", "tree", "threads", "slow?limit=1000", "folded", "metrics":
            page = self.host.page(name)
            self.assertIn(r"\x1b[2J", page, name)
            self.assertNotRegex(page, OBEYED_BY_TERMINALS, name)

    def test_trace(self) -> None:
        events = json.loads(readers.curl(self.host.url("trace?limit=1000")))["traceEvents"]
        calls = [event for event in events if event["ph"] == "X"]
        self.assertEqual({unescape(call["name"]) for call in calls}, set(ALL_CALLS))
        notes = {unescape(call["args"]["note"]) for call in calls if "note" in call["args"]}
        self.assertEqual(notes, set(NAMES))
        tracks = {unescape(event["args"]["name"]) for event in events if event["ph"] == "M"}
        thread_names = {name.partition(b"\0")[0] for name in NAMES}
        self.assertEqual(tracks, thread_names | {b"span " + name for name in NAMES})
