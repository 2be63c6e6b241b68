"""Confines this process with Linux's mount namespaces, needing no program and no privilege."""

from __future__ import annotations

import ctypes
import os

from .linux import AT_FDCWD, PR_CAPBSET_DROP, call, prctl
from .masks import build_masks
from .repository import inside
from .scope import Scope

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000
_SYS_MOUNT_SETATTR = 442
_AT_RECURSIVE = 0x8000
_MOUNT_ATTR_RDONLY = 1
_MOUNT_ATTR_NODEV = 4
_CAP_SYS_ADMIN = 21


def enter_layered(scope: Scope, kept: str, upper: str, work: str) -> bool:
    """Show `kept` over the work tree and send writes to `upper`. All else protected is read-only.

    Returns False, with nothing confined yet, if the file system cannot take an overlay.
    """
    masks = build_masks(scope)
    _unshare()
    real = {path: _handle(path) for path in scope.protected}
    layers = f"lowerdir={_handle(kept)}:{real[scope.tree]}"
    layers += f",upperdir={_handle(upper)},workdir={_handle(work)}"
    # Without `volatile`, the end of each command would wait for the whole disk to be synced.
    options = f"{layers},userxattr,index=off,volatile".encode()
    for path in sorted(real, key=len):  # Outer folders first.
        if path != scope.tree:
            _bind_read_only(real[path], path)
            continue
        try:
            call("mount", b"overlay", os.fsencode(path), b"overlay", 0, options)
        except OSError:
            return False
    _finish(scope, masks)
    return True


def enter_read_only(scope: Scope, writable: list[str]) -> None:
    """Make the protected paths read-only, apart from `writable`."""
    masks = build_masks(scope)
    _mount_read_only(scope.protected, writable)
    _finish(scope, masks)


def protect(directories: list[str], writable: list[str]) -> None:
    """Make `directories` read-only for this process and its children, except `writable`."""
    _mount_read_only(directories, writable)


def _mount_read_only(protected: list[str], writable: list[str]) -> None:
    _unshare()
    real = {path: _handle(path) for path in [*protected, *writable]}
    for path in sorted(real, key=len):
        if path in writable:
            _bind(real[path], path)
        else:
            _bind_read_only(real[path], path)


def _finish(scope: Scope, masks: dict[str, str]) -> None:
    for path in scope.hidden:
        if os.path.isdir(path):
            call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, None)
        elif os.path.exists(path):
            _bind(os.devnull, path)
    for path, source in masks.items():
        if os.path.exists(path):  # The agent may have deleted an ignored path in its layer.
            _bind_read_only(source, path, _MOUNT_ATTR_NODEV)
    cwd = os.getcwd()
    if any(inside(cwd, folder) for folder in scope.protected):
        os.chdir(cwd)  # Otherwise the process would stay on the mount below.
    prctl(PR_CAPBSET_DROP, _CAP_SYS_ADMIN)


def _unshare() -> None:
    """From here on, this process's mounts are its own."""
    uid, gid = os.geteuid(), os.getegid()
    try:
        # Root does without a user namespace if it can. In one, it could not open others' files.
        call("unshare", _CLONE_NEWNS)
    except OSError:
        call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "wb") as file:
                file.write(text.encode())
    call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)


def _handle(path: str) -> str:
    """A name for what `path` is now, which outlasts mounts above it and needs no escaping."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _bind(source: str, target: str) -> None:
    call("mount", os.fsencode(source), os.fsencode(target), None, _MS_BIND | _MS_REC, None)


def _bind_read_only(source: str, target: str, extra_attributes: int = 0) -> None:
    _bind(source, target)
    attributes = (ctypes.c_uint64 * 4)(_MOUNT_ATTR_RDONLY | extra_attributes)
    path = os.fsencode(target)
    call("syscall", _SYS_MOUNT_SETATTR, AT_FDCWD, path, _AT_RECURSIVE, attributes, 32)
