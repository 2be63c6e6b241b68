"""Runs a slow step, such as one with git, in a copy of the driver's process.

The copy leaves the driver's session, so neither Ctrl-C nor a killed driver stops it half way. It
keeps a lock instead, and the next driver waits for that before it repeats the step.
"""

from __future__ import annotations

import fcntl
import json
import os
import signal
from collections.abc import Callable
from typing import cast

from ..errors import UserError
from . import children, events
from .events import Outcome


class Forks:
    def __init__(self, lock: str) -> None:
        self._lock = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._pipes: dict[int, tuple[str, bytearray]] = {}  # The task, and what it has sent.

    def start(self, task: str, step: Callable[[], events.Result]) -> None:
        ours, theirs = os.pipe()
        pid = os.fork()
        if not pid:
            try:
                self._leave_the_driver(theirs)
                with open(theirs, "w") as pipe:
                    json.dump(events.encode(_result(task, step)), pipe)
            finally:
                os._exit(0)
        children.forked.add(pid)
        os.close(theirs)
        os.set_blocking(ours, False)
        self._pipes[ours] = (task, bytearray())

    def _leave_the_driver(self, pipe: int) -> None:
        """Whoever waits for the driver's lock, its output or its sockets must not wait for us."""
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        inherited = {int(name) for name in os.listdir("/dev/fd")}
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in inherited - {pipe, self._lock, nothing}:
            os.dup2(nothing, descriptor, inheritable=descriptor <= 2)

    def descriptors(self) -> list[int]:
        return list(self._pipes)

    def poll(self) -> list[events.Result]:
        results = []
        for pipe, (task, received) in list(self._pipes.items()):
            if _read_to_the_end(pipe, received):
                del self._pipes[pipe]
                os.close(pipe)
                results.append(_decoded(task, received))
        return results

    def close(self) -> None:
        for descriptor in (*self._pipes, self._lock):
            os.close(descriptor)


def _read_to_the_end(pipe: int, received: bytearray) -> bool:
    """Add what there is to read, and say whether that was all."""
    try:
        while True:
            piece = os.read(pipe, 65536)
            if not piece:
                return True
            received.extend(piece)
    except BlockingIOError:
        return False


def _result(task: str, step: Callable[[], events.Result]) -> events.Result:
    try:
        return step()
    except (UserError, OSError) as error:
        return events.Broke(task, Outcome.RETRY, str(error))
    except Exception as error:
        return events.Broke(task, Outcome.FATAL, f"internal error, {error!r}")


def _decoded(task: str, received: bytearray) -> events.Result:
    try:
        return cast(events.Result, events.decode(json.loads(received)))
    except ValueError:
        return events.Broke(task, Outcome.FATAL, "a git step of the pool was killed")
