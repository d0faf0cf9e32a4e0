"""Each way of installing prof, from a fresh clone, ends with a program printing its report."""

import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

import harness

APP = Path(__file__).resolve().parent / "app"
CHECKOUT = APP.parents[3]
HEADERS = ["prof.h", "prof_impl.h"]
VERSION = re.findall(r'#define PROF_VERSION "(.*)"', (CHECKOUT / "prof.h").read_text())[0]


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs it free of the settings of the make that runs this, and of its user's git."""
    return harness.run(["env", "-i", f"PATH={os.environ['PATH']}", *command], cwd=cwd)


def files_under(root: Path) -> dict[str, bytes]:
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


class Installing(unittest.TestCase):
    repository: Path

    @classmethod
    def setUpClass(cls) -> None:
        """Commits the checkout as it stands, so that uncommitted changes are tested too."""
        cls.repository = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "prof"
        shutil.copytree(CHECKOUT, cls.repository, ignore=shutil.ignore_patterns(".git", "build"))
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for step in ("init --initial-branch=main", "add .", "commit --message=Test"):
            run(*git, *step.split(), cwd=cls.repository)

    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.clone = self.scratch / "clone"
        self.prefix = self.scratch / "a prefix"
        self.app = self.scratch / "app"
        run("git", "clone", self.repository, self.clone)
        shutil.copytree(APP, self.app)

    def make(self, *arguments: str) -> None:
        run("make", *arguments, cwd=self.clone)

    def install(self) -> None:
        self.make("install", f"PREFIX={self.prefix}")

    def configure(self, *settings: str) -> None:
        run("cmake", "-B", "build", *settings, cwd=self.app)

    def pkg_config(self, *options: str) -> list[str]:
        setting = f"PKG_CONFIG_LIBDIR={self.prefix}/share/pkgconfig"
        return shlex.split(run(setting, "pkg-config", *options, "prof"))

    def assert_reports(self, program: Path) -> None:
        output = run(program)
        self.assertIn(f"prof {VERSION}\n", output)
        self.assertRegex(output, r"(?m)^ *greeting +1 ")

    def assert_reports_by_cc(self, *flags: str) -> None:
        run("cc", "main.c", "prof.c", *flags, "-o", "app", cwd=self.app)
        self.assert_reports(self.app / "app")

    def assert_reports_by_cmake(self, *settings: str) -> None:
        self.configure(*settings)
        run("cmake", "--build", "build", cwd=self.app)
        self.assert_reports(self.app / "build/app")

    def test_two_copied_files_are_enough(self) -> None:
        for header in HEADERS:
            shutil.copy(self.clone / header, self.app)
        self.assert_reports_by_cc("-I.", "-pthread")

    def test_pkg_config_finds_an_installation(self) -> None:
        self.install()
        shutil.rmtree(self.clone)
        self.assertEqual(self.pkg_config("--modversion"), [VERSION])
        self.assert_reports_by_cc(*self.pkg_config("--cflags", "--libs"))

    def test_destdir_stages_files_that_work_at_the_prefix(self) -> None:
        self.make("install", f"PREFIX={self.prefix}", f"DESTDIR={self.scratch}/stage")
        self.assertFalse(self.prefix.exists())
        shutil.move(f"{self.scratch}/stage{self.prefix}", self.prefix)
        self.assert_reports_by_cc(*self.pkg_config("--cflags", "--libs"))

    def test_all_can_read_an_installation_whatever_the_umask(self) -> None:
        self.addCleanup(os.umask, os.umask(0o077))
        self.install()
        modes = {path.stat().st_mode & 0o777 for path in self.prefix.rglob("*")}
        self.assertEqual(modes, {0o644, 0o755})

    def test_uninstall_removes_prof_alone(self) -> None:
        self.install()
        (self.prefix / "include/other.h").touch()
        self.make("uninstall", f"PREFIX={self.prefix}")
        self.assertEqual(list(files_under(self.prefix)), ["include/other.h"])

    def test_find_package_finds_an_installation_that_has_moved(self) -> None:
        self.install()
        moved = self.prefix.rename(self.scratch / "moved")
        self.assert_reports_by_cmake(
            f"-DCMAKE_PREFIX_PATH={moved}", f"-DWANTED_VERSION={VERSION};EXACT"
        )

    def test_find_package_takes_only_compatible_versions(self) -> None:
        verdicts = {
            "0.2.3": {"0.2": True, "0.2.4": False, "0.1": False, "0.1...0.2.3": True},
            "2.3.4": {"2.1": True, "2.4": False, "1": False, "1...<3": True, "1...<2.3.4": False},
        }
        for installed, accepts in verdicts.items():
            self.make("install", f"PREFIX={self.prefix}", f"VERSION={installed}")
            for wanted, accepted in accepts.items():
                settings = f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DWANTED_VERSION={wanted}"
                with self.subTest(installed=installed, wanted=wanted):
                    if accepted:
                        self.configure(*settings)
                    else:
                        with self.assertRaisesRegex(AssertionError, f"version: {installed}"):
                            self.configure(*settings)

    def test_cmake_installs_the_same_files_as_make(self) -> None:
        self.install()
        by_make = self.prefix.rename(self.scratch / "by make")
        run("cmake", "-B", "build", cwd=self.clone)
        run("cmake", "--install", "build", "--prefix", self.prefix, cwd=self.clone)
        self.assertEqual(files_under(self.prefix), files_under(by_make))

    def test_cmake_spares_the_makefile(self) -> None:
        with self.assertRaisesRegex(AssertionError, "would overwrite"):
            run("cmake", ".", cwd=self.clone)
        run("git", "diff", "--exit-code", cwd=self.clone)

    def test_fetch_content_builds_and_installs_only_the_app(self) -> None:
        self.assert_reports_by_cmake(f"-DREPOSITORY={self.repository.as_uri()}")
        run("cmake", "--install", "build", "--prefix", self.prefix, cwd=self.app)
        self.assertEqual(list(files_under(self.prefix)), ["bin/app"])

    def test_the_tarball_installs_and_runs_the_demo(self) -> None:
        self.make("dist")
        run("tar", "xzf", self.clone / f"build/prof-{VERSION}.tar.gz", cwd=self.scratch)
        shutil.rmtree(self.clone)
        (self.scratch / f"prof-{VERSION}").rename(self.clone)
        self.install()
        self.assert_reports_by_cc(*self.pkg_config("--cflags", "--libs"))
        self.assertRegex(run("make", "demo", cwd=self.clone), r"calls .* p99")


if __name__ == "__main__":
    unittest.main()
