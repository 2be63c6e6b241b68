"""Whether `check` passes only because of a change to tests that nobody allowed.

To find out, the run checks its result again with the original tests. These are pure functions.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from . import changed_tests, globs
from .changed_tests import EXTENDED, NEW_TEST
from .fresh_checks import Revision
from .scheduler import Scheduler
from .wording import some


class _Change(NamedTuple):
    path: str
    kind: str  # See changed_tests.
    original: str  # The commit that has the file as it was.
    is_allowed: bool  # By the task's `files` or by its reviewer.


class _Trial(NamedTuple):
    unapproved: dict[str, str]  # The kind of each change that nobody allowed, by its path.
    revision: Revision  # The result, with those changes reverted.


def list_failures(scheduler: Scheduler) -> list[str]:
    """Return a message for each result that is not known to pass with the original tests."""
    failures = []
    for unapproved, revision in _list_trials(scheduler):
        failure = _get_failure(scheduler, revision)
        unchanged_failure = _get_failure(scheduler, Revision(revision.commit))
        change = (
            f"the change to {some(list(unapproved))}, which neither `files` nor a reviewer allowed"
        )
        if failure and unchanged_failure == "":
            failures.append(
                f"`check` passes only because of {change}. With the original tests, {failure}"
            )
        elif failure and unchanged_failure and set(unapproved.values()) != {EXTENDED}:
            failures.append(
                f"`check` may pass only because of {change}. The original tests could not be "
                f"tried, since a fresh checkout needs `setup`: {unchanged_failure}"
            )
    return failures


def find_unchecked_revision(scheduler: Scheduler) -> Revision | None:
    """Return the next revision that shows whether `check` passes only by a change to tests."""
    for _, revision in _list_trials(scheduler):
        failure, unchanged = _get_failure(scheduler, revision), Revision(revision.commit)
        if failure is None:
            return revision
        if failure and _get_failure(scheduler, unchanged) is None:
            return unchanged  # If that fails too, the cause may be something else.
    return None


def _get_failure(scheduler: Scheduler, revision: Revision) -> str | None:
    return scheduler.fresh.get_failure(revision.key, scheduler.settings.check)


def _list_trials(scheduler: Scheduler) -> Iterator[_Trial]:
    """Yield one for the run's branch and one for the shared checkout, if each needs it."""
    check, checkout = scheduler.settings.check, scheduler.checkout
    results: list[tuple[str, Sequence[_Change]]] = []
    if check and scheduler.landed:
        commit = scheduler.progress[scheduler.landed[-1].id].attempt.commit
        results.append((commit, list(_list_merged_changes(scheduler))))
    if check and checkout.last_snapshot:
        results.append(
            (checkout.last_snapshot, _list_shared_changes(scheduler, checkout.test_changes))
        )
    for commit, changes in results:
        trial = _plan_trial(commit, changes, changed_tests.split_words(check or ""))
        if trial.unapproved:
            yield trial


def _plan_trial(commit: str, changes: Sequence[_Change], check_words: Sequence[str]) -> _Trial:
    """`changes` are in the order of their tasks, with each task's new tests after the rest."""
    unapproved: dict[str, str] = {}
    originals: dict[str, str] = {}
    for path, kind, original, is_allowed in changes:
        if kind == NEW_TEST:
            # It may need a fixture that is about to be reverted.
            if unapproved and path not in check_words:
                originals.setdefault(path, original)
        elif is_allowed and path in unapproved:
            del unapproved[path], originals[path]
        elif not is_allowed:
            if path not in unapproved:
                originals[path] = original
            if unapproved.get(path, EXTENDED) == EXTENDED:
                unapproved[path] = kind
    return _Trial(unapproved, Revision(commit, originals))


def _list_merged_changes(scheduler: Scheduler) -> Iterator[_Change]:
    for task in scheduler.landed:
        attempt = scheduler.progress[task.id].attempt
        changes = [
            _Change(
                path,
                kind,
                f"{attempt.commit}^",
                attempt.is_approved or globs.covers(task.files, path),
            )
            for path, kind in attempt.test_changes.items()
        ]
        yield from _sort_new_tests_last(changes)


def _list_shared_changes(
    scheduler: Scheduler, changes: Mapping[str, Sequence[str]]
) -> list[_Change]:
    tasks = (one.task for one in scheduler.progress.values() if not one.task.isolated)
    files = [glob for task in tasks for glob in task.files]
    return _sort_new_tests_last(
        [
            _Change(path, kind, original, globs.covers(files, path))
            for path, (kind, original) in changes.items()
        ]
    )


def _sort_new_tests_last(changes: list[_Change]) -> list[_Change]:
    return sorted(changes, key=lambda change: change.kind == NEW_TEST)
