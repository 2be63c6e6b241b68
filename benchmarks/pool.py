"""The pool: on the real hosts against the lower bound, and its own overhead."""

import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from measure import Command, Row, compare, ms, run_once

# isort: split
from harness.machine import AGENTGEN, REPO, Machine
from harness.model import Model
from harness.screen import Screen

# This module's name hides tests/pool, which has the scripted workers.
sys.path.append(str(REPO / "tests/pool"))
from support import (
    DONE,
    MAIN,
    Workers,
    init,
    start_pool,
    status,
    task,
    until,
    worktree_of,
    write,
    write_tasks,
)

# 14 independent tasks, then a chain of 6; 5 slots and 3 s a task. The chain is the bound.
FREE, CHAIN, RUNS = 14, 6, 5
WORK, BOUND = 3.0, 18.0
CHECK = 0.2  # With worktrees, each task of the chain also has to pass this before the next starts.
BLOCKING = """#!/bin/sh\ncase "$*" in *stream-json*) exec sleep 3600;; esac\n"""
TRIVIAL = """#!/bin/sh\necho '{"type": "result", "result": "POOL_RESULT: done"}'\n"""


def run():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        yield from measure_signal(Machine(root / "calls"))
        yield from trivial_workers(Machine(root / "trivial"))
        with Model() as model:
            yield from claude_code(Graph(Machine(root / "claude"), model))
            for version in (1, 2):
                yield from opencode(Graph(Machine(root / f"opencode-{version}"), model), version)


def command(machine, *argv, **options):
    program = shutil.which(str(argv[0]), path=machine.env["PATH"])
    return Command([program, *argv[1:]], machine.project, machine.env, **options)


def measure_signal(machine):
    """Time `pool signal` against a live run of each size."""
    helper = ("python3", "-I", "-S", MAIN, "pool")
    (machine.bin / "claude").write_text(BLOCKING)
    (machine.bin / "claude").chmod(0o755)
    calls, drivers = [], []
    try:
        for count in (100, 10_000):
            tasks = (task(f"t{n}", prompt="x" * 1200) for n in range(count))
            write_tasks(machine, *tasks, name=f"{count}.json")
            drivers.append(start_pool(machine, "run", f"{count}.json"))
            run_id = re.match(r"Run (\S+):", drivers[-1].stdout.readline())[1]
            until(Path(status(machine, run_id)["folder"], "t0.running").exists)
            # A stale attempt's signal takes the whole path and leaves the task running.
            signal = ("signal", "t0", "done", "--run", run_id, "--attempt", "9")
            calls.append(command(machine, *helper, *signal))
        costs = compare(command(machine, *helper[:3], "-c", ""), *calls, runs=31)
    finally:
        for driver in drivers:
            driver.terminate()
            driver.communicate()
    bare, small, large = (cost.seconds for cost in costs)
    yield at_most("pool signal, 100 tasks", ms(small), f"bare Python {ms(bare)}", small / bare, 6)
    yield at_most("pool signal, 10,000 tasks", ms(large), f"100: {ms(small)}", large / small, 2)


def trivial_workers(machine):
    (machine.bin / "claude").write_text(TRIVIAL)
    (machine.bin / "claude").chmod(0o755)
    for count in (1000, 10_000):
        write_tasks(machine, *(task(f"t{n}") for n in range(count)), name=f"{count}.json")
    ours = [command(machine, AGENTGEN, "pool", "run", f"{n}.json") for n in (1000, 10_000)]
    peer = command(machine, "parallel", "--will-cite", "-j5", "claude", stdin=b"x\n" * 1000)
    small, large, theirs = (cost.seconds for cost in compare(*ours, peer, runs=3, warm_up=False))
    what, ratio = "pool run, 1,000 trivial tasks", theirs / small
    yield Row(
        what, ms(small), f"GNU parallel {ms(theirs)}", f"{ratio:.1f}x faster", "2x", ratio >= 2
    )
    what = "pool run, 10,000 trivial tasks"
    yield at_most(what, ms(large), f"1,000: {ms(small)}", large / small, 12)


def work(request, launch):
    time.sleep(WORK)
    return f"{'y' * 2000}\n{DONE}"


def edit(request, launch):
    """It takes as long as `work`, and leaves a file to merge."""
    if request.turn:
        return work(request, launch)
    folder = worktree_of(request)
    return write(request, folder / f"{folder.name}.txt", "made\n")


class Graph:
    """The 20 tasks, in a project of their own on the real hosts."""

    def __init__(self, machine, model):
        self.machine, self.model = machine, model
        self.tasks = [task(f"free{n}", prompt="x" * 1200) for n in range(FREE)]
        for n in range(CHAIN):
            self.tasks.append(task(f"chain{n}", *[f"chain{n - 1}"][:n], prompt="x" * 1200))
        machine.add_hosts(model)
        init(machine)
        write_tasks(machine, *self.tasks)
        # git rereads, at every call, each file that is from the same second as its index.
        # No project that people work in is that young.
        time.sleep(1)
        machine.commit()

    def script(self, play):
        self.workers = Workers(self.model, {one["id"]: play for one in self.tasks})

    def timed(self, *argv, runs=RUNS, play=work):
        times = []
        for _ in range(runs):
            self.script(play)
            times.append(run_once(command(self.machine, *argv)).seconds)
            assert status(self.machine)["done"] == len(self.tasks)
        return statistics.median(times)

    def pool_run(self, host, title, target, megabytes=None):
        argv = (AGENTGEN, "pool", "run", "tasks.json", "--host", host)
        with PeakMemory() as memory:  # A run of its own, since sampling slows the hosts.
            self.timed(*argv, runs=1)
        yield against_bound(f"pool run on {title}", self.timed(*argv), target)
        row = Row("  peak memory, all processes", f"{memory.megabytes:,.0f} MB", "", "")
        if megabytes:
            row = row._replace(target=f"under {megabytes} MB", met=memory.megabytes < megabytes)
        yield row

    def with_worktrees(self, host, title, target=None, runs=RUNS):
        argv = (AGENTGEN, "pool", "run", "tasks.json", "--host", host, "--isolation", "worktree")
        seconds = self.timed(*argv, "--check", f"sleep {CHECK}", runs=runs, play=edit)
        branch = status(self.machine)["branch"]
        merged = self.machine.run("git", "diff", "--name-only", "main", branch).stdout.split()
        assert len(merged) == len(self.tasks)
        what = f"pool run on {title} with worktrees and a check"
        return against_bound(what, seconds, target, BOUND + CHAIN * CHECK)

    def requests(self, most):
        count = len(self.workers.others)
        return Row("  coordinator requests", str(count), "", "", f"at most {most}", count <= most)


def claude_code(graph):
    slash = ("claude", "-p", "/agent-pool tasks.json")
    graph.machine.trust()
    yield against_bound("/agent-pool with the mod", graph.timed(*slash), 1.08)
    yield graph.requests(most=1)
    yield from graph.pool_run("claude", "Claude Code", 1.10)
    yield graph.with_worktrees("claude", "Claude Code", 1.5)


def opencode(graph, version):
    title = f"OpenCode {version}"
    if version == 2:
        graph.machine.use_opencode_2()
    yield from graph.pool_run("opencode", title, 1.25, megabytes=800)
    yield graph.with_worktrees("opencode", title, runs=1)

    graph.script(work)
    with Screen(graph.machine, "opencode", *(["--standalone"] if version == 2 else [])) as screen:
        screen.wait("ctrl+p")
        screen.enter("/agent-pool tasks.json ", lambda: graph.workers.launches)
        screen.wait(f"{len(graph.tasks)} total, {len(graph.tasks)} done")
    journal = Path(status(graph.machine)["folder"], "journal.jsonl").read_text().splitlines()
    first, last = (json.loads(line)["at"] for line in (journal[0], journal[-1]))
    yield against_bound(f"/agent-pool on {title}", last - first)
    yield graph.requests(most=0)


def at_most(what, ours, against, ratio, target):
    if target is None:
        return Row(what, ours, against, f"{ratio:.2f}x")
    return Row(what, ours, against, f"{ratio:.2f}x", f"at most {target:g}x", ratio <= target)


def against_bound(what, seconds, target=None, bound=BOUND):
    figures = (f"{seconds:.1f} s", f"bound {bound:g} s", seconds / bound)
    return at_most(f"{what}, 20 tasks", *figures, target)


class PeakMemory:
    """The largest sum of our descendants' proportional set sizes, sampled twice a second."""

    def __enter__(self):
        self.megabytes, self._stop = 0.0, threading.Event()
        threading.Thread(target=self._sample, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stop.set()

    def _sample(self):
        while not self._stop.wait(0.5):
            table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
            rows = [line.split() for line in table.splitlines()]
            pids, total = [str(os.getpid())], 0
            for parent in pids:
                pids += [pid for pid, other in rows if other == parent]
            for pid in pids[1:]:
                with contextlib.suppress(OSError, TypeError):  # It has just ended.
                    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                    total += int(re.search(r"Pss: +(\d+)", rollup)[1])
            self.megabytes = max(self.megabytes, total / 1024)
