"""examples/nginx in Debian's nginx. Usage: test_nginx.py BUILD_FOLDER"""

import http.client
import os
import re
import signal
import sys
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Callable, Mapping

from harness import fetch, fetch_json, fetch_text
from servers import Nginx, calls_by_name, children, scratch_folder

BUILD = Path(sys.argv[1])
LOCATION_OF_URI = {"/hello": "/hello", "/files/none": "@missing", "/other": "no_location"}


class NginxCase(unittest.TestCase):
    def start(self, variant: str = "on", edits: Mapping[str, str] | None = None) -> None:
        folder = self.enterContext(scratch_folder())
        self.nginx = self.enterContext(Nginx(folder, BUILD / variant, edits))
        self.port = self.nginx.port

    def workers_other_than(self, gone: set[int]) -> set[int]:
        def both_workers() -> set[int] | None:
            workers = children(self.nginx)
            return workers if len(workers) == 2 and not workers & gone else None

        return self.nginx.wait_until(both_workers, "two workers")

    def profile_from(self, worker: int, options: str = "") -> Any:
        def ask() -> Any:
            profile = self.nginx.profile(options)
            return profile if profile["pid"] == worker else None

        return self.nginx.wait_until(ask, f"an answer from worker {worker}")

    def logged(self) -> Counter[str]:
        log = (self.nginx.folder / "access.log").read_text()
        uris = Counter(re.findall(r'"GET (\S+)', log))
        self.assertEqual(uris.total(), log.count("\n"))
        return Counter({LOCATION_OF_URI[uri]: count for uri, count in uris.items()})

    def counted_by(self, worker: int) -> Counter[str]:
        profile = self.profile_from(worker)
        self.assertFalse(any(profile["faults"].values()), profile["warnings"])
        calls = Counter(calls_by_name(profile))
        del calls["/prof/"]  # not in the access log
        return calls

    def assert_workers_agree_with_the_log(self, cut_short: int = 0) -> None:
        """A request is logged just before its span ends, and `cut_short` may have died between."""

        def agrees(worker: int) -> bool:
            counted, logged = self.counted_by(worker), self.logged()
            return counted <= logged and (logged - counted).total() <= cut_short

        for worker in self.workers_other_than(set()):
            self.nginx.wait_until(lambda: agrees(worker), "the profile to equal the access log")

    def reload(self) -> None:
        old = self.workers_other_than(set())
        self.nginx.process.send_signal(signal.SIGHUP)
        self.workers_other_than(old)

    def kill_a_worker(self) -> None:
        victim = min(self.workers_other_than(set()))
        os.kill(victim, signal.SIGKILL)
        self.workers_other_than({victim})

    def under_load(self, act: Callable[[], None]) -> None:
        """Goes on loading until `act` is done, and for a whole run more."""
        log = self.nginx.folder / "access.log"
        size_before = log.stat().st_size

        def act_once_loaded() -> None:
            self.nginx.wait_until(lambda: log.stat().st_size > size_before, "load")
            act()

        with ThreadPoolExecutor() as pool:
            acting = pool.submit(act_once_loaded)
            while not acting.done():
                self.nginx.wrk("/hello")
            acting.result()
        self.nginx.wrk("/hello")


class Counting(NginxCase):
    def setUp(self) -> None:
        self.start()

    def test_any_worker_reports_the_total_of_both(self) -> None:
        answered = self.nginx.wrk("/hello")
        self.assert_workers_agree_with_the_log()
        self.assertGreaterEqual(self.logged()["/hello"], max(answered, 1))
        threads = self.nginx.profile()["threads"]
        self.assertEqual({row["pid"] for row in threads if row["calls"]}, children(self.nginx))

    def test_span_is_named_by_the_location_that_answered(self) -> None:
        for uri in LOCATION_OF_URI:
            fetch(self.port, uri)
        self.assert_workers_agree_with_the_log()
        self.assertEqual(self.logged(), Counter(LOCATION_OF_URI.values()))

    def test_reloads_under_load_lose_nothing(self) -> None:
        for _ in range(2):
            self.under_load(self.reload)
            self.assert_workers_agree_with_the_log()

    def test_killed_worker_loses_nothing_that_ended(self) -> None:
        self.nginx.wrk("/hello")
        self.assert_workers_agree_with_the_log()
        self.kill_a_worker()
        self.assert_workers_agree_with_the_log()
        self.under_load(self.kill_a_worker)
        self.assert_workers_agree_with_the_log(cut_short=1)

    def test_each_worker_can_look_back(self) -> None:
        def recent_calls(worker: int) -> int:
            return calls_by_name(self.profile_from(worker, "last=1s")).get("/hello", 0)

        fetch(self.port, "/hello")
        self.assert_workers_agree_with_the_log()
        for worker in children(self.nginx):
            self.nginx.wait_until(lambda: not recent_calls(worker), "the call to leave the window")


class Pages(NginxCase):
    def test_every_page_on_the_menu_is_served(self) -> None:
        self.start()
        fetch(self.port, "/hello")
        self.assert_workers_agree_with_the_log()
        pages = re.findall(r"^  (\w+) ", fetch_text(self.port, "/prof/menu"), re.MULTILINE)
        self.assertIn("pprof", pages)
        for page in pages:
            self.assertEqual(fetch(self.port, f"/prof/{page}?section=/hello").status, 200, page)
        dashboard = fetch(self.port, "/prof/")
        self.assertEqual(dashboard.headers.get_content_type(), "text/html")
        self.assertIn(b"</script>", dashboard.body)

    def test_bad_request_is_explained(self) -> None:
        self.start()
        for target, status, words in (
            ("nonesuch", 404, b"no page 'nonesuch'"),
            ("json?sort=height", 400, b"'height' is not a value of sort"),
            ("json?seconds=5", 400, b"seconds="),
        ):
            reply = fetch(self.port, f"/prof/{target}")
            self.assertEqual(reply.status, status)
            self.assertEqual(reply.headers.get_content_type(), "text/plain")
            self.assertIn(words, reply.body)
        self.assertEqual(fetch(self.port, "/prof/json", "POST").status, 405)

    def test_other_addresses_and_host_names_are_refused(self) -> None:
        self.start()
        client = http.client.HTTPConnection("127.0.0.1", self.port, source_address=("127.0.0.2", 0))
        with closing(client):
            client.request("GET", "/prof/json")
            self.assertEqual(client.getresponse().status, 403)
        self.assertEqual(fetch(self.port, "/prof/json", headers={"Host": "a.example"}).status, 403)

    def test_notes_are_withheld_unless_the_location_allows_them(self) -> None:
        trusted = "location /trusted/ { prof_pages with_notes; }"
        self.start(edits={"location /hello": f"{trusted} location /hello"})
        fetch(self.port, "/hello/secret")

        def notes() -> list[str]:
            slow = fetch_json(self.port, "/trusted/json?filter=hello")["slow"]
            return [call["note"] for call in slow]

        self.assertEqual(self.nginx.wait_until(notes, "a slow call"), ["/hello/secret"])
        for target in "slow", "json", "trace", "slow?notes=on", "slow%3Fsection=":
            page = fetch_text(self.port, f"/prof/{target}")
            self.assertIn("/hello", page, target)
            self.assertNotIn("secret", page, target)

    def test_workers_survive_the_debug_log(self) -> None:
        self.start(edits={"error_log error.log": "error_log error.log debug"})
        self.assertEqual(fetch_text(self.port, "/hello"), "hello\n")
        self.assertNotIn("[alert]", (self.nginx.folder / "error.log").read_text())

    def test_compiled_out_it_serves_the_site_and_no_page(self) -> None:
        self.start("out")
        self.assertEqual(fetch_text(self.port, "/hello"), "hello\n")
        self.assertEqual(fetch(self.port, "/prof/json").status, 404)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
