"""Finds the run that a command means, and says whether its branches have been merged."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from typing import NamedTuple

from ...errors import UserError
from ...text import did_you_mean
from .. import definition, store
from ..definition import Definition
from ..git import GitError, git
from ..scheduler import Scheduler


class Loaded(NamedTuple):
    run: store.Run
    scheduler: Scheduler
    definition: Definition


def load(run: store.Run, project: str) -> Loaded:
    scheduler, stored = definition.load(run)
    if run.belongs_to(project):  # The project may have been moved or copied since.
        stored = stored.moved_to(project)
    return Loaded(run, scheduler, stored)


def meant(args: Namespace, project: str) -> Loaded:
    """The run that --run names, or else the latest that has the task."""
    first = load(store.Run.find(project, args.run, args.signal_dir), project)
    if args.task is None or args.task in first.scheduler.progress:
        return first
    runs = store.Run.all(project, args.signal_dir)
    if not args.run:
        for run in runs:
            with contextlib.suppress(UserError):
                earlier = load(run, project)
                if args.task in earlier.scheduler.progress:
                    return earlier
    hint = did_you_mean(args.task, first.scheduler.progress)
    if args.task in (run.id for run in runs):
        hint = f"; to name a run, write --run {args.task}"
    raise UserError(f'no task "{args.task}" in run {first.run.id}{hint}')


class Branches:
    """The repository's branches. Outside a repository there are none."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._commits: dict[str, str] = {}
        self._current = ""
        with contextlib.suppress(GitError):
            fields = "--format=%(objectname) %(refname:strip=2)"
            for line in git(folder, "for-each-ref", fields, "refs/heads").splitlines():
                commit, name = line.split(" ", 1)
                self._commits[name] = commit
            self._current = git(folder, "branch", "--show-current")

    def of(self, run: store.Run) -> dict[str, str]:
        """The run's own branch and those of its tasks, each with its commit."""
        return {
            name: commit
            for name, commit in self._commits.items()
            if name == run.branch or name.startswith(f"{run.branch}-")
        }

    def is_merged(self, commit: str) -> bool:
        """Whether a branch of the user's has the commit, or the current one has all its changes."""
        fields = "--format=%(refname:strip=2)"
        holders = git(self._folder, "for-each-ref", fields, "--contains", commit, "refs/heads")
        if any(map(_is_the_users, holders.splitlines())):
            return True
        if not _is_the_users(self._current):
            return False
        try:  # After a squash or a rebase, merging it would change nothing.
            merged = git(self._folder, "merge-tree", "--write-tree", "HEAD", commit)
            return merged == git(self._folder, "rev-parse", "HEAD^{tree}")
        except GitError:
            return False  # They conflict, or git is older than 2.38.


def _is_the_users(branch: str) -> bool:
    return bool(branch) and not branch.startswith("agentgen/")
