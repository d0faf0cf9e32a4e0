"""Headless Chromium, driven through chromedriver with the W3C WebDriver protocol."""

import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
from typing import Any

BACKSPACE, ENTER, ESCAPE = "\ue003", "\ue007", "\ue00c"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise FileNotFoundError(f"{name} is not on PATH")
    return path


class Browser:
    def __init__(self) -> None:
        options = {
            "binary": program("chromium"),
            "args": FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []),
        }
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.driver = subprocess.Popen(
            [program("chromedriver"), "--port=0"],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "TMPDIR": self.scratch.name},  # Chromium leaves folders behind
        )
        self.session = "/session"
        try:
            self.port = self._driver_port()
            reply = self.call("", capabilities={"alwaysMatch": wanted})
        except BaseException:
            self._stop_driver()
            raise
        self.session += "/" + reply["sessionId"]

    def _driver_port(self) -> int:
        assert self.driver.stdout
        for line in self.driver.stdout:
            if started := re.search(r"successfully on port (\d+)", line):
                return int(started[1])
        raise RuntimeError("chromedriver did not start")

    def _stop_driver(self) -> None:
        with self.scratch, self.driver:
            self.driver.terminate()

    def close(self) -> None:
        try:
            self.call("", method="DELETE")
        finally:
            self._stop_driver()

    def call(self, command: str, method: str = "POST", **arguments: Any) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            body = json.dumps(arguments) if method == "POST" else None
            connection.request(method, self.session + command, body)
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"{command} {arguments}: {value['message']}")
        return value

    def open(self, url: str) -> None:
        self.call("/url", url="about:blank")  # or a change of fragment alone would not reload
        self.call("/url", url=url)

    def run(self, script: str, *arguments: Any) -> Any:
        return self.call("/execute/sync", script=script, args=arguments)

    def each(self, selector: str, expression: str = "e.textContent") -> list[Any]:
        """The value of a JavaScript expression for each element `e` that matches."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return list(self.run(script, selector))

    def click(self, selector: str, text: str = "") -> None:
        """Clicks, with the mouse, the first match whose text starts with `text`."""
        element = self.run(
            """const e = [...document.querySelectorAll(arguments[0])]
                   .find(e => e.textContent.startsWith(arguments[1]));
               e?.scrollIntoView({block: 'center'});
               return e""",
            selector,
            text,
        )
        if not element:
            raise LookupError(f"no {selector} starts with {text!r}")
        self.call(f"/element/{next(iter(element.values()))}/click")

    def press(self, keys: str) -> None:
        """Types into whatever has the focus."""
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def emulate(self, width: int, height: int, scheme: str) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=screen)
        self.call("/goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params=media)

    def errors(self) -> list[str]:
        """The console's errors since the last call: exceptions, and what the CSP refused."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]
