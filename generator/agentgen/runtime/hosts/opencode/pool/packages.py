"""Gives a worktree the packages that OpenCode has installed for the project's plugins."""

from __future__ import annotations

import os

from ....pool import store
from .. import FOLDER

_IGNORE = ".gitignore"


def share(project: str, worktree: str) -> None:
    """Without them, version 1 runs npm for every task and waits for it."""
    source, target = (os.path.join(top, FOLDER, "node_modules") for top in (project, worktree))
    has_place = os.path.isdir(os.path.dirname(target)) and not os.path.lexists(target)
    if not has_place or not os.path.isdir(source):
        return
    os.mkdir(target)  # A link in its place would slip past the pattern "node_modules/".
    store.write_text(os.path.join(target, _IGNORE), "*\n")
    for name in set(os.listdir(source)) - {_IGNORE}:
        os.symlink(os.path.join(source, name), os.path.join(target, name))
