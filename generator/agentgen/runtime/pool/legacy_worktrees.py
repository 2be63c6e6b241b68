"""Migrates the linked worktrees of stored runs to private repositories."""

from __future__ import annotations

import glob
import os
import shutil
from typing import Any

from . import private_repository, store
from .git import commit_of, git, listed
from .scheduler import Progress
from .secret_values import Secrets
from .trees import memory
from .worktrees import Worktree, safe_name

_MIGRATED_FILES = ("index", "sharedindex.*", "MERGE_MSG", "logs/HEAD", "agentgen/*")


def make_private(tree: Worktree) -> None:
    """Give `tree` a repository of its own if it is a linked worktree, as up to release 0.2.0."""
    link, staging = f"{tree.top}/.git", f"{tree.top}.migration"
    if os.path.isfile(link) and tree.is_ready():
        linked = memory.git_folder(tree.top)
        shutil.rmtree(staging, ignore_errors=True)
        private_repository.create_repository(tree.project, staging)
        for name in ("HEAD", "MERGE_HEAD"):
            commit = commit_of(tree.top, name)
            if commit:
                store.write_text(f"{staging}/{name}", f"{commit}\n")
        for pattern in _MIGRATED_FILES:
            for path in glob.glob(f"{glob.escape(linked)}/{pattern}"):
                target = os.path.join(staging, os.path.relpath(path, linked))
                os.makedirs(os.path.dirname(target), exist_ok=True)
                shutil.copy2(path, target)
        os.unlink(link)
        shutil.rmtree(linked)
    if os.path.isdir(staging) and not os.path.lexists(link):
        os.rename(staging, link)


def take_over(run: store.Run, progress: Progress, new: Worktree, prefix: str) -> bool:
    """Put what the task's last launch left on the task's branch. Returns whether there was any.

    Release 0.1.0 made a worktree for each launch.
    """
    name = f"{safe_name(progress.task.id)}-{progress.attempt.launches}"
    top = os.path.join(new.project, store.RUNS, ".worktrees", run.id, name)
    old = Worktree(top, f"{run.branch}-{name}", new.run_branch)
    if old.is_ready():
        if not old.get_saved_commit():
            record: dict[str, Any] = old.extras()
            if isinstance(record.get("lent"), dict):
                old.write_extras({prefix + path: sum for path, sum in record["lent"].items()})
            make_private(old)
            old.stage()
            old.commit(progress.task.headline, (), Secrets())
        _keep_ignored(old, run.path("kept", store.file_name(progress.task.id)))
        old.delete()
    if not old.get_saved_commit():
        return False
    if not new.get_saved_commit():
        git(new.project, "branch", new.branch, old.branch)
    return True


def _keep_ignored(old: Worktree, folder: str) -> None:
    """No commit holds what git ignores, and nothing says any more who wrote it."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    for name in listed(old.top, "ls-files", *options):
        path = os.path.join(old.top, name.rstrip("/"))
        if os.path.lexists(path):
            os.renames(path, os.path.join(folder, name.rstrip("/")))
