"""Uses a real host's dashboard with mouse and keyboard. Usage: test_dashboard.py HOST [TEST]"""

import http.client
import json
import math
import os
import subprocess
import sys
import time
import unittest
from typing import Any, Callable

from browser import BACKSPACE, DOWN, ENTER, ESCAPE, LEFT, RIGHT, UP, Browser

TOKEN = "dashboard-test-token"
MARKUP = "<img src=x onerror=\"document.title='run'\">"
PATIENCE_S = 60
NAMES = "#sections tbody td:first-child bdi"
UNITS = {"ns": 1, "\u00b5s": 1e3, "ms": 1e6, "s": 1e9}


def nanoseconds(text: str) -> float:
    figure, unit = text.split()
    return float(figure) * UNITS[unit]


class Host:
    def __init__(self, token: str, cpu_time: bool) -> None:
        self.process = subprocess.Popen(
            [sys.argv[1]] + ([token] if token else []),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "PROF_CPU_TIME": str(int(cpu_time))},
        )
        assert self.process.stdout
        self.address = f"127.0.0.1:{int(self.process.stdout.readline())}"
        self.url = f"http://admin:{token}@{self.address}" if token else f"http://{self.address}"

    def do(self, command: str) -> None:
        assert self.process.stdin and self.process.stdout
        print(command, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == command + "\n"

    def profile(self) -> Any:
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        try:
            connection.request("GET", "/json", headers={"Authorization": f"Bearer {TOKEN}"})
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def stop(self) -> None:
        with self.process:
            self.process.kill()


class Dashboard(unittest.TestCase):
    page: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.page = Browser()
        cls.addClassCleanup(cls.page.close)

    def setUp(self) -> None:
        self.page.emulate(1440, 1000, "light")

    def tearDown(self) -> None:
        self.page.open("about:blank")
        # Some tests make requests fail. An exception or a breach of the CSP is never expected.
        self.assertEqual([e for e in self.page.errors() if "Failed to load resource" not in e], [])

    def visit(self, *commands: str, token: str = TOKEN, cpu_time: bool = False) -> Host:
        host = Host(token, cpu_time)
        self.addCleanup(host.stop)
        for command in commands:
            host.do(command)
        self.open(host.url + "/")
        return host

    def open(self, url: str) -> None:
        self.page.open(url)
        self.eventually(lambda: self.text("#status"), "Live")

    def eventually(self, observe: Callable[[], object], expected: object) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while (seen := observe()) != expected and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(seen, expected)

    def text(self, selector: str) -> str:
        return "\n".join(self.page.each(selector))

    def rows(self, panel: str) -> dict[str, dict[str, str]]:
        """A table's cells, by the row's name and the column's title."""
        titles = self.page.each(f"{panel} th")
        rows = self.page.each(
            f"{panel} tr:has(td)",
            "[(e.querySelector('bdi') ?? e.cells[0]), ...e.cells].map(c => c.textContent)",
        )
        return {name: dict(zip(titles, cells)) for name, *cells in rows}

    def facts(self, panel: str) -> dict[str, str]:
        return dict(self.page.each(f"{panel} dt", "[e.textContent, e.nextSibling.textContent]"))

    def boxes(self) -> dict[str, float]:
        """The flame graph's boxes, as fractions of its width on screen."""
        width = "e.getBoundingClientRect().width / e.parentNode.clientWidth"
        return dict(self.page.each(".box", f"[e.firstChild.textContent, {width}]"))

    def zoomed(self) -> str:
        return self.text("#flame-caption").partition(":")[0]

    def requested(self) -> list[str]:
        return list(
            self.page.run("return performance.getEntriesByType('resource').map(r => r.name)")
        )

    def assert_shows(self, text: str, ns: int) -> None:
        self.assertAlmostEqual(nanoseconds(text), ns, delta=ns * 0.005)

    def test_works_at_each_address_and_asks_only_for_json(self) -> None:
        for token in (TOKEN, ""):
            host = self.visit("two_peaks", token=token)
            for folder, page in (
                ("/", ""),
                ("/", "dashboard"),
                ("/squid-internal-mgr/", "dashboard"),
            ):
                self.open(host.url + folder + page)
                self.assertEqual(self.page.each(NAMES), ["upstream"])
                self.assertEqual(set(self.requested()), {f"http://{host.address}{folder}json"})

    def test_policy_forbids_another_origin(self) -> None:
        other = self.visit(token="")
        self.visit()
        script = "return fetch(arguments[0], {mode: 'no-cors'}).then(() => 'sent', () => 'refused')"
        self.assertEqual(self.page.run(script, other.url + "/json"), "refused")
        self.assertIn("Content Security Policy", "".join(self.page.errors()))

    def test_table_agrees_with_json(self) -> None:
        profile = self.visit("requests", "two_peaks", "sampled", cpu_time=True).profile()
        rows = self.rows("#sections")
        marks = dict(zip(self.page.each(NAMES), self.page.each(NAMES, "e.parentNode.textContent")))
        for section in profile["sections"]:
            for title in ("Total", "Mean", "p50", "p99", "p99.9", "Max"):
                key = title.lower().replace(".", "") + "_ns"
                self.assert_shows(rows[section["name"]][title], section[key])
            self.assertEqual("short" in marks[section["name"]], section["too_short"])
            self.assertEqual("est." in marks[section["name"]], section["name"] == "hash")
            if section["name"] == "disk":
                self.assert_shows(rows["disk"]["Off-CPU"], section["off_cpu_ns"])
        self.assertEqual((rows["request"]["Calls"], rows["hash"]["Calls"]), ("20", "10.0 k"))
        self.assert_shows(rows["(probes)"]["Self"], profile["probe_ns"])
        self.assert_shows(rows["(unaccounted)"]["Self"], profile["unaccounted_ns"])
        self.assertEqual(rows.pop("upstream")["Share"], "")
        shares = [float(row["Share"].split()[0]) for row in rows.values()]
        self.assertAlmostEqual(sum(shares), 100, delta=0.05 * len(shares))

    def test_headings_sort_and_the_filter_narrows(self) -> None:
        self.visit("requests", "two_peaks", "sampled")
        names = ["disk", "hash", "lookup", "parse", "request", "row", "upstream"]
        self.assertNotIn("Off-CPU", self.page.each("#sections th"))
        self.page.click("#sections th button", "Section")
        self.assertEqual(self.page.each(NAMES), names)
        self.page.press(ENTER)
        self.assertEqual(self.page.each(NAMES), names[::-1])
        self.page.click("#sections th button", "Calls")
        self.assertEqual(self.page.each(NAMES)[:2], ["hash", "upstream"])
        self.page.press("/PARS")
        self.assertEqual(self.page.each(NAMES), ["parse"])
        self.page.press("x")
        self.assertEqual(self.text("#sections"), "No section matches the filter.")
        self.page.press(BACKSPACE * 5)
        self.assertCountEqual(self.page.each(NAMES), names)

    def test_histogram_puts_peaks_and_percentiles_on_a_log_axis(self) -> None:
        self.visit("requests", "two_peaks")
        self.page.click("#sections tbody tr", "upstream")
        middle = "(r => r.x + r.width / 2)(e.getBoundingClientRect())"
        x = dict(self.page.each(".tick, .mark", f"[e.textContent, {middle}]"))
        decade = x["10 \u00b5s"] - x["1 \u00b5s"]
        fast, slow = (x[tick] + decade * math.log10(2) for tick in ("1 \u00b5s", "1 ms"))
        for name, place, ns in (("p50", fast, 2e3), ("p90", fast, 2e3), ("p99", slow, 2e6)):
            self.assertAlmostEqual(x[name], place, delta=2)
            self.assertAlmostEqual(nanoseconds(self.facts("#latency")[name]), ns, delta=ns / 50)
        bins = self.page.each(".bin", f"[{middle}, parseFloat(e.title.split(': ')[1])]")
        for place, calls in ((fast, 950), (slow, 50)):
            self.assertAlmostEqual(sum(n for at, n in bins if abs(at - place) < 8), calls, delta=1)

    def test_flame_boxes_are_sized_by_self_times_under_recursion(self) -> None:
        paths = self.visit("requests", "recursion").profile()["paths"]
        whole = sum(p["self_ns"] for p in paths)
        boxes = self.boxes()
        for name in ("request", "lookup", "disk", "eval", "apply"):
            below = sum(p["self_ns"] for p in paths if name in p["path"])
            self.assertAlmostEqual(boxes.get(name, 0), below / whole, delta=0.003)

    def test_flame_zooms_by_mouse_and_keyboard(self) -> None:
        self.visit("requests")
        self.page.click(".box", "lookup")
        self.assertAlmostEqual(self.boxes()["lookup"], 1, places=2)
        self.assertNotIn("parse", self.boxes())
        self.assertEqual(self.text("#sections [aria-selected=true] bdi"), "lookup")
        for key, name in ((RIGHT, "parse"), (LEFT, "lookup"), (UP, "request")):
            self.page.press(key)
            self.assertEqual(self.zoomed(), name)
        self.page.press(ESCAPE)
        self.assertEqual(self.zoomed(), "click a box to zoom")
        self.page.press(DOWN)
        self.assertEqual(self.zoomed(), "request")

    def test_choices_and_focus_survive_new_figures_and_a_reload(self) -> None:
        host = self.visit("requests")
        self.page.click(".box", "lookup")
        self.page.click("#sections th button", "Section")
        self.page.click("#sections tbody tr", "disk")
        host.do("requests")
        self.eventually(lambda: self.facts("#latency")["Calls"], "40")
        self.page.press(DOWN + DOWN + DOWN + UP)
        for _ in ("before the reload", "after it"):
            self.assertEqual(self.text("#sections [aria-selected=true] bdi"), "parse")
            self.assertEqual(self.zoomed(), "lookup")
            self.page.call("/refresh")
            self.eventually(lambda: self.text("#status"), "Live")

    def test_window_leaves_out_older_calls(self) -> None:
        self.visit("two_peaks")
        windows = self.page.each("#windows button")[1:]
        self.assertEqual(windows, "1s 5s 30s 1m 5m 30m 1h 5h 24h".split())
        for window in reversed(windows):
            self.page.click("#windows button", window)
            self.eventually(lambda: self.requested()[-1].partition("?")[2], f"last={window}")
            self.assertEqual(self.text(".failure"), "")
        self.eventually(lambda: self.text("#sections"), "No section has ended in this window.")
        covers, *_, uptime = self.facts("#summary").values()
        self.assertLessEqual(nanoseconds(covers), nanoseconds(uptime))
        self.page.click("#windows button", "Since start")
        self.eventually(lambda: self.page.each(NAMES), ["upstream"])

    def test_pause_holds_the_figures(self) -> None:
        host = self.visit("two_peaks")
        self.page.click("#pause")
        host.do("two_peaks")
        time.sleep(1.5)  # longer than a poll takes to come round
        self.assertEqual(
            (self.text("#status"), self.facts("#latency")["Calls"]), ("Paused", "1.00 k")
        )
        self.page.click("#pause")
        self.eventually(lambda: self.facts("#latency")["Calls"], "2.00 k")

    def test_waterfall_shows_the_culprit_and_what_was_omitted(self) -> None:
        slow = self.visit("slow_requests").profile()["slow"]
        self.assertTrue(any(call["omitted_calls"] for call in slow))
        self.assertTrue(any(inner["culprit"] for call in slow for inner in call["calls"]))
        slow.sort(key=lambda call: -call["duration_ns"])
        self.page.click("#slow tbody tr")
        for call in slow:
            self.assertEqual(self.text("#note"), call["note"] or "")
            culprits = [inner["name"] for inner in call["calls"] if inner["culprit"]]
            self.assertEqual(self.page.each(".culprit bdi"), culprits)
            rows = self.rows("#waterfall")
            for name in {inner["name"] for inner in [call] + call["calls"]}:
                run = [inner for inner in [call] + call["calls"] if inner["name"] == name]
                if len(run) == 1 or name not in culprits:  # a culprit leaves its run
                    self.assert_shows(rows[name]["Took"], sum(c["duration_ns"] for c in run))
                    self.assert_shows(rows[name]["Usual"], sum(c["usual_ns"] for c in run))
            omitted = f"(calls not kept: {call['omitted_calls']})"
            self.assertEqual(omitted in self.text("#waterfall"), call["omitted_calls"] > 0)
            self.page.press(DOWN)

    def test_hostile_text_stays_text(self) -> None:
        self.visit("hostile_text")
        names = self.page.each(NAMES)
        self.assertEqual(len(set(names)), 8)
        for name in (MARKUP, "</script><b>", "__proto__", "line\\x0abreak", "\\x1b[31mescape"):
            self.page.click("#sections tbody tr", name)
            self.assertTrue(self.text("#latency h2").startswith(name))
        for panel in ("#alerts", "#slow", "#note", "#active", "#threads"):
            self.assertIn("<img src=x", self.text(panel))
        self.assertEqual(self.page.each("img"), [])
        self.assertEqual(self.page.run("return document.title"), "prof")

    def test_thousands_of_sections_are_paged_and_can_be_found(self) -> None:
        self.visit("many_sections")
        self.assertEqual(self.text("#sections .more"), "Show more (3901 left)")
        self.assertLess(len(self.boxes()), 500)
        self.page.click("#sections .more")
        self.assertEqual(len(self.page.each(NAMES)), 200)
        self.page.press("/route3999")
        self.page.click("#sections tbody tr")
        self.assertTrue(self.text("#latency h2").startswith("route3999"))

    def test_says_when_there_is_no_data_or_no_server(self) -> None:
        host = self.visit()
        self.assertEqual(self.text("#sections"), "No section has ended in this window.")
        host.do("two_peaks")
        host.do("switch_off")
        self.eventually(lambda: self.facts("#summary")["Probes"], "off")
        host.stop()
        self.eventually(lambda: self.text("#status"), "Retrying")
        self.assertIn("does not answer", self.text(".failure"))
        self.assertEqual(self.page.each(NAMES), ["upstream"])

    def test_shows_a_refusal_and_recovers(self) -> None:
        self.page.open(self.visit("two_peaks").url + "/#last=soon")
        self.eventually(lambda: self.text("#status"), "Retrying")
        self.assertRegex(self.text(".failure"), "400.*soon")
        self.page.click("#windows button", "Since start")
        self.eventually(lambda: self.text("#status"), "Live")
        self.assertEqual(self.text(".failure"), "")

    def test_follows_the_colour_scheme_and_fits_a_phone(self) -> None:
        self.visit("requests", "hostile_text")
        for scheme in ("light", "dark"):
            self.page.emulate(360, 700, scheme)
            red = self.page.run("return getComputedStyle(document.body).backgroundColor").split(
                ","
            )[0]
            self.assertEqual(int(red.removeprefix("rgb(")) < 128, scheme == "dark")
            self.assertEqual(self.page.each("html", "e.scrollWidth - e.clientWidth"), [0])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
