"""The examples, used as their comments say."""

import re
import signal
import socket
import unittest

import harness
from hosts import EXAMPLES, KvServer
from readers import ROOT, calls_in_table, curl

COMMANDS = ["get", "put", "increment", "delete", "search"]


def converse(port: int, requests: bytes) -> bytes:
    """All that the server says before it hangs up."""
    with socket.create_connection(("127.0.0.1", port), harness.PATIENCE_S) as client:
        client.sendall(requests)
        with client.makefile("rb") as answers:
            return answers.read()


class Examples(unittest.TestCase):
    def test_first_example_prints_its_profile(self) -> None:
        calls = calls_in_table(harness.run([EXAMPLES / "first"]))
        self.assertEqual(calls, {"request": 1000, "format": 1000, "disk": 1000})

    def test_demo_reports_every_request_and_no_fault(self) -> None:
        output = harness.run([ROOT / "examples/demo.sh", EXAMPLES])
        sent = re.search(r"^(\d+) requests", output, re.MULTILINE)
        assert sent, output
        calls = calls_in_table(output)
        self.assertEqual(sum(calls.get(command, 0) for command in COMMANDS), int(sent[1]))
        self.assertIn("off-cpu", output)
        self.assertNotRegex(output, "warning: (abandoned|stray|dropped|setting)")

    def test_server_answers_curl_with_and_without_the_profiler(self) -> None:
        for build in "kv_server", "kv_server_unprofiled":
            with self.subTest(build), KvServer(build=build) as server:
                url = f"http://127.0.0.1:{server.port}/"
                curl("-X", "PUT", "-d", "blue", url + "sky")
                server.process.send_signal(signal.SIGUSR1)
                self.assertEqual(curl(url + "sky", url + "?blu", url + "?red"), "blue1\n0\n")
                self.assertEqual(curl("-X", "POST", url + "hits", url + "hits"), "1\n2\n")
                curl("-X", "DELETE", url + "sky")
                self.assertEqual(harness.fetch(server.port, "/sky").status, 404)

    def test_calls_equal_what_wrk_was_served(self) -> None:
        connections = 8 * KvServer.THREADS
        script = ROOT / "tests/integration/exports/post.lua"
        with KvServer() as server:
            url = f"http://127.0.0.1:{server.port}/hits"
            output = harness.run(["wrk", "-t1", f"-c{connections}", "-d1s", "-s", script, url])
            server.settle()
            profile, sections = server.json(), server.sections()
            served = int(curl(url))
        self.assertEqual(sections["increment"]["calls"], served)
        self.assertEqual(set(profile["faults"].values()), {0})
        self.assertEqual({row["name"] for row in profile["threads"]}, {"worker-0", "worker-1"})
        # wrk does not count the requests that are in flight when its time is up.
        counted = re.search(r"(\d+) requests in", output)
        assert counted and "Non-2xx" not in output, output
        self.assertIn(served - int(counted[1]), range(connections + 1))

    def test_server_answers_pipelined_requests_that_overfill_the_socket(self) -> None:
        value, gets = b"v" * 16000, 1000
        with KvServer() as server:
            harness.fetch(server.port, "/k", "PUT", body=value)
            answers = converse(
                server.port, b"GET /k HTTP/1.1\r\n\r\n" * (gets - 1) + b"GET /k HTTP/1.0\r\n\r\n"
            )
            server.settle()
            self.assertEqual(answers.count(b"\r\n\r\n" + value), gets)
            self.assertEqual(server.sections("span")["in_flight"]["calls"], 1 + gets)

    def test_server_refuses_what_it_cannot_read(self) -> None:
        with KvServer() as server:
            for head in (
                b"BREW /k HTTP/1.1",
                b"GET /\0 HTTP/1.1",
                b"PUT /k HTTP/1.1\r\nContent-Length: -1",
                b"PUT /k HTTP/1.1\r\nContent-Length: 99999999999999999999",
                b"PUT /k HTTP/1.1\r\nTransfer-Encoding: chunked",
            ):
                self.assertRegex(converse(server.port, head + b"\r\n\r\n"), b"^HTTP/1.1 400 ")
