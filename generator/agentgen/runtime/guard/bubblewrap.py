"""Confines a command with bubblewrap, for a Linux on which only `bwrap` may use namespaces."""

from __future__ import annotations

import os

from . import linux, unlayered
from .masks import build_masks
from .scope import Scope


def run(scope: Scope) -> int:
    return unlayered.run(scope, lambda writable: linux.become(_command(scope, writable)))


def _command(scope: Scope, writable: list[str]) -> list[str]:
    mounts = dict.fromkeys(scope.protected, "--ro-bind") | dict.fromkeys(writable, "--bind-try")
    options = ["--dev-bind", "/", "/", "--cap-drop", "ALL", "--chdir", os.getcwd()]
    for path in sorted(mounts, key=len):  # Outer folders first.
        options += [mounts[path], path, path]
    for path in map(os.path.realpath, scope.hidden):
        if os.path.isdir(path):
            options += ["--tmpfs", path]
        elif os.path.exists(path):
            options += ["--dev-bind", os.devnull, path]
    for path, source in build_masks(scope).items():
        options += ["--ro-bind", source, path]  # This implies `nodev`.
    return ["bwrap", *options, "--", *scope.argv]
