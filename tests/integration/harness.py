"""What the integration checks share: running programs, servers on loopback, and waiting.

Put this folder on PYTHONPATH to import it.
"""

import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

T = TypeVar("T")
Command = Sequence[str | os.PathLike[str]]

# Only a hang takes this long, however busy the machine is.
PATIENCE_S = 60


def wait_until(probe: Callable[[], T | None], what: str) -> T:
    """The first true value of `probe`. An OSError, such as a refused connection, means not yet."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := probe():
                return value
        time.sleep(0.02)
    raise AssertionError(f"gave up waiting for {what}")


def free_port() -> int:
    """For a server that cannot bind port 0 and say what it got."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The caller's own, less any proxy or profiler setting, which would change the results."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PROF_") and not name.lower().endswith("_proxy")
    }
    return {**kept, **(extra or {})}


def run(command: Command, stdin: str = "", env: Mapping[str, str] | None = None, **how: Any) -> str:
    """The standard output of a command that must succeed. `how` goes to subprocess.run."""
    done = subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=environment(env),
        timeout=PATIENCE_S,
        check=False,
        **how,
    )
    if done.returncode:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def fetch(
    port: int,
    target: str,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
) -> Reply:
    """One HTTP request to loopback, on a connection of its own."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    try:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def fetch_text(port: int, target: str, token: str = "") -> str:
    """A page that must be there, and be UTF-8."""
    reply = fetch(port, target, headers={"Authorization": f"Bearer {token}"} if token else {})
    if reply.status != 200:
        raise AssertionError(f"{target} gave {reply.status}: {reply.body!r}")
    return reply.body.decode()


def fetch_json(port: int, target: str, token: str = "") -> Any:
    return json.loads(fetch_text(port, target, token))


class Server:
    """A program running in the background until `stop`, or the end of a `with` block.

    `how` goes to subprocess.Popen: `user`, `cwd` and so on.
    """

    def __init__(
        self,
        command: Command,
        env: Mapping[str, str] | None = None,
        stop_signal: int = signal.SIGTERM,
        **how: Any,
    ) -> None:
        self._stop_signal = stop_signal
        self._log = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(
            command, stdout=self._log, stderr=self._log, env=environment(env), **how
        )

    def output(self) -> str:
        """All that it has written so far, to standard output and error."""
        log = self._log.fileno()
        return os.pread(log, os.fstat(log).st_size, 0).decode(errors="backslashreplace")

    def wait_until(self, probe: Callable[[], T | None], what: str) -> T:
        """As the function, but fails at once if the server dies, and shows its output."""

        def probe_while_alive() -> T | None:
            if self.process.poll() is not None:
                raise AssertionError(f"the server ended with {self.process.returncode}")
            return probe()

        try:
            return wait_until(probe_while_alive, what)
        except AssertionError as failure:
            raise AssertionError(f"{failure}; its output:\n{self.output()}") from None

    def ask_to_stop(self) -> None:
        """Lets it stop its own children and write its last words."""
        self.process.send_signal(self._stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_S)

    def stop(self) -> None:
        self.ask_to_stop()
        self.process.kill()
        with self.process, self._log:
            pass

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
