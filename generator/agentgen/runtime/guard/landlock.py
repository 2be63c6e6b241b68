"""Confines a command with Landlock, which works where user namespaces are refused.

Landlock can only grant a folder with all that is in it. So the command is granted everything
beside the project, and nothing in the folders on the way down to it. A second ruleset grants
reading in the same way, around the denied paths.
https://docs.kernel.org/userspace-api/landlock.html
"""

from __future__ import annotations

import os
import stat
import struct

from . import checkouts, linux, repository, store, unlayered
from .scope import Scope

_SYS_CREATE_RULESET = 444
_SYS_ADD_RULE = 445
_SYS_RESTRICT_SELF = 446
_ASK_VERSION = 1
_RULE_PATH_BENEATH = 1
_WRITE_FILE = 0x2
_READ_FILE = 0x4
_REMOVE_AND_MAKE = 0x1FF0
_REFER = 0x2000  # Moving a file between folders, from version 2.
_TRUNCATE = 0x4000  # From version 3.


def version() -> int:
    """The version of Landlock's interface in this kernel, or 0 if it has none."""
    try:
        return linux.call("syscall", _SYS_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def run(scope: Scope) -> int:
    if not version():
        raise OSError("this kernel or container does not offer it")

    def start(writable: list[str]) -> int:
        write_rights = _WRITE_FILE | _REMOVE_AND_MAKE | (_TRUNCATE if version() >= 3 else 0)
        _restrict([*_beside(scope.protected, closed), *writable], write_rights)
        if scope.denied_paths:
            _restrict(_beside(scope.denied_paths, _above(scope.denied_paths)), _READ_FILE)
        return linux.become(scope.argv)

    closed = _above(scope.protected)
    _make_room(scope, closed)
    return unlayered.run(scope, start)


def _above(protected: list[str]) -> set[str]:
    """The folders that lead to the protected ones. Nothing can be created directly in them."""
    folders = {folder for path in protected for folder in repository.ancestors(path)}
    protected_set = set(protected)
    return {path for path in folders if protected_set.isdisjoint(repository.ancestors(path))}


def _make_room(scope: Scope, closed: set[str]) -> None:
    """Create beforehand what the command could not, if the project lies in the temporary folder."""
    temporary = checkouts.get_temporary_directory()
    own = os.path.join(temporary, f"agentgen-tmp-{os.getuid()}")
    if temporary in closed and store.own_folder(own):
        os.environ["TMPDIR"] = temporary = own
    if os.path.realpath("/tmp") in closed:
        os.environ["TMPPREFIX"] = os.path.join(temporary, "zsh")  # For zsh's here-documents.
    for path in scope.host_files:
        if os.path.realpath(os.path.dirname(path)) in closed and not os.path.lexists(path):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _beside(protected: list[str], closed: set[str]) -> list[str]:
    paths = []
    for folder in closed:
        if os.access(folder, os.R_OK):
            paths += [os.path.join(folder, name) for name in os.listdir(folder)]
    return list(set(paths).difference(closed, protected))


def _restrict(granted_paths: list[str], rights: int) -> None:
    """Add a ruleset that denies `rights` everywhere but in `granted_paths`."""
    if version() >= 2:
        rights |= _REFER  # Every ruleset denies this unless it grants it.
    ruleset = linux.call("syscall", _SYS_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    for path in granted_paths:
        try:
            _grant(ruleset, path, rights)
        except OSError:
            continue  # It has just been removed, or this user cannot reach it anyway.
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    linux.call("syscall", _SYS_RESTRICT_SELF, ruleset, 0)


def _grant(ruleset: int, path: str, rights: int) -> None:
    # A link is not followed, since it may lead into the project.
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _WRITE_FILE | _READ_FILE | _TRUNCATE
        rule = struct.pack("=Qi", rights, descriptor)
        linux.call("syscall", _SYS_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
    finally:
        os.close(descriptor)
