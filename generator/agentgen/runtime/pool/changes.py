"""Finds what each task changed in the shared checkout.

A file that differs from the run's first commit is put down to a task by the time when it last
changed. If several were at work then, it takes the worker's own log or `files` to settle it.
"""

from __future__ import annotations

import contextlib
import os

from . import acts, events, globs, store
from .checkout import SharedCheckout
from .definition import Definition
from .events import WHOLE_RUN
from .git import PLAIN_DIFF, git, listed
from .scheduler import Progress, Scheduler
from .snapshots import Snapshots
from .trees import evidence


def missing(cwd: str, base: str) -> list[str]:
    """The files of the commit that the checkout no longer has."""
    options = ("--name-only", "--no-renames", "--relative", "--diff-filter=D")
    return listed(cwd, "diff-index", *options, base) if base else []


def compare(run: store.Run, definition: Definition, scheduler: Scheduler) -> events.Compared:
    cwd, checkout = definition.cwd, scheduler.checkout
    base = definition.base or git(cwd, "hash-object", "-t", "tree", "--stdin")
    snapshot = Snapshots(run, cwd, scheduler).take() if checkout.needs_last_snapshot else ""
    times = {}
    names = listed(cwd, "ls-files", "--others", "--exclude-standard")
    for name in names + listed(cwd, "diff", "--name-only", "--no-renames", "--relative", base):
        with contextlib.suppress(OSError):
            times[name] = os.lstat(os.path.join(cwd, name)).st_ctime
    # A removal leaves no time behind. It is put down to a task when it is first seen.
    removed = set(missing(cwd, definition.base))
    newly_removed = sorted(removed.difference(definition.missing, checkout.removed))
    changed = {}
    for task in checkout.uncompared:
        progress = scheduler.progress[task]
        own, doubtful = _sort_out(run, cwd, progress, checkout, times, newly_removed)
        if own or not doubtful:
            changed[task] = own
        if own or doubtful:
            paths = [*(progress.attempt.changed or ()), *own, *doubtful]
            store.replace_text(run.diff_path(task), _diff(run, cwd, base, paths))
    return events.Compared(WHOLE_RUN, changed, newly_removed, snapshot)


def _sort_out(
    run: store.Run,
    cwd: str,
    progress: Progress,
    checkout: SharedCheckout,
    times: dict[str, float],
    removed: list[str],
) -> tuple[list[str], list[str]]:
    """The files that the task changed, and those that it may have."""
    task = progress.task
    activity = acts.read(run, task.id, range(1, progress.attempt.launches + 1))
    edited = {*activity.edited, *evidence.shell_writes(activity.commands, cwd)}
    is_certain = dict.fromkeys(removed, bool(removed) and checkout.was_alone(task.id))
    for name, at in times.items():
        at_work = checkout.at_work(at)
        if os.path.join(cwd, name) in edited:
            is_certain[name] = True
        elif task.id in at_work:
            is_certain[name] = len(at_work) == 1
    own = [name for name in is_certain if is_certain[name] or globs.covers(task.files, name)]
    return own, sorted(is_certain.keys() - own)


def _diff(run: store.Run, cwd: str, base: str, paths: list[str]) -> str:
    """An index of our own lets the diff show new files too."""
    index = {"GIT_INDEX_FILE": run.path("index"), "GIT_LITERAL_PATHSPECS": "1"}
    git(cwd, "read-tree", base, env=index)
    present = [path for path in paths if os.path.lexists(os.path.join(cwd, path))]
    if present:
        git(cwd, "add", "--intent-to-add", "--force", "--", *present, env=index)
    return git(cwd, *PLAIN_DIFF, "--relative", base, "--", *paths, env=index)
