"""examples/postgres in Debian's PostgreSQL. Usage: test_postgres.py BUILD_FOLDER"""

import sys
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from servers import Cluster, Postgres, calls_by_name, scratch_folder

BUILD = Path(sys.argv[1])
CLIENTS = 4
MAX_CONNECTIONS = 10
FULL_BACKEND_BYTES = 256 * 1024  # ample for a slow log and histograms with every part in use

SCHEMA = """
CREATE EXTENSION pg_prof;
CREATE ROLE visitor;
CREATE FUNCTION survive_executor_error() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM 1 / n FROM generate_series(0, 0) n; EXCEPTION WHEN division_by_zero THEN END $$;
CREATE FUNCTION survive_planner_error() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM 1 / 0; EXCEPTION WHEN division_by_zero THEN END $$;
CREATE FUNCTION fail() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    RAISE serialization_failure; END $$;
CREATE FUNCTION fail_deeper() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM fail(); END $$;
"""

# The calls of the planner and of the executor that each statement makes. The last one's error is
# of the one kind after which pgbench goes on.
TRANSACTION = {
    "DISCARD PLANS;": Counter[str](),
    "SELECT count(*) FROM generate_series(1, 10);": Counter(planner=1, executor=1),
    "SELECT survive_executor_error();": Counter(planner=2, executor=2),
    "SELECT survive_planner_error();": Counter(planner=2, executor=1),
    "SELECT fail_deeper();": Counter(planner=2, executor=2),
}
READING_THE_PROFILE = Counter(planner=1, executor=1)


@cache
def cluster() -> Cluster:
    made = Cluster(unittest.enterModuleContext(scratch_folder()))
    with Postgres(made, BUILD / "on") as postgres:
        postgres.sql(SCHEMA)
    return made


class Preloaded(unittest.TestCase):
    def setUp(self) -> None:
        settings = {"max_connections": str(MAX_CONNECTIONS), "log_min_error_statement": "panic"}
        self.postgres = self.enterContext(Postgres(cluster(), BUILD / "on", settings))

    def faultless_profile(self) -> Any:
        profile = self.postgres.profile()
        self.assertFalse(any(profile["faults"].values()), profile["warnings"])
        return profile

    def run_transactions(self, count: int, *options: str) -> None:
        script = "\n".join(TRANSACTION)
        output = self.postgres.pgbench(
            *options, f"-c{CLIENTS}", f"-t{count // CLIENTS}", script=script
        )
        self.assertIn(f"number of failed transactions: {count} ", output)

    def assert_calls_are_exact(self, *options: str) -> None:
        transactions = 200
        expected = Counter(calls_by_name(self.postgres.profile())) + READING_THE_PROFILE
        for calls in list(TRANSACTION.values()) * transactions:
            expected += calls
        self.run_transactions(transactions, *options)
        self.assertEqual(calls_by_name(self.faultless_profile()), expected)

    def test_calls_are_exact_with_a_connection_for_each_transaction(self) -> None:
        self.assert_calls_are_exact("-C")

    def test_calls_are_exact_when_a_backend_goes_on_after_errors(self) -> None:
        self.assert_calls_are_exact()

    def test_memory_follows_the_backends_alive_and_not_those_that_were(self) -> None:
        connections = 1000
        bytes_before = self.postgres.profile()["memory"]["used_bytes"]
        self.run_transactions(connections, "-C")
        profile = self.faultless_profile()
        threads = profile["threads"]
        self.assertGreater(sum(1 + row["earlier_threads"] for row in threads), connections)
        # A backend gives up its connection slot a little before it ends.
        self.assertLessEqual(len(threads), 2 * MAX_CONNECTIONS)
        growth = profile["memory"]["used_bytes"] - bytes_before
        self.assertLess(growth, len(threads) * FULL_BACKEND_BYTES)

    def test_terminated_backend_ends_its_sections(self) -> None:
        terminate = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE "
        with ThreadPoolExecutor() as pool:
            sleeper = pool.submit(self.postgres.sql, "SELECT pg_sleep(60)")
            self.postgres.wait_until(
                lambda: self.postgres.sql(terminate + "wait_event = 'PgSleep'"), "the sleeper"
            )
            self.assertIn("terminating connection", str(sleeper.exception()))
        self.faultless_profile()

    def test_slow_shows_the_query_that_the_client_sent(self) -> None:
        query = "SELECT pg_sleep(0.05), survive_executor_error() -- ¿por qué?"
        self.postgres.sql(query)
        slow = self.postgres.profile()["slow"]
        for section in "planner", "executor":
            self.assertIn(query, [call["note"] for call in slow if call["path"] == [section]])
        self.assertIn("SELECT pg_sleep(0.05)", self.postgres.sql("SELECT prof_page('slow')"))

    def test_failed_query_is_noted_too(self) -> None:
        query = "SELECT pg_sleep(0.05), fail()"
        with self.assertRaisesRegex(AssertionError, "serialization_failure"):
            self.postgres.sql(query)
        slow = self.postgres.profile()["slow"]
        self.assertIn(query, [call["note"] for call in slow if call["path"] == ["executor"]])

    def test_pages_are_for_superusers_until_granted(self) -> None:
        visit = "SET ROLE visitor", "SELECT prof_page()"
        with self.assertRaisesRegex(AssertionError, "permission denied for function prof_page"):
            self.postgres.sql(*visit)
        grant = "GRANT EXECUTE ON FUNCTION prof_page TO visitor"
        self.assertIn("planner", self.postgres.sql("BEGIN", grant, *visit, "ROLLBACK"))

    def test_bad_request_is_an_error_that_explains(self) -> None:
        with self.assertRaisesRegex(AssertionError, "ERROR: +prof: there is no page 'nonesuch'"):
            self.postgres.sql("SELECT prof_page('nonesuch')")


class OtherWays(unittest.TestCase):
    def test_compiled_out_it_runs_queries_and_pages_are_empty(self) -> None:
        with Postgres(cluster(), BUILD / "out") as postgres:
            self.assertEqual(postgres.sql("SELECT survive_executor_error(), prof_page(), 1"), "||1")

    def test_it_asks_to_be_preloaded(self) -> None:
        with Postgres(cluster(), BUILD / "on", {"shared_preload_libraries": ""}) as postgres:
            with self.assertRaisesRegex(AssertionError, "must be in shared_preload_libraries"):
                postgres.sql("SELECT prof_page()")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
