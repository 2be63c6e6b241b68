"""Windows, as far as Linux can give it: its Python under Wine, and PowerShell."""

import fcntl
import re
import shutil
import subprocess

import pytest

from harness.machine import REPO

CACHE = (REPO / ".cache").resolve() / "windows"
PYTHON = CACHE / "python/python.exe"
PWSH = CACHE / "pwsh/bin/pwsh"
WINE_ENV = {"WINEPREFIX": str(CACHE / "wine"), "WINEDEBUG": "-all"}

needs_windows = pytest.mark.skipif(
    not (PYTHON.exists() and shutil.which("wine")),
    reason="scripts/setup installs these only on Linux x86-64 with micromamba",
)


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Windows:
    """Runs Windows Python on a machine, with this checkout's agentgen installed."""

    def __init__(self, machine):
        self.machine = machine
        self.site = machine.home / "site"
        package = self.site / "agentgen"
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPO / "generator/agentgen", package, ignore=ignore)
        for name in ("agents", "commands", "templates"):
            shutil.copytree(REPO / name, package / name, ignore=ignore)
        # Wine's own profile is shared between tests, and it overrides an inherited USERPROFILE.
        profile = windows_path(machine.home / "profile")
        (self.site / "sitecustomize.py").write_text(
            f"import os\nos.environ['USERPROFILE'] = {profile!r}\n"
        )
        with open(CACHE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # The first start makes Wine's C: drive.
            if not (CACHE / "wine/system.reg").exists():
                env = machine.env | WINE_ENV
                subprocess.run(["wineboot"], env=env, capture_output=True, timeout=280)

    def python(self, *arguments, env=None, **options):
        own = {**WINE_ENV, "PYTHONPATH": windows_path(self.site), **(env or {})}
        done = self.machine.run("wine", PYTHON, *arguments, env=own, **options)
        # Wine's other processes share the pipe, and now and then one crashes. A crash of Python's
        # would still show in the exit code.
        done.stderr = re.sub(r"(?m)^wine: .*\n", "", done.stderr)
        return done

    def agentgen(self, *arguments, **options):
        return self.python("-m", "agentgen", *arguments, **options)
