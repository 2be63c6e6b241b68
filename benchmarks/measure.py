"""Timing whole commands, side by side."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Row(NamedTuple):
    what: str
    ours: str
    against: str  # The peer or the bound, with its figure.
    ratio: str
    target: str = ""
    met: bool | None = None


class Command(NamedTuple):
    argv: list
    cwd: Path
    env: dict
    stdin: bytes = b""
    before: object = None  # Called before each run, untimed.
    exits: tuple = (0,)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(command):
    if command.before:
        command.before()
    with tempfile.NamedTemporaryFile() as report:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _STOPWATCH, report.name, *command.argv],
            cwd=command.cwd,
            env=command.env,
            input=command.stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert done.returncode in command.exits, (command.argv, done.stdout[-2000:])
        seconds, peak = map(float, report.read().split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 1024))


def compare(*commands, runs=7, warm_up=True):
    """The median cost of each command. They take turns, so a busy spell slows them alike."""
    rounds = [[run_once(command) for command in commands] for _ in range(runs + warm_up)]
    columns = zip(*rounds[warm_up:], strict=True)
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in columns]


def ms(seconds):
    return f"{seconds * 1000:,.1f} ms" if seconds < 0.02 else f"{seconds * 1000:,.0f} ms"
