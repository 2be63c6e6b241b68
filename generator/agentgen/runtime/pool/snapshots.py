"""Snapshots of the shared checkout, from which work that a worker removed can be restored.

They are commits in a private repository in the run's directory, so the user's index, stash, refs
and objects are not written. The parent of a driver's first snapshot has the user's committed files.
"""

from __future__ import annotations

import contextlib
import glob
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence

from ..guard import repository
from . import changed_tests, events, globs, inner_repositories, private_repository, store
from .events import WHOLE_RUN, Loss
from .git import git
from .scheduler import Scheduler
from .timestamps import is_written_during

USER = ""  # The owner of changes that were uncommitted when a driver started.


def get_git_directory(run: store.Run) -> str:
    return run.path("snapshots.git")


def format_restore_command(run: store.Run, project: str, loss: Loss) -> str:
    options = ["-C", repository.work_tree(project), f"--git-dir={get_git_directory(run)}"]
    restore = ["--literal-pathspecs", "restore", f"--source={loss.snapshot[:12]}"]
    return shlex.join(["git", *options, *restore, "--", *loss.paths])


class Snapshots:
    def __init__(self, run: store.Run, project: str, scheduler: Scheduler) -> None:
        self._project, self._directory = project, get_git_directory(run)
        self._scheduler, self._state = scheduler, scheduler.checkout
        top = repository.work_tree(project)
        self._prefix = os.path.relpath(os.path.realpath(project), top)
        self._repository = private_repository.Repository(project, self._directory, top)
        self._diffs: dict[tuple[str, ...], dict[str, tuple[str, str]]] = {}

    def take(self, parents: Sequence[str] = ()) -> str:
        """Commit the tracked and untracked files of the checkout, and return the commit."""
        self._repository.stage_all_readable()
        return self._repository.commit_tree(
            self._repository.run("write-tree"), [*parents], "Snapshot"
        )

    def take_first(self) -> events.Snapshotted:
        """Take the snapshot that precedes a driver's workers. Outside git, take none."""
        if not repository.is_top(self._repository.work_tree):
            return events.Snapshotted(WHOLE_RUN)
        private_repository.create_repository(self._project, self._directory)
        # The user's index has the files' timestamps, so that only changed files are read.
        source = git(self._project, "rev-parse", "--absolute-git-dir")
        for pattern in ("index", "sharedindex.*"):
            for path in glob.glob(f"{glob.escape(source)}/{pattern}"):
                shutil.copy2(path, self._directory)
        with contextlib.suppress(FileNotFoundError):  # A power cut can leave it.
            os.unlink(f"{self._directory}/index.lock")
        inner_paths = inner_repositories.flatten(self._repository)
        committed_tree = inner_repositories.write_committed_tree(self._repository, inner_paths)
        commit = self.take([self._repository.commit_tree(committed_tree, [], "Committed files")])
        test_changes = dict(self._state.test_changes)
        if self._state.last_snapshot:  # What the user has edited since is theirs.
            for path in self._diff(self._state.last_snapshot, commit):
                test_changes.pop(os.path.relpath(path, self._prefix), None)
        return events.Snapshotted(WHOLE_RUN, commit, self._list_open_losses(commit), test_changes)

    def take_last(self) -> events.Snapshotted:
        """Take the snapshot that follows a driver's workers, and find what they removed."""
        commit, state = self.take(), self._state
        losses = self._list_open_losses(commit)
        for snapshot in state.first_snapshots:
            losses += self._find_losses(USER, snapshot, self._diff(snapshot), commit)
        losses += self._find_task_losses(commit)
        first, check = state.first_snapshots[0], self._scheduler.settings.check
        found = changed_tests.find_test_changes(
            self._repository.run, first, commit, self._prefix, check
        )
        test_changes = {path: [kind, first] for path, kind in found.items()}
        return events.Snapshotted(WHOLE_RUN, commit, losses, {**test_changes, **state.test_changes})

    def _find_task_losses(self, current: str) -> Iterator[Loss]:
        """Yield the changes of finished tasks that the snapshot `current` lacks."""
        everyone = self._scheduler.progress
        owned = {
            task: {
                os.path.normpath(f"{self._prefix}/{path}")
                for path in progress.attempt.changed or ()
            }
            for task, progress in everyone.items()
        }
        accounted_for = set[str]().union(*owned.values())
        for task, (before, after) in self._state.task_snapshots.items():
            if task not in everyone or everyone[task].state != "done" or not (before and after):
                continue
            changes = self._diff(before, after)
            own = {path: changes[path] for path in changes.keys() & owned[task]}
            yield from self._find_losses(task, after, own, current)
            # These changed while several workers ran, and may be another's temporary files.
            unattributed = {path: changes[path] for path in changes.keys() - accounted_for}
            for loss in self._find_losses(task, after, unattributed, current):
                accounted_for.update(loss.paths)
                yield loss._replace(is_failure=False)

    def _list_open_losses(self, commit: str) -> list[Loss]:
        """Return the losses found earlier, without the paths that have been written since."""
        losses = []
        for loss in self._state.losses:
            written = self._diff(self._state.losses_snapshot, commit)
            losses.append(loss._replace(paths=[path for path in loss.paths if path not in written]))
        return [loss for loss in losses if loss.paths]

    def _find_losses(
        self, owner: str, snapshot: str, changes: dict[str, tuple[str, str]], current: str
    ) -> Iterator[Loss]:
        """Yield those of the `changes` in `snapshot` that the snapshot `current` lacks."""
        later = self._diff(snapshot, current) if changes else {}
        overwritten = sorted(changes.keys() & later.keys())
        renames = ("diff-tree", "-r", "-M", "--diff-filter=R", "--name-status", snapshot, current)
        renamed = set(self._repository.list_entries(*renames)[1::3]) if overwritten else set()
        paths: dict[bool, list[str]] = {True: [], False: []}
        for path in overwritten:
            if path in renamed:
                continue
            old, new = changes[path]
            is_total = self._compare(owner, old, new, later[path][1])
            if is_total is not None:
                paths[is_total and not self._is_intended(path, owner)].append(path)
        for is_failure, names in paths.items():
            if names:
                yield Loss(owner, snapshot, names, is_failure)

    def _compare(self, owner: str, old: str, new: str, current: str) -> bool | None:
        """Return True if the blob `current` has none of the change from `old` to `new`.

        Return False if it lacks lines that the change added, and None if nothing is lost. A task
        is meant to edit an earlier task's lines, so those count only if none of them is left.
        """
        if current == old or (new and not current):
            return True
        old_lines, new_lines, current_lines = map(self._read_lines, (old, new, current))
        added, removed = new_lines - old_lines, old_lines - new_lines
        if owner == USER and added and new_lines.isdisjoint(current_lines):
            return True
        is_reverted = bool(old and (added or removed)) and removed <= current_lines
        if is_reverted and added.isdisjoint(current_lines):
            return current_lines == old_lines
        return False if owner == USER and not added <= current_lines else None

    def _is_intended(self, path: str, owner: str) -> bool:
        """Return True if a command of the run wrote `path`, or another task's `files` cover it."""
        relative_path = os.path.relpath(path, self._prefix)
        for progress in (self._scheduler.whole, *self._scheduler.progress.values()):
            task, spans = progress.task, progress.attempt.command_spans
            if not task.isolated and (
                (task.id != owner and globs.covers(task.files, relative_path))
                or (spans and is_written_during(f"{self._repository.work_tree}/{path}", spans))
            ):
                return True
        return False

    def _read_lines(self, blob: str) -> set[str]:
        text = self._repository.run("cat-file", "blob", blob) if blob else ""
        return {line.strip() for line in text.split("\n")} - {""}

    def _diff(self, *commits: str) -> dict[str, tuple[str, str]]:
        """Return each changed file's blobs before and after, where "" means absent.

        A single commit is compared with its parent.
        """
        if commits not in self._diffs:
            options = ("-r", "--root", "--no-commit-id", "--ignore-submodules")
            entries = self._repository.list_entries("diff-tree", *options, *commits)
            self._diffs[commits] = dict(zip(entries[1::2], map(_parse_blobs, entries[::2])))
        return self._diffs[commits]


def _parse_blobs(raw_entry: str) -> tuple[str, str]:
    blobs: Sequence[str] = [blob if blob.strip("0") else "" for blob in raw_entry.split()[2:4]]
    return blobs[0], blobs[1]
