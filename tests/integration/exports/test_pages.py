"""The text pages in curl and squidclient, folded in flamegraph.pl, and the shape of trace."""

import json
import unittest
from collections import defaultdict
from decimal import Decimal

import harness
from hosts import EXAMPLES, TOKEN, KvServer
from readers import calls_in_table, curl, flame_graph, frames_of, squidclient


class Pages(unittest.TestCase):
    open: KvServer
    guarded: KvServer

    @classmethod
    def setUpClass(cls) -> None:
        cls.open = cls.enterClassContext(KvServer())
        cls.guarded = cls.enterClassContext(KvServer(TOKEN))
        cls.open.exercise(50)
        harness.run([EXAMPLES / "load", str(cls.guarded.port), "1"])
        cls.guarded.settle()

    def assert_is_profile_of(self, server: KvServer, page: str) -> None:
        calls = {name: row["calls"] for name, row in server.sections().items()}
        self.assertEqual(calls_in_table(page), calls)

    def test_curl_prints_the_profile_and_the_menu(self) -> None:
        for server in self.open, self.guarded:
            self.assert_is_profile_of(server, curl(server.url("cpu_profile")))
            self.assertIn("\n  cpu_profile ", curl(server.url("menu")))

    def test_squidclient_prints_the_profile_and_the_menu(self) -> None:
        self.assert_is_profile_of(self.open, squidclient(self.open, "mgr:cpu_profile")[1])
        for request in "mgr:menu", "mgr:":
            self.assertEqual(squidclient(self.open, request), (200, self.open.page("menu")))
        self.assertEqual(squidclient(self.open, "mgr:no_such_page")[0], 404)

    def test_squidclient_passes_options(self) -> None:
        page = squidclient(self.open, "mgr:histogram?section=put")[1]
        self.assertRegex(page, r"\bput\b.*\b50\b")

    def test_squidclient_sends_the_token_as_its_password(self) -> None:
        for request in [f"mgr:cpu_profile@{TOKEN}"], ["-w", TOKEN, "mgr:cpu_profile"]:
            self.assert_is_profile_of(self.guarded, squidclient(self.guarded, *request)[1])
        for refused in "mgr:cpu_profile", "mgr:cpu_profile@wrong":
            self.assertEqual(squidclient(self.guarded, refused)[0], 401)

    def test_flame_graph_has_a_box_for_each_path(self) -> None:
        profile = self.guarded.json()
        self_ns = {tuple(row["path"]): row["self_ns"] for row in profile["paths"]}
        self_ns["(probes)",] = profile["probe_ns"]
        self_ns["(unaccounted)",] = profile["unaccounted_ns"]
        boxes = [("all", sum(self_ns.values()))] + [
            (path[-1], sum(ns for inner, ns in self_ns.items() if inner[: len(path)] == path))
            for path in self_ns
        ]
        drawn = frames_of(flame_graph(curl(self.guarded.url("folded"))))
        self.assertCountEqual([box for box in drawn if box[1]], [box for box in boxes if box[1]])

    def test_trace_events_nest_on_named_tracks(self) -> None:
        trace = curl(self.guarded.url("trace?limit=1000"))
        events = json.loads(trace, parse_float=Decimal)["traceEvents"]
        names, tracks = {}, defaultdict(list)
        for event in events:
            track = event["pid"], event["tid"]
            if event["ph"] == "M":
                names[track] = event["args"]["name"]
            else:
                self.assertEqual(event["ph"], "X")
                self.assertGreaterEqual(min(event["ts"], event["dur"]), 0)
                tracks[track].append(event)
        self.assertEqual(names.keys(), tracks.keys())
        self.assertLessEqual(set(names.values()), {"worker-0", "worker-1", "span in_flight"})

        nested = 0
        for calls in tracks.values():
            open_until: list[Decimal] = []
            for call in sorted(calls, key=lambda call: (call["ts"], -call["dur"])):
                while open_until and open_until[-1] <= call["ts"]:
                    open_until.pop()
                end = call["ts"] + call["dur"]
                if open_until:
                    self.assertLessEqual(end, open_until[-1], call)
                    nested += 1
                open_until.append(end)
        self.assertGreater(nested, 0)
