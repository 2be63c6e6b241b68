"""Runs a command on Linux without the private layer, with only its output folders writable.

A mount or a Landlock rule is tied to one existing folder, so the command could neither remove
such a folder nor make it anew, as `rm -rf dist && mkdir dist` does. The supervisor therefore
answers those two calls itself: on an empty output folder they succeed, and change nothing.
This is a convenience and no part of the confinement. See seccomp_unotify(2).
"""

from __future__ import annotations

import _thread  # `threading` is slow to import, and this runs before every command.
import ctypes
import errno
import os
import struct
from collections.abc import Callable

from . import linux, system
from .outputs import Outputs
from .scope import Scope
from .supervisor import Supervisor, supervise

# For each processor: its number in seccomp's data, and the numbers of its system calls.
_PROCESSORS = {
    "x86_64": (
        0xC000003E,
        {"seccomp": 317, "mkdir": 83, "rmdir": 84, "mkdirat": 258, "unlinkat": 263},
    ),
    "aarch64": (0xC00000B7, {"seccomp": 277, "mkdirat": 34, "unlinkat": 35}),
}
_AT_REMOVEDIR = 0x200
_LOAD, _IF_EQUAL, _IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _PROCESSOR, _THIRD_ARGUMENT = 0, 4, 32  # Where the filter finds each.
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER = 1
# SPEC_ALLOW, NEW_LISTENER and TSYNC_ESRCH. The last fails on a kernel too old to pass calls on.
_FILTER_FLAGS = 4 | 8 | 16
_RECEIVE, _SEND, _PASS_ON = 0xC0502100, 0xC0182101, 1
_REQUEST = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")


def run(scope: Scope, start: Callable[[list[str]], int]) -> int:
    """`start(writable)` confines the process in which it is called, and becomes the command."""

    def job(supervisor: Supervisor) -> int:
        with Outputs(scope, must_exist=True) as outputs:
            calls = _FolderCalls(outputs.paths)
            command = system.fork(lambda: start(outputs.paths))
            calls.follow()
            code = supervisor.wait_for(command)
            if supervisor.has_background():
                supervisor.answer(code)
                supervisor.wait_for_background()
        return code

    return supervise(job)


class _FolderCalls:
    """Intercepts mkdir and rmdir in this process's later children, where the machine allows it."""

    def __init__(self, writable: list[str]) -> None:
        self._folders = set(filter(os.path.isdir, writable))
        self._listener: int | None = None
        if not self._folders or os.uname().machine not in _PROCESSORS:
            return
        processor, numbers = _PROCESSORS[os.uname().machine]
        self._names = {number: name for name, number in numbers.items()}
        steps = _filter(processor, numbers)
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        try:
            linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
            self._listener = linux.call(
                "syscall", numbers["seccomp"], _SET_FILTER, _FILTER_FLAGS, program
            )
        except OSError:
            return  # The kernel is too old, or another process listens already.

    def follow(self) -> None:
        if self._listener is not None:
            _thread.start_new_thread(self._follow, ())

    def _follow(self) -> None:
        while True:
            request = ctypes.create_string_buffer(_REQUEST.size)
            try:
                linux.call("ioctl", self._listener, _RECEIVE, request)
                ticket, pid, _, number, _, _, *arguments = _REQUEST.unpack(request.raw)
                error = self._answer(pid, self._names[number], arguments)
                answer = (0, _PASS_ON) if error is None else (-error, 0)
                linux.call("ioctl", self._listener, _SEND, _RESPONSE.pack(ticket, 0, *answer))
            except OSError:
                continue  # The caller has been interrupted or killed.

    def _answer(self, pid: int, name: str, arguments: list[int]) -> int | None:
        """The call's error number, 0 for success, or None to let the kernel carry it out."""
        try:
            path = _path_of(pid, arguments if name.endswith("at") else [linux.AT_FDCWD, *arguments])
            if pid == os.getpid() or path not in self._folders:
                return None
            if not os.listdir(path):
                return 0
        except (OSError, OverflowError, ValueError):
            return None
        return errno.EEXIST if name.startswith("mkdir") else errno.ENOTEMPTY


def _filter(processor: int, numbers: dict[str, int]) -> list[tuple[int, int, int, int]]:
    """Each step is an operation, how many steps to skip if true and if false, and a value."""
    steps = [(_LOAD, 0, 0, _PROCESSOR), (_IF_EQUAL, 1, 0, processor), (_RETURN, 0, 0, _ALLOW)]
    steps.append((_LOAD, 0, 0, _NUMBER))
    for name in numbers.keys() & {"mkdir", "mkdirat", "rmdir"}:
        steps += [(_IF_EQUAL, 0, 1, numbers[name]), (_RETURN, 0, 0, _NOTIFY)]
    steps += [(_IF_EQUAL, 0, 3, numbers["unlinkat"]), (_LOAD, 0, 0, _THIRD_ARGUMENT)]
    steps += [(_IF_SET, 0, 1, _AT_REMOVEDIR), (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW)]
    return steps


def _path_of(pid: int, arguments: list[int]) -> str:
    """The real path that a call names with a folder's descriptor and the address of a string."""
    descriptor = ctypes.c_int(arguments[0]).value
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        path = os.pread(memory.fileno(), 4096, arguments[1]).partition(b"\0")[0]
    start = os.readlink(
        f"/proc/{pid}/" + ("cwd" if descriptor == linux.AT_FDCWD else f"fd/{descriptor}")
    )
    folder, name = os.path.split(os.path.join(start, os.fsdecode(path)).rstrip("/"))
    return os.path.join(os.path.realpath(folder), name)
