"""A real Prometheus scrapes two example servers, and the documented queries are put to it."""

import math
import re
import unittest

from hosts import TOKEN, KvServer
from readers import ROOT, Prometheus, promtool_check_metrics

KEYS = [100, 150]
GETS = 2 * sum(KEYS)
JOINT_BUCKETS = 'sum by (le) (prof_duration_seconds_bucket{section="get"})'


class Fleet(unittest.TestCase):
    servers: list[KvServer]
    prometheus: Prometheus

    @classmethod
    def setUpClass(cls) -> None:
        cls.servers = [cls.enterClassContext(KvServer(TOKEN, {"PROF_CPU_TIME": "1"})) for _ in KEYS]
        for server, keys in zip(cls.servers, KEYS):
            server.exercise(keys)
        cls.prometheus = cls.enterClassContext(Prometheus(cls.servers))
        cls.prometheus.query("count(prof_enabled) == 2")

    def joint_buckets(self) -> list[tuple[int, int]]:
        """From the json pages, in ascending order."""
        rows = [server.sections()["get"] for server in self.servers]
        return sorted((lowest_ns, count) for row in rows for lowest_ns, count in row["buckets"])

    def test_promtool_finds_nothing(self) -> None:
        promtool_check_metrics(self.servers[0].page("metrics"))

    def test_counters_are_the_sums_of_the_json_pages(self) -> None:
        pages = [server.sections() for server in self.servers]
        for series, key, scale in (
            ("prof_calls_total", "calls", 1),
            ("prof_duration_seconds_count", "timed", 1),
            ("prof_self_seconds_total", "self_ns", 1e9),
            ("prof_off_cpu_seconds_total", "off_cpu_ns", 1e9),
        ):
            query = f'sum by (section) ({series}{{kind="section"}})'
            scraped = self.prometheus.by_label("section", query)
            self.assertEqual(
                {name: round(value * scale) for name, value in scraped.items()},
                {name: sum(page[name][key] for page in pages) for name in pages[0]},
                series,
            )

    def test_joint_buckets_are_exact(self) -> None:
        buckets = self.joint_buckets()
        scraped = self.prometheus.by_label("le", JOINT_BUCKETS)
        self.assertEqual(scraped.pop("+Inf"), GETS)
        self.assertEqual(len(scraped), 61)
        for edge, calls in scraped.items():
            edge_ns = round(float(edge) * 1e9)
            self.assertEqual(calls, sum(count for ns, count in buckets if ns <= edge_ns), edge)

    def test_one_query_gives_the_joint_p99(self) -> None:
        durations_ns = [ns for ns, count in self.joint_buckets() for _ in range(count)]
        p99 = durations_ns[math.ceil(GETS * 99 / 100) - 1] / 1e9
        edges = [0.0, *map(float, self.prometheus.by_label("le", JOINT_BUCKETS))]
        [(_, answer)] = self.prometheus.query(f"histogram_quantile(0.99, {JOINT_BUCKETS})")
        self.assertGreater(answer, max(edge for edge in edges if edge < p99))
        self.assertLessEqual(answer, min(edge for edge in edges if edge >= p99))


class DocumentedQueries(unittest.TestCase):
    def test_each_gives_a_number(self) -> None:
        manual = (ROOT / "docs/exports.md").read_text()
        queries = re.findall(r"```promql\n(.*?)```", manual, re.DOTALL)[0].split("\n\n")
        with KvServer(TOKEN, {"PROF_CPU_TIME": "1"}) as server, Prometheus([server]) as prometheus:
            # A rate needs calls between two scrapes.
            server.exercise(10)
            prometheus.query("prof_calls_total")
            server.exercise(10)
            prometheus.query('increase(prof_duration_seconds_count{section="get"}[5m]) > 0')
            for query in queries:
                values = [value for _, value in prometheus.query(query)]
                self.assertTrue(any(map(math.isfinite, values)), query)
