"""Fills a worktree's submodules from the checkout's, and finds work done in inner repositories."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator

from ..git import GitError, git, listed, succeeds

_GITLINK = "160000 "


def recorded(folder: str) -> dict[str, str]:
    """The commit that the index records for each inner repository."""
    entries = listed(folder, "ls-files", "--stage")
    links = (entry.split("\t", 1) for entry in entries if entry.startswith(_GITLINK))
    return {name: details.split()[1] for details, name in links}


def provide(source: str, folder: str, given: dict[str, str]) -> None:
    """Check out each submodule that the user has checked out, with no network.

    `given` maps a submodule's folder to the commit that it was given, and is brought up to date.
    """
    if not os.path.exists(os.path.join(folder, ".gitmodules")):
        return
    for name, commit in recorded(folder).items():
        original, target = os.path.join(source, name), os.path.join(folder, name)
        if not _is_repository(original):
            continue
        if not _is_repository(target):
            _clone(original, target, commit)
            given[target] = commit
        elif given.get(target) != commit and git(target, "rev-parse", "HEAD") == given.get(target):
            # Merged work has moved the submodule, and this worker has not.
            git(target, "checkout", "--quiet", "--detach", commit)
            given[target] = commit
        provide(original, target, given)


def _clone(original: str, target: str, commit: str) -> None:
    if os.path.isdir(target) and os.listdir(target):
        return  # These are a worker's files, and `own_work` reports them.
    if not succeeds(original, "cat-file", "-e", f"{commit}^{{commit}}"):
        raise GitError(f"{original} lacks commit {commit[:12]}; run `git submodule update` first")
    draft = f"{target}.agentgen"
    shutil.rmtree(draft, ignore_errors=True)
    git(original, "clone", "--quiet", "--shared", "--no-checkout", ".", draft)
    git(draft, "checkout", "--quiet", "--detach", commit)
    # A push from here must go where the user's would, and not into the user's own repository.
    if succeeds(original, "remote", "get-url", "origin"):
        git(draft, "remote", "set-url", "origin", git(original, "remote", "get-url", "origin"))
    os.rename(draft, target)


def untracked(top: str) -> list[str]:
    """Repositories that a worker made or cloned. git lists them as folders, not file by file."""
    names = listed(top, "ls-files", "--others", "--exclude-standard")
    return [name.rstrip("/") for name in names if name.endswith("/")]


def own_work(top: str, given: dict[str, str], were_there: list[str]) -> Iterator[tuple[str, bool]]:
    """Folders with work that no commit of the worktree can hold, and whether each is a submodule.

    `were_there` are the worktree's untracked paths from before its first worker.
    """
    earlier = tuple(name for name in were_there if name.endswith("/"))
    for name in untracked(top):
        if not f"{name}/".startswith(earlier):
            yield name, False
    yield from _changed(top, given)


def _changed(top: str, given: dict[str, str]) -> Iterator[tuple[str, bool]]:
    for name in recorded(top):
        folder = os.path.join(top, name)
        if not (os.path.isdir(folder) and os.listdir(folder)):
            continue
        is_submodule = folder in given or _is_declared(top, name)
        if not (is_submodule and _is_repository(folder)) or _has_work(folder, given):
            yield name, is_submodule


def _is_declared(top: str, name: str) -> bool:
    query = ("config", "--file=.gitmodules", "--fixed-value", "--get-regexp", r"\.path$", name)
    return succeeds(top, *query)


def _has_work(folder: str, given: dict[str, str]) -> bool:
    """Whether it has edits, or commits that exist nowhere else."""
    if git(folder, "status", "--porcelain", "--ignore-submodules=none"):
        return True
    elsewhere = ["--remotes", "--tags", *filter(None, [given.get(folder)])]
    own = ["HEAD", "--branches", "--glob=refs/stas[h]"]
    if folder in given:  # Then its reflog is the worker's alone, and shows commits that it left.
        moves = git(folder, "reflog", "--format=%H %gs").splitlines()
        own += [move.split()[0] for move in moves if move.split(" ", 1)[1].startswith("commit")]
    return bool(git(folder, "rev-list", "-1", *own, "--not", *elsewhere))


def copy(folder: str, target: str) -> None:
    """Copy an inner repository whole, with its history, wherever git keeps that."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(folder, target, symlinks=True)
    link = os.path.join(target, ".git")
    if os.path.isfile(link):
        os.unlink(link)
        shutil.copytree(git(folder, "rev-parse", "--absolute-git-dir"), link, symlinks=True)
        succeeds(folder, "config", f"--file={link}/config", "--unset", "core.worktree")


def _is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))
