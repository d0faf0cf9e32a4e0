"""go tool pprof reads the example server from its URL, and agrees with the json page."""

import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from hosts import KvServer
from readers import curl, pprof_top, without_zeros


def wall_ns(server: KvServer) -> dict[str, int]:
    profile = server.json()
    own_rows = {"(probes)": profile["probe_ns"], "(unaccounted)": profile["unaccounted_ns"]}
    return {name: row["self_ns"] for name, row in server.sections().items()} | own_rows


class Pprof(unittest.TestCase):
    def serve(self, keys: int, cpu_time: bool = False, build: str = "kv_server") -> KvServer:
        server = self.enterContext(KvServer(env={"PROF_CPU_TIME": f"{cpu_time:d}"}, build=build))
        server.exercise(keys)
        return server

    def test_calls_and_wall_time_agree_with_json(self) -> None:
        server = self.serve(50)
        calls = {name: row["calls"] for name, row in server.sections().items()}
        self.assertEqual((calls["put"], calls["get"], calls["match"]), (50, 100, 50))
        self.assertEqual(pprof_top("calls", server.url("pprof")), calls)
        self.assertEqual(pprof_top("wall", server.url("pprof")), without_zeros(wall_ns(server)))

    def test_stacks_are_the_call_paths(self) -> None:
        under_get = pprof_top("calls", "-focus=^get$", self.serve(50).url("pprof"))
        self.assertEqual(under_get, {"get": 100, "lock": 100})

    def test_cpu_time_is_wall_time_less_waiting(self) -> None:
        server = self.serve(50, cpu_time=True)
        cpu_ns = pprof_top("cpu", server.url("pprof"))
        sections = server.sections()
        for leaf in "poll", "receive", "parse", "send":
            row = sections[leaf]
            self.assertEqual(cpu_ns.get(leaf, 0), max(0, row["self_ns"] - row["off_cpu_ns"]), leaf)

    def test_cpu_time_is_absent_unless_measured(self) -> None:
        with self.assertRaisesRegex(AssertionError, r"must be one of: \[calls wall\]"):
            pprof_top("cpu", self.serve(1).url("pprof"))

    def test_go_style_url_gives_the_watched_interval_alone(self) -> None:
        server = self.serve(50)

        def calls_while_watching() -> dict[str, int] | None:
            with ThreadPoolExecutor() as pool:
                url = server.url("debug/pprof/profile?seconds=1")
                watch = pool.submit(pprof_top, "calls", url)
                while not watch.done():
                    harness.fetch(server.port, "/hits", "POST")
            calls = watch.result()
            return calls if "increment" in calls else None

        calls = server.wait_until(calls_while_watching, "a request to fall in the interval")
        self.assertLessEqual(calls["increment"], server.sections()["increment"]["calls"])
        self.assertEqual(calls.keys() & {"get", "put", "search"}, set())

    def test_diff_base_compares_two_builds(self) -> None:
        old, new = self.serve(80, build="kv_server_O0"), self.serve(50)
        base = str(Path(self.enterContext(tempfile.TemporaryDirectory()), "old.pb"))
        curl("--output", base, old.url("pprof"))
        calls = pprof_top("calls", "-diff_base", base, new.url("pprof"))
        self.assertEqual((calls["put"], calls["get"], calls.get("search")), (-30, -60, None))
        before, after = wall_ns(old), wall_ns(new)
        self.assertEqual(
            pprof_top("wall", "-diff_base", base, new.url("pprof")),
            without_zeros({name: after[name] - before[name] for name in after}),
        )
