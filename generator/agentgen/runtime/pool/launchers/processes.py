"""One headless host process for each job."""

from __future__ import annotations

import shutil
import time

from ...errors import UserError
from .. import children
from . import Ending, Job, Kind, Launcher, checkpoints, logs

# After its verdict, a host gets this many seconds to end by itself.
_LINGER = 1.5


def program_of(name: str) -> str:
    program = shutil.which(name)
    if not program:
        raise UserError(f"{name} is not on PATH; install it, or choose another with --host")
    return program


class Worker:
    """A host's process, and what its log has said so far. Each host fills this in."""

    def __init__(self, job: Job, pid: int | None = None) -> None:
        self.job = job
        self.child = children.Child(job.log, pid)
        self.follower = logs.Follower(job.log)
        self.is_stopped = False  # By us, so its exit code says nothing.
        self.stop_at = float("inf")

    def take(self, record: logs.Record) -> None:
        """Note the next record of the log."""
        raise NotImplementedError

    def ending(self) -> Ending:
        """INTERRUPTED, if the log holds no result."""
        raise NotImplementedError

    def is_hopeless(self) -> bool:
        """Whether the host is retrying an error that the pool should deal with."""
        return False

    def could_not_continue(self) -> bool:
        """Once it has ended: whether the host had lost the job's conversation."""
        return False

    def advance(self) -> None:
        """Called while the process lives, after the new records have been taken."""

    def release(self) -> None:
        """Called once the process has ended."""

    def linger(self) -> None:
        """The verdict is in. Whatever is still running a moment from now is stopped."""
        self.stop_at = min(self.stop_at, time.monotonic() + _LINGER)

    def stop(self) -> None:
        self.is_stopped = self.is_stopped or self.child.is_alive()
        self.child.stop()


class Processes(Launcher):
    head_start = 0.5
    poll_every = 0.02  # No descriptor announces a line in a log, and the host may wait for a reply.

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.folder = folder
        self._workers: dict[str, Worker] = {}
        self._leaving: set[Worker] = set()  # Those whose stop has begun.

    def _worker(self, job: Job, pid: int | None = None) -> Worker:
        raise NotImplementedError

    def _spawn(self, job: Job) -> Worker:
        """Start the job's process. Raises OSError or UserError."""
        raise NotImplementedError

    def start(self, job: Job) -> int | None:
        try:
            worker = self._spawn(job)
        except (OSError, UserError) as error:
            self._end(job, Ending(Kind.FATAL, f"{self.name} could not be started: {error}"))
            return None
        self._workers[job.log] = worker
        return worker.child.pid

    def adopt(self, job: Job, pid: int | None) -> None:
        """Alive or not, the worker's log has its result."""
        if checkpoints.exist(job):
            super().adopt(job, pid)  # The worker was no process of its own.
        else:
            self._workers[job.log] = self._worker(job, pid)

    def stop(self, job: Job) -> None:
        if job.log in self._workers:
            self._begin_stop(self._workers[job.log])

    def close(self) -> None:
        for worker in self._workers.values():
            self._begin_stop(worker)
        children.finish()

    def _begin_stop(self, worker: Worker) -> None:
        if worker not in self._leaving:
            self._leaving.add(worker)
            worker.stop()

    def _advance(self) -> None:
        children.reap()
        for worker in list(self._workers.values()):
            if not worker.child.is_alive() or time.monotonic() > worker.stop_at:
                self._begin_stop(worker)  # With all that it left in the background.
            is_gone = worker in self._leaving and worker.child.is_gone()
            for record in worker.follower.new_records():
                worker.take(record)
            if is_gone:
                self._finish(worker)
            elif worker.is_hopeless():
                self._begin_stop(worker)
            elif worker not in self._leaving:
                worker.advance()

    def _finish(self, worker: Worker) -> None:
        del self._workers[worker.job.log]
        self._leaving.remove(worker)
        worker.release()
        has_failed = worker.child.code is not None and not worker.is_stopped
        if has_failed and worker.could_not_continue():
            self._start_cold(worker)
            return
        ending = worker.ending()
        if has_failed and ending.kind is Kind.INTERRUPTED:
            why = logs.complaint(worker.job.log) or f"see {worker.job.log}"
            reason = f"{self.name} ended with no result (exit {worker.child.code}): {why}"
            ending = ending._replace(kind=Kind.ERROR, text=reason)
        self._end(worker.job, ending)

    def _start_cold(self, failed: Worker) -> None:
        log = failed.job.log
        with open(log, "w"):  # A pool that adopts the job must read only the new process's records.
            logs.append(log, "note", "The host could not continue, so the task starts afresh.")
        self.start(failed.job._replace(conversation=""))
