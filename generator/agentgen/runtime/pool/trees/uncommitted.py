"""The files that would be lost if a task's directory were deleted."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence

from ... import hosts
from ..timestamps import is_written_during
from . import hidden, memory

# When a host starts, it or the guard writes these to the host's directory in the project.
_HOST_STATE = ("settings.local.json", ".gitignore", "package.json", "package-lock.json", "bun.lock")


def list_files(top: str, command_spans: Sequence[tuple[float, float]]) -> list[str]:
    """Return the files in `top` that no commit has, and that the pool cannot create again.

    It can create what it provided or `setup` wrote before the first worker, and what its commands
    wrote during `command_spans`.
    """
    known = memory.load(top)
    host_directories = {hosts.module(name).FOLDER for name in hosts.carried()}
    names = []
    for name in dict.fromkeys(hidden.list_uncommitted(top)):
        path = os.path.join(top, name)
        parent, file_name = path.split("/")[-2:]
        if not os.path.isfile(path) or (parent in host_directories and file_name in _HOST_STATE):
            continue
        is_provided = os.lstat(path).st_ctime_ns < known.set_up_at
        if is_provided or is_written_during(path, command_spans):
            continue
        if not hidden.is_as_in_checkout(top, known.checkout, name):
            names.append(name)
    return names


def copy_files(top: str, names: Sequence[str], output_directory: str) -> None:
    for name in names:
        target = os.path.join(output_directory, name)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.lexists(target):
            os.unlink(target)
        shutil.copy(os.path.join(top, name), target, follow_symlinks=False)
