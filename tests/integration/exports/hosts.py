"""The programs that hold the profiler, started from the folder that EXAMPLES names."""

import os
import re
from pathlib import Path
from typing import Any, Mapping, Sequence

import harness

EXAMPLES = Path(os.environ["EXAMPLES"])
TOKEN = "exports-test-token"


class Host(harness.Server):
    """A server that prints its ports."""

    token = ""

    def announced(self, what: str) -> int:
        line = re.compile(rf"^{what} (\d+)\n", re.MULTILINE)
        return int(self.wait_until(lambda: line.search(self.output()), what)[1])

    @property
    def admin_port(self) -> int:
        return self.announced("admin port")

    def url(self, page: str) -> str:
        credentials = f"prof:{self.token}@" if self.token else ""
        return f"http://{credentials}127.0.0.1:{self.admin_port}/{page}"

    def page(self, page: str) -> str:
        return harness.fetch_text(self.admin_port, "/" + page, self.token)

    def json(self, page: str = "json") -> Any:
        return harness.fetch_json(self.admin_port, "/" + page, self.token)

    def sections(self, kind: str = "section") -> dict[str, Any]:
        return {row["name"]: row for row in self.json()["sections"] if row["kind"] == kind}


class NamesHost(Host):
    def __init__(self, names: Sequence[bytes]) -> None:
        super().__init__([EXAMPLES / "names_host", TOKEN, *(name.hex() for name in names)])
        self.token = TOKEN


class KvServer(Host):
    THREADS = 2

    def __init__(
        self, token: str = "", env: Mapping[str, str] | None = None, build: str = "kv_server"
    ) -> None:
        super().__init__(
            [EXAMPLES / build, "-p", "0", "-t", str(self.THREADS), "-a", "127.0.0.1:0"],
            {"KV_ADMIN_TOKEN": token, **(env or {})},
        )
        self.token = token
        self.port = self.announced("port")
        self._descriptors_with_no_client = self._descriptors()

    def _descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def _is_idle(self) -> bool:
        if self._descriptors() > self._descriptors_with_no_client:
            return False
        innermost = [thread["sections"][-1]["name"] for thread in self.json()["active"]]
        return innermost == ["poll"] * self.THREADS

    def settle(self) -> None:
        """Waits until the clients have gone, after which the figures stand still."""
        self.wait_until(self._is_idle, "the workers to go idle")

    def exercise(self, keys: int) -> None:
        """Puts each key, gets it twice, and searches once."""
        for key in range(keys):
            harness.fetch(self.port, f"/{key}", "PUT", body=b"v" * key)
            harness.fetch(self.port, f"/{key}")
            harness.fetch(self.port, f"/{key}")
        harness.fetch(self.port, "/?v")
        self.settle()
