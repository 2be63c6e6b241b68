"""Finds the commits and stashes that a worker made, and that its result does not hold."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from .. import store
from ..git import GitError, git, listed, succeeds
from . import memory

STASH, CHECKOUT, RESET = "stash", "checkout", "reset"
SQUASH = "agentgen"  # The reflog message with which the pool replaces HEAD by its own commit.


class Move(NamedTuple):
    """One line of a reflog. `action` is the word that its message starts with."""

    old: str
    new: str
    action: str


def keep_reflog(top: str) -> None:
    """git appends to a reflog that exists, even where the user has switched reflogs off."""
    os.makedirs(os.path.dirname(_reflog_path(top)), exist_ok=True)
    with open(_reflog_path(top), "ab"):
        pass


def reflog(top: str) -> list[Move]:
    moves = []
    for line in filter(None, store.read_text(_reflog_path(top)).split("\n")):
        details, _, message = line.partition("\t")
        old, new = details.split()[:2]
        moves.append(Move(old, new, message.partition(":")[0]))
    return moves


def _reflog_path(top: str) -> str:
    return os.path.join(memory.git_folder(top), "logs", "HEAD")


def left(top: str, since: int) -> Iterator[tuple[str, str]]:
    """Commits made here that HEAD then moved away from, after the reflog's first `since` lines.

    An amend or a rebase carries its commits' changes along, so neither counts as moving away.
    """
    made = set()
    for number, move in enumerate(reflog(top)):
        if move.action not in (CHECKOUT, RESET, ""):
            made.add(move.new)
        elif number >= since and move.old in made and move.old != move.new:
            yield move.old, move.action


def list_stashes(top: str) -> list[str]:
    """Return the stash entries of the private repository in `top`, which starts with none."""
    return git(top, "stash", "list", "--format=%H").split()


def is_in_result(top: str, commit: str) -> bool:
    """Whether HEAD holds all of the commit's changes: by descent, squashed or as a copy."""
    squashed = [move.old for move in reflog(top) if move.action == SQUASH]
    if not git(top, "rev-list", "-1", commit, "--not", "HEAD", *squashed):
        return True
    return all(_applies(top, patch, "--reverse") for patch in _patches(top, commit))


def is_missing(top: str, commit: str) -> bool:
    """Whether some of its changes are plainly absent. If not, later edits have overtaken them."""
    base = _base(top, commit)
    names = listed(top, "diff-tree", "-r", "--name-only", base, commit)
    if _untracked_part(top, commit):
        names += listed(top, "ls-tree", "-r", "--name-only", f"{commit}^3")
    changed = listed(top, "diff-tree", "-r", "--name-only", base, "HEAD")
    # These were taken out of the commit on purpose, and are still in the worktree.
    unstaged = listed(top, "ls-files", "--others", "--directory")
    for name in set(names).difference(changed, unstaged):
        if not any(name.startswith(folder) for folder in unstaged if folder.endswith("/")):
            return True
    return any(_applies(top, patch) for patch in _patches(top, commit))


def _base(top: str, commit: str) -> str:
    try:
        return git(top, "merge-base", commit, "HEAD")
    except GitError:
        return git(top, "hash-object", "-t", "tree", "--stdin")  # They share no history.


def _untracked_part(top: str, commit: str) -> bool:
    """`git stash --include-untracked` keeps the new files in a third parent."""
    return succeeds(top, "rev-parse", "--verify", "--quiet", f"{commit}^3")


def _patches(top: str, commit: str) -> list[str]:
    patches = [git(top, "diff-tree", "--patch", "--binary", _base(top, commit), commit)]
    if _untracked_part(top, commit):
        patches.append(git(top, "diff-tree", "--patch", "--binary", "--root", f"{commit}^3"))
    return [f"{patch}\n\n" for patch in patches if "diff --git" in patch]


def _applies(top: str, patch: str, *options: str) -> bool:
    checking = ("--cached", "--check", "--whitespace=nowarn")
    return succeeds(top, "apply", *checking, *options, stdin=patch)
