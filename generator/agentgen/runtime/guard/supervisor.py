"""The process that looks after one confined command on Linux.

It adopts whatever the command leaves in the background, and lives for as long as that does. The
host waits only for the first process, which exits once the supervisor has sent it the exit code.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from . import linux, system


class Supervisor:
    def __init__(self, answer: int) -> None:
        self._answer = answer
        linux.prctl(linux.PR_SET_PDEATHSIG, system.SIGKILL)
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)

    def wait_for(self, command: int) -> int:
        """The command's exit code. Adopted processes that end before it are reaped on the way."""
        while True:
            pid, status = os.wait()
            if pid == command:
                return system.exit_code(status)

    def answer(self, code: int) -> None:
        """Let the host go on. Nothing can be printed after this."""
        linux.prctl(linux.PR_SET_PDEATHSIG, 0)
        os.setsid()  # A daemon that outlives the command's process group still needs this process.
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):  # The host reads the command's output until nobody has it open.
            os.dup2(nothing, stream)
        os.write(self._answer, bytes([code]))

    def has_background(self) -> bool:
        return _reap(os.WNOHANG)

    def wait_for_background(self) -> None:
        _reap(0)

    def kill_background(self) -> None:
        """As each child dies, this process adopts the child's own, so they are listed again."""
        while True:
            children = system.read(f"/proc/self/task/{os.getpid()}/children").split()
            if not children:
                return
            for pid in map(int, children):
                os.kill(pid, system.SIGKILL)
                os.waitpid(pid, 0)


def supervise(job: Callable[[Supervisor], int]) -> int:
    """Do `job` in a supervisor. The result is what it answers, or else what it returns."""
    answers, answer = os.pipe()
    pid = system.fork(lambda: job(Supervisor(answer)))
    os.close(answer)
    code = os.read(answers, 1)
    return code[0] if code else system.wait(pid)


def _reap(options: int) -> bool:
    """Reap children, with `waitpid`'s options, and return whether any still runs."""
    try:
        while os.waitpid(-1, options)[0]:
            pass
    except ChildProcessError:
        return False
    return True
