"""Keeps and names the work in a worktree that the commit of its result does not hold."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..git import git, listed, succeeds
from ..wording import some
from . import commits, evidence, hidden, memory, submodules
from .memory import Memory
from .places import within


class Leftover(NamedTuple):
    what: str
    where: str  # The branch or the folder that keeps it.
    advice: str  # For the worker: how to bring it into the result, or to give it up.
    blocks: bool  # Whether the task is not done without it.
    is_branch: bool = False  # The branch is in the private repository until the task ends.


def keep(
    top: str, branch: str, folder: str, edited: Iterable[str] = (), commands: Iterable[str] = ()
) -> list[Leftover]:
    """Call once HEAD and the index hold the worker's result. It covers earlier turns too.

    Commits are kept on branches whose names start with `branch`, and files under `folder`.
    `edited` are the paths that the worker's edit tools changed, and `commands` its shell lines.
    """
    known = memory.load(top)
    if known.is_turn_open:
        _note_turn(top, known, edited, list(commands))
        known.is_turn_open = False
        memory.save(top, known)  # After a crash, a file that was taken out is not found again.
    known.commits.update(dict.fromkeys(commits.list_stashes(top), commits.STASH))
    found = [
        *_commits(top, known, branch),
        *_repositories(top, known, folder),
        *_hidden_files(top, known, folder),
    ]
    memory.save(top, known)
    return found


def has_any(top: str, edited: Iterable[str] = (), commands: Iterable[str] = ()) -> bool:
    """Whether `keep` might find something. This writes nothing."""
    known = memory.load(top)
    if known.is_turn_open:
        _note_turn(top, known, edited, list(commands))
    if not all(
        commits.is_in_result(top, commit) for commit in [*known.commits, *commits.list_stashes(top)]
    ):
        return True
    inner = submodules.own_work(top, known.submodules, known.set_up or [])
    return any(inner) or any(_still_hidden(top, known))


def _note_turn(top: str, known: Memory, edited: Iterable[str], commands: Sequence[str]) -> None:
    known.commits.update(commits.left(top, known.reflog_length))
    by_tools, by_shell = _names(top, edited), _names(top, evidence.shell_writes(commands, top))
    files = hidden.find(top, known.checkout, known.turn_began, by_tools, by_shell)
    for name, is_source in files.items():
        known.hidden[name] = is_source or known.hidden.get(name, False)


def _names(top: str, paths: Iterable[str]) -> set[str]:
    real = os.path.realpath(top)
    return set(filter(None, (within(os.path.join(top, path), real) for path in paths)))


def _commits(top: str, known: Memory, prefix: str) -> Iterator[Leftover]:
    for commit, how in known.commits.items():
        branch = f"{prefix}-left-{commit[:8]}"
        exists = succeeds(top, "rev-parse", "--verify", f"refs/heads/{branch}")
        if branch in known.branches and not exists:
            continue  # The worker was asked about it, and gave it up.
        if commits.is_in_result(top, commit):
            continue
        is_missing = commits.is_missing(top, commit)
        if how == commits.RESET and not is_missing:
            continue  # The commit was undone only to be made again.
        git(top, "update-ref", f"refs/heads/{branch}", commit)
        known.branches = sorted({*known.branches, branch})
        subject = git(top, "log", "-1", "--format=%s", commit)
        if how == commits.STASH:
            what, action = f'the stash "{subject}" was never applied', f"git stash apply {commit}"
        else:
            what = f'the commit {commit[:8]} "{subject}" was left behind by a {how}'
            action = f"git cherry-pick HEAD..{branch}"
        advice = f"Bring it back with `{action}`. If it is not wanted: `git branch -D {branch}`."
        yield Leftover(what, branch, advice, is_missing, is_branch=True)


def _repositories(top: str, known: Memory, folder: str) -> Iterator[Leftover]:
    for name, is_submodule in submodules.own_work(top, known.submodules, known.set_up or []):
        where = os.path.join(folder, name)
        submodules.copy(os.path.join(top, name), where)
        if is_submodule:
            what = f"the submodule {name} has changes, which this repository's commits cannot hold"
            advice = "Undo them and make the change outside the submodule, or say you are blocked."
        else:
            what = f"{name} is a repository of its own, so no commit here can hold its files"
            advice = f"Remove {name}/.git to make it a plain folder, or all of it if it is scrap."
        yield Leftover(what, where, advice, True)


def _hidden_files(top: str, known: Memory, folder: str) -> Iterator[Leftover]:
    present = list(_still_hidden(top, known))
    for name in present:
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        shutil.copy(os.path.join(top, name), os.path.join(folder, name))
        if not os.path.getsize(os.path.join(top, name)):
            known.hidden[name] = False  # A worker that may not delete a file gives it up this way.
    sources = [name for name in present if known.hidden[name]]
    if sources:
        advice = (
            "If it is part of the task, move it, or change .gitignore so that no rule hides it or "
            "its folder. If not, delete or empty it; undo a change to an installed package."
        )
        yield Leftover(f"git ignores {some(sources)}, so no commit holds it", folder, advice, True)
    else:
        _take_out(top, known, present)
    yield from _other_files(top, known, folder)


def _take_out(top: str, known: Memory, names: list[str]) -> None:
    """No command may pass by a file that is not merged. What `setup` made has to stay."""
    for name in names:
        if not hidden.is_under(name, known.set_up or []):
            os.unlink(os.path.join(top, name))


def _other_files(top: str, known: Memory, folder: str) -> Iterator[Leftover]:
    names = [name for name in _untracked(top, known) if not known.hidden[name]]
    kept = [name for name in names if os.path.isfile(os.path.join(folder, name))]
    if kept:
        advice = "What you added there was taken out before the commands ran, as no commit has it."
        yield Leftover(f"git ignores {some(kept)}", folder, advice, False)


def _untracked(top: str, known: Memory) -> list[str]:
    tracked = set(listed(top, "ls-files")) if known.hidden else set()
    return [name for name in known.hidden if name not in tracked]


def _still_hidden(top: str, known: Memory) -> Iterator[str]:
    for name in _untracked(top, known):
        is_there = os.path.isfile(os.path.join(top, name))
        if is_there and not hidden.is_as_in_checkout(top, known.checkout, name):
            yield name
