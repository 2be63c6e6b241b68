"""The folders outside the project in which the read-only shell keeps things between commands."""

from __future__ import annotations

import os
import stat
import sys
import time

from . import system
from .repository import inside
from .scope import Scope

if sys.platform != "win32":
    import fcntl

KEPT_SECONDS = 24 * 60 * 60


def folder_for(owner: str, scope: Scope) -> str:
    """The folder of one owner in the command's work tree. Making one removes those long idle."""
    store = _store([*scope.protected, *scope.denied_paths])
    tree = os.stat(scope.tree)
    folder = os.path.join(store, f"{owner}-{tree.st_dev}-{tree.st_ino}")
    if not os.path.isdir(folder):
        _remove_idle(store)
        os.makedirs(folder, exist_ok=True)
    os.utime(folder)
    return folder


def own_folder(path: str) -> bool:
    """Make a private folder. False if that fails, or a link or another user's folder is there."""
    try:
        os.makedirs(path, 0o700, exist_ok=True)
    except OSError:
        return False
    found = os.lstat(path)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and os.access(path, os.W_OK)


def _store(protected: list[str]) -> str:
    places = {
        system.user_folder("XDG_CACHE_HOME", "~/.cache"): "layers",
        os.environ.get("TMPDIR") or "/tmp": f"agentgen-layers-{os.getuid()}",
        "/tmp": f"agentgen-layers-{os.getuid()}",
    }
    for parent, name in places.items():
        store = os.path.join(os.path.realpath(parent), name)
        if not any(inside(store, folder) for folder in protected) and own_folder(store):
            return store
    raise OSError("there is no folder for layers outside the project")


def _remove_idle(store: str) -> None:
    for entry in list(os.scandir(store)):
        try:
            is_idle = time.time() - entry.stat().st_mtime > KEPT_SECONDS
            if is_idle and not any(is_locked(inner.path) for inner in os.scandir(entry.path)):
                system.remove(entry.path)
        except OSError:
            continue  # Another session is removing it.


def lock(path: str, shared: bool = False, wait: bool = True) -> int:
    """Lock a file or folder until the returned descriptor is closed."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def is_locked(path: str) -> bool:
    try:
        os.close(lock(path, wait=False))
    except BlockingIOError:
        return True
    return False
