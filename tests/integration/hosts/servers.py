"""nginx and PostgreSQL with the examples loaded, each on loopback in a scratch folder."""

import json
import os
import pwd
import re
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

from harness import Server, fetch, fetch_json, free_port, run

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Others may enter it, as both servers drop root."""
    with tempfile.TemporaryDirectory(prefix="prof-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def children(server: Server) -> set[int]:
    pid = server.process.pid
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def calls_by_name(profile: Any) -> dict[str, int]:
    return {row["name"]: row["calls"] for row in profile["sections"]}


class Nginx(Server):
    """Runs the example's nginx.conf, with each key of `edits` replaced by its value."""

    def __init__(
        self,
        folder: Path,
        build: Path,
        edits: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = folder
        self.port = free_port()
        conf = (EXAMPLES / "nginx/nginx.conf").read_text()
        for old, new in {":8080": f":{self.port}", **(edits or {})}.items():
            assert old in conf, old
            conf = conf.replace(old, new)
        (folder / "nginx.conf").write_text(conf)
        shutil.copy(build / "objs/ngx_http_prof_module.so", folder)
        nginx = shutil.which("nginx") or "/usr/sbin/nginx"
        super().__init__([nginx, "-p", folder, "-c", "nginx.conf", "-g", "daemon off;"], env)
        self.wait_until(lambda: fetch(self.port, "/prof/menu"), "nginx")

    def profile(self, options: str = "") -> Any:
        return fetch_json(self.port, f"/prof/json?{options}")

    def wrk(self, path: str) -> int:
        """Loads it for a second. Gives how many requests were answered."""
        output = run(["wrk", "-t1", "-c32", "-d1", f"http://127.0.0.1:{self.port}{path}"])
        found = re.search(r"(\d+) requests in", output)
        assert found, output
        return int(found[1])


def pg_config(option: str) -> str:
    return run(["pg_config", option]).strip()


def pg_program(name: str) -> Path:
    return Path(pg_config("--bindir"), name)


def as_ordinary_user() -> dict[str, Any]:
    """Arguments for subprocess: PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Cluster:
    """A new data folder. Other local users can reach its server, so it has a password."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.password = os.urandom(16).hex()
        self.how: dict[str, Any] = {"cwd": folder, **as_ordinary_user()}
        secret = folder / "password"
        secret.touch(0o600)
        secret.write_text(self.password)
        for path in folder, secret:
            os.chown(path, self.how.get("user", -1), -1)
        options = ["--no-sync", "--no-locale", "-EUTF8", "-Uadmin", "-Amd5", f"--pwfile={secret}"]
        run([pg_program("initdb"), *options, "data"], **self.how)


class Postgres(Server):
    """Runs a cluster with the extension that was installed under `build`/root."""

    def __init__(
        self,
        cluster: Cluster,
        build: Path,
        settings: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        root = shutil.copytree(build / "root", cluster.folder / "root", dirs_exist_ok=True)
        self.client_env = {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(free_port()),
            "PGUSER": "admin",
            "PGPASSWORD": cluster.password,
            "PGDATABASE": "postgres",
        }
        all_settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.client_env["PGPORT"],
            "unix_socket_directories": "",
            "fsync": "off",
            "autovacuum": "off",
            "extension_destdir": root,  # Debian's way to an extension that is not installed
            "shared_preload_libraries": f"{root}{pg_config('--pkglibdir')}/pg_prof",
            **(settings or {}),
        }
        options = [f"--{name}={value}" for name, value in all_settings.items()]
        command = [str(pg_program("postgres")), "-Ddata", *options]
        super().__init__(command, env, signal.SIGINT, **cluster.how)
        self.wait_until(lambda: "ready to accept connections" in self.output(), "PostgreSQL")

    def sql(self, *statements: str) -> str:
        """Runs them on one new connection, and gives their rows or raises the first error."""
        options = ["-XqAt", "-vON_ERROR_STOP=1"]
        commands = [f"--command={statement}" for statement in statements]
        return run([pg_program("psql"), *options, *commands], env=self.client_env).strip()

    def profile(self, options: str = "") -> Any:
        return json.loads(self.sql(f"SELECT prof_page('json?{options}')"))

    def pgbench(self, *options: str, script: str) -> str:
        return run([pg_program("pgbench"), "-n", "-f-", *options], script + "\n", self.client_env)
