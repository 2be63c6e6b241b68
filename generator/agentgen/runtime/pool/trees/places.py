"""Where worktrees live: out of reach of the checkout's tools and of `git clean`."""

from __future__ import annotations

import hashlib
import os
import re

from ...errors import UserError
from ...guard import repository, system


def worktree_home(project: str) -> str:
    """A folder outside the checkout.

    Inside it, linters and test runners would find the worktrees, and from a worktree they would
    find the checkout's node_modules and settings by looking in parent folders.
    """
    checkout = repository.work_tree(project)
    state = os.path.realpath(system.user_folder("XDG_STATE_HOME", "~/.local/state"))
    if repository.inside(state, checkout):
        raise UserError(
            f"worktrees would go in {state}, which is inside the repository; "
            "set XDG_STATE_HOME to a folder outside it"
        )
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", os.path.basename(checkout))[:40]
    digest = hashlib.sha256(os.fsencode(checkout)).hexdigest()[:8]
    return os.path.join(state, "worktrees", f"{name}-{digest}")


def within(path: str, folder: str) -> str | None:
    """`path` relative to `folder`, or None if it lies elsewhere. Links are followed."""
    real = os.path.realpath(path)
    return os.path.relpath(real, folder) if repository.inside(real, folder) else None
