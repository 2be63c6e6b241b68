"""Linux's system calls that Python does not wrap."""

from __future__ import annotations

import ctypes
import os
import struct
import sys

from . import system

AT_FDCWD = -100
PR_SET_PDEATHSIG = 1
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
_STATX_BTIME = 0x800
_STATX_BTIME_OFFSET = 80

if sys.platform != "win32":
    _libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call a function of the C library, and raise its error if it fails."""
    wide = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc, function)(*wide)
    if result == -1:
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def birth_time(path: str) -> int:
    """When a file was made, in nanoseconds, or 0 if the system does not say. See statx(2)."""
    if not hasattr(_libc, "statx"):
        return 0
    answer = ctypes.create_string_buffer(256)
    call("statx", AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _STATX_BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds)


def become(argv: list[str]) -> int:
    """Replace this process with the command, which ends if its parent is killed."""
    prctl(PR_SET_PDEATHSIG, system.SIGKILL)
    for number in system.IGNORED_SIGNALS:
        call("signal", number, None)
    words = (ctypes.c_char_p * (len(argv) + 1))(*map(os.fsencode, argv))
    _libc.execvp(words[0], words)  # Python's own imports `warnings`, which is slow.
    raise OSError(f"{argv[0]}: {os.strerror(ctypes.get_errno())}")
