"""Makes the user's checkout and repository read-only for a worker's process, where Linux allows it.

Where it does not, the worker runs as it is, and `trespass` judges it afterwards.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Callable

from ...guard import repository
from ...names import SUPPORT
from ..private_repository import get_common_directory
from .survey import Survey

# These gain privileges, which a program cannot do in the user namespace that the fence needs.
_PRIVILEGED = {"sudo", "doas", "podman", "buildah", "snap"}


def for_workers(found: Survey, run_directory: str) -> Callable[[], None] | None:
    """A function that puts the process which calls it behind the fence."""
    if sys.platform != "linux" or any(map(_needs_privileges, set(found.words))):
        return None
    try:
        from ...guard import namespaces
    except ImportError:  # Python can be built without ctypes.
        return None
    project = found.checkout.project
    checkout = repository.work_tree(project)
    protected = [checkout, get_common_directory(project)]
    runs = [run_directory, os.path.join(project, SUPPORT, "runs")]

    def enter() -> None:
        with contextlib.suppress(OSError):
            namespaces.protect(protected, [path for path in runs if os.path.isdir(path)])

    return enter


def _needs_privileges(word: str) -> bool:
    program = os.path.realpath(shutil.which(word) or word)  # A snap's command links to `snap`.
    return os.path.basename(program) in _PRIVILEGED
