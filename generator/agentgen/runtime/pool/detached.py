"""Drives a run in a background process that outlives the shell call that started it."""

from __future__ import annotations

import contextlib
import os
import traceback
from collections.abc import Callable, Sequence

from ..errors import UserError
from . import store
from .events import Event
from .scheduler import Scheduler
from .views import View

_READY = b"\n"


class _StartupPipe(View):
    """Sends the parent one line: an empty one at the driver's first event, or else an error."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor

    def event(self, event: Event, scheduler: Scheduler, skipped: Sequence[str]) -> None:
        self.send_once(_READY)

    def tick(self, scheduler: Scheduler) -> None:
        self.send_once(_READY)

    def send_once(self, line: bytes) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(BrokenPipeError):  # The host has killed the shell call.
                os.write(self._descriptor, line)
            os.close(self._descriptor)
            self._descriptor = None


def start_driver(run: store.Run, drive: Callable[[View], object]) -> None:
    """Call `drive` in a daemon that inherits the lock of `run`. Raise UserError if it fails early.

    On return the stored definition and journal include a resumed run's edits, so they can be read.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        os.close(reader)
        _run_daemon(run, drive, _StartupPipe(writer))
    os.close(writer)
    run.unlock()
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        line = pipe.readline()
    if line != _READY:
        cause = line.decode(errors="replace").strip() or f"see {run.path('logs', 'pool.log')}"
        raise UserError(f"run {run.id} did not start: {cause}")


def _run_daemon(run: store.Run, drive: Callable[[View], object], pipe: _StartupPipe) -> None:
    try:
        os.setsid()
        if os.fork():  # A host may kill the whole process tree of a shell call that it stops.
            return
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        log = os.open(run.path("logs", "pool.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.dup2(log, 1)
        os.dup2(log, 2)
        drive(pipe)
    except Exception as error:
        traceback.print_exc()
        if isinstance(error, (UserError, OSError)):
            pipe.send_once(f"{' '.join(str(error).split())}\n".encode(errors="replace"))
    finally:
        os._exit(0)
