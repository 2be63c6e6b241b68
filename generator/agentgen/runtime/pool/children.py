"""Processes that the pool starts: each in a session of its own, writing to a locked log.

The child inherits the lock with the log. So "is it alive?" has an answer even after the pool
that started it was killed, and the answer does not depend on a process id not being reused.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from . import store

# This variable holds a child's log. It shows whose a process is after its parent has ended.
MARK = "AGENTGEN_POOL_LOG"

# Each signal, and the seconds that it gets. After SIGINT a host can still report its cost.
_SIGNALS = ((signal.SIGINT, 0.5), (signal.SIGTERM, 1.5), (signal.SIGKILL, 2.0))
_PR_SET_CHILD_SUBREAPER = 36

_started: dict[int, subprocess.Popen[bytes]] = {}
forked: set[int] = set()  # The driver's own copies, which are nobody's orphans.
_stopping: dict[Child, _Stop] = {}
_adopts_orphans = False


class _Row(NamedTuple):
    parent: int
    group: int
    is_zombie: bool


class Child:
    """One that is never started stands for what an earlier pool left, or for all with its mark."""

    def __init__(self, log: str, pid: int | None = None) -> None:
        self.log = log
        self.pid = pid
        self._process: subprocess.Popen[bytes] | None = None

    def start(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        stdin: str | int = os.devnull,
        inherited: Sequence[int] = (),
        fence: Callable[[], None] | None = None,
    ) -> None:
        """`stdin` is a path, or a descriptor, which is closed here. See `Job` for `fence`."""
        env = {**env, "PWD": cwd, MARK: self.log}
        with open(stdin, "rb", 0) as source, open(self.log, "ab", 0) as log:
            store.try_lock(log.fileno(), fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=source,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=inherited,
                preexec_fn=fence,
            )
        self.pid = self._process.pid
        _started[self.pid] = self._process

    @property
    def code(self) -> int | None:
        return self._process.returncode if self._process else None

    def is_alive(self) -> bool:
        """As of the last `reap`."""
        return self.code is None if self._process else store.is_locked(self.log)

    def output(self, last: int = 0) -> str:
        """All of the log, or its last bytes."""
        return read_end(self.log, last)

    def stop(self, folder: str | None = None) -> None:
        """Begin to end the process and all that it started. `reap` carries this on.

        Marked processes that work in `folder` are ended too, even if they do not descend from us.
        """
        has_left_nothing = self.code is not None and not folder and _has_no_orphans()
        if self in _stopping or has_left_nothing:
            return
        # The id of a process that is long gone may be another's by now.
        is_ours = self._process is not None or self.is_alive()
        _stopping[self] = _Stop(self.log, self.pid if is_ours else None, folder)
        reap()

    def is_gone(self) -> bool:
        """After `stop`: whether nothing is left that a signal could end."""
        return self not in _stopping

    def kill(self) -> None:
        """Stop it, and wait."""
        self.stop()
        while not self.is_gone():
            time.sleep(0.01)
            reap()


class _Stop:
    """Sends harder signals to a tree. Hosts give commands their own groups, which killpg misses."""

    def __init__(self, mark: str, group: int | None, folder: str | None) -> None:
        self._mark = os.fsencode(f"{MARK}={mark}")
        self._group = group
        self._folder = folder
        self._tree: set[int] = set()
        self._signalled: set[int] = set()
        self._signals = list(_SIGNALS)
        self._since = time.monotonic()

    def is_over(self, table: dict[int, _Row]) -> bool:
        """Signal the processes that are due for it, and say whether anything is left to do."""
        roots = {pid for pid, row in table.items() if pid in self._tree or row.group == self._group}
        # No environment is read but those of our descendants (see `adopt_orphans`) and in `folder`.
        ours = _with_descendants({os.getpid()}, table) - {os.getpid(), *_started}
        if self._folder:
            ours |= set(filter(self._is_in_folder, table))
        self._tree = _with_descendants(roots | set(filter(self._is_marked, ours)), table)
        if time.monotonic() > self._since + self._signals[0][1]:
            del self._signals[0]
            self._signalled = set()
            self._since = time.monotonic()
        if not self._tree or not self._signals:
            return True
        # A parent goes first, or it could carry on as if its command had ended by itself.
        due = self._tree - self._signalled
        for pid in sorted(due, key=lambda pid: (table[pid].parent in due, pid)):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, self._signals[0][0])
        self._signalled |= self._tree
        return False

    def _is_in_folder(self, pid: int) -> bool:
        try:
            return f"{os.readlink(f'/proc/{pid}/cwd')}/".startswith(f"{self._folder}/")
        except OSError:
            return False

    def _is_marked(self, pid: int) -> bool:
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                return self._mark in file.read().split(b"\0")
        except OSError:
            return False


def read_end(path: str, size: int = 0) -> str:
    """The last bytes of a file, or with no size all of them. A missing file is empty."""
    try:
        with open(path, "rb") as file:
            if size:
                file.seek(max(0, os.fstat(file.fileno()).st_size - size))
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""


def adopt_orphans() -> None:
    """On Linux, what a worker leaves in the background comes to us, so that we can end it."""
    global _adopts_orphans
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):  # Python can be built without ctypes.
            import ctypes

            _adopts_orphans = not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _has_no_orphans() -> bool:
    """Whether we surely have no child but those we started. This is far quicker than the table."""
    try:
        with open(f"/proc/self/task/{os.getpid()}/children", "rb", 0) as file:
            pids = set(map(int, file.read().split()))
    except OSError:
        return False
    return _adopts_orphans and pids <= {*_started, *forked}


def reap() -> None:
    """Carry on each stop that has begun, and note which children have ended."""
    if _stopping:
        table = _process_table()
        for child, stop in list(_stopping.items()):
            if stop.is_over(table):
                del _stopping[child]
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                break
            forked.discard(pid)
            if pid in _started:
                _started.pop(pid).returncode = os.waitstatus_to_exitcode(status)


def finish() -> None:
    """Wait for every stop that has begun."""
    for child in list(_stopping):
        child.kill()


def tree_of(pid: int) -> set[int]:
    return _with_descendants({pid}, _process_table())


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _with_descendants(roots: set[int], table: dict[int, _Row]) -> set[int]:
    """Those that live. A zombie is still their link, since it keeps them until its threads end."""
    tree = set(roots)
    while roots:
        roots = {pid for pid, row in table.items() if row.parent in roots} - tree
        tree |= roots
    return {pid for pid in tree if pid in table and not table[pid].is_zombie}


def _process_table() -> dict[int, _Row]:
    rows = []
    if sys.platform == "linux":
        for pid in filter(str.isdecimal, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
                rows.append([pid.encode(), *file.read().rpartition(b")")[2].split()[:3]])
    else:
        ps = subprocess.run(["ps", "-A", "-o", "pid=,stat=,ppid=,pgid="], capture_output=True)
        rows = [line.split() for line in ps.stdout.splitlines()]
    table = {}
    for number, state, parent, group in (row for row in rows if len(row) == 4):
        table[int(number)] = _Row(int(parent), int(group), state.startswith(b"Z"))
    return table
