"""Says whether a worker changed the user's checkout.

Comparing the checkout before and after would blame the worker for the user's own edits. So only
the worker's own acts count: its edit tools, its git commands and its shell lines.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from ...guard import repository
from .. import store
from . import evidence, memory
from .places import within

_CHANGING = {"add", "apply", "clean", "commit", "mv", "rm"}
# These count even if they fail, since they may have moved HEAD or changed the index by then.
_MOVING = {
    *("am", "checkout", "cherry-pick", "merge", "pull"),
    *("rebase", "reset", "restore", "revert", "stash", "switch"),
}
_ONLY_LOOKING = {"--dry-run", "--check", "--stat", "--help", "-h"}


def find(
    project: str, top: str, edited: Iterable[str] = (), commands: Iterable[str] = ()
) -> list[str]:
    """What the worker did there in its latest turn, each as a clause such as "wrote a.py in ...".

    `edited` are the paths that its edit tools changed, and `commands` its shell lines.
    """
    checkout, began = repository.work_tree(project), memory.load(top).turn_began
    start = os.path.join(top, os.path.relpath(os.path.realpath(project), checkout))
    # A shell line may have failed, or been stopped by the fence, so its target must have changed.
    by_shell = [path for path in evidence.shell_writes(commands, start) if has_changed(path, began)]
    names = {within(os.path.join(start, path), checkout) for path in (*edited, *by_shell)}
    acts = [f"wrote {name}" for name in sorted(filter(None, names)) if _is_the_users(name)]
    for call in evidence.git_calls(top):
        if call.worktree == checkout and _changes_files(call):
            acts.append(f"ran git {call.name}")
    return [f"{act} in your checkout, not in its worktree" for act in dict.fromkeys(acts)]


def has_changed(path: str, since: int) -> bool:
    """A removal shows only in the folder that held the file."""
    present = next(filter(os.path.lexists, repository.ancestors(path)))
    return os.lstat(present).st_ctime_ns >= since


def _is_the_users(name: str) -> bool:
    """A worker may write to its run's directory, which has its signal files."""
    return not repository.inside(name, ".git/agentgen") and f"/{store.RUNS}/" not in f"/{name}"


def _changes_files(call: evidence.GitCall) -> bool:
    words = set(call.argv)
    if call.name == "stash":
        return not words & {"list", "show"}
    is_dry = call.name in ("add", "clean", "mv", "rm") and any(map(_has_dry_flag, words))
    is_change = call.name in _MOVING or (call.name in _CHANGING and call.succeeded)
    return is_change and not is_dry and not words & _ONLY_LOOKING


def _has_dry_flag(word: str) -> bool:
    return word.startswith("-") and not word.startswith("--") and "n" in word
