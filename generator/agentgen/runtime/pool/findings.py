"""What a run's state amounts to, beyond each task being done. These are pure functions."""

from __future__ import annotations

from collections.abc import Sequence

from . import changed_tests, globs, graph, original_tests, verdicts
from .scheduler import Progress, Scheduler
from .task import Task
from .wording import brief, some


def is_success(scheduler: Scheduler) -> bool:
    # A fix task is needless once the tip passes, as after the user's own fix.
    failed_fixes = sum(scheduler.progress[task].state == "failed" for task in scheduler.added)
    if scheduler.counts["done"] + failed_fixes < len(scheduler.progress) or why_stopped(scheduler):
        return False
    return not (list_final_failures(scheduler) or objections(scheduler) or is_unchecked(scheduler))


def why_stopped(scheduler: Scheduler) -> str:
    """For a run with no driver: why something is still to do, or "" if nothing is."""
    closed = scheduler.closed
    if not scheduler.counts["pending"] and not scheduler.running and not scheduler.error:
        has_ended = closed is not None and not closed.reason
        if has_ended or not (scheduler.closing_commands() or is_unchecked(scheduler)):
            return ""
    return closed.reason if closed else "the pool's process was killed"


def list_final_failures(scheduler: Scheduler) -> list[str]:
    """Return what fails on the result as a whole, although each task in it is done."""
    failures, tip = list(scheduler.checkout.failures), scheduler.fresh.tip
    if tip and tip.problem:
        failures.append(tip.problem)
    if get_tip_failure(scheduler):
        failures.append(f"in a fresh checkout of the branch, {get_tip_failure(scheduler)}")
    failures += original_tests.list_failures(scheduler)
    for loss in scheduler.checkout.losses:
        if loss.is_failure:
            failures.append(f"{describe_owner(loss.owner)} gone from {some(loss.paths)}")
    return failures


def describe_owner(owner: str) -> str:
    return f"the work of {owner} is" if owner else "your uncommitted changes are"


def has_branch_result(scheduler: Scheduler) -> bool:
    """Return True if the run's branch is part of its result, even with no commit on it."""
    done = (one for one in scheduler.progress.values() if one.state == "done")
    return bool(scheduler.landed) or any(one.task.isolated for one in done)


def get_tip_failure(scheduler: Scheduler) -> str:
    """Return how `check` failed in a fresh checkout of the tip, or "" if it passed or never ran."""
    if not has_branch_result(scheduler):
        return ""
    return scheduler.fresh.get_tip_failure(scheduler.settings.check) or ""


def is_tip_unchecked(scheduler: Scheduler) -> bool:
    """Return True if the run has a `check` that has not run in a fresh checkout of the tip."""
    if not scheduler.settings.check or not has_branch_result(scheduler):
        return False
    return scheduler.fresh.get_tip_failure(scheduler.settings.check) is None


def is_unchecked(scheduler: Scheduler) -> bool:
    """Return True if `check` has yet to run in some fresh checkout."""
    if get_tip_failure(scheduler) or scheduler.checkout.failures:
        return False
    return is_tip_unchecked(scheduler) or bool(original_tests.find_unchecked_revision(scheduler))


def list_verdict_warnings(scheduler: Scheduler) -> list[str]:
    """Return the reasons to trust a passed command or an approval less."""
    lines = []
    for task, command in dict.fromkeys(scheduler.commands.flaky):
        lines.append(
            f"`{brief(command, 200)}` failed and then passed on the same files"
            f"{task and f' of {task}'}; it is flaky, or cannot run beside other commands"
        )
    for name, progress in scheduler.progress.items():
        if progress.attempt.is_approved and progress.attempt.unread:
            unread = some(progress.attempt.unread)
            lines.append(
                f"the reviewer of {name} neither got the whole diff of, nor opened: {unread}"
            )
    return lines


def has_landed(scheduler: Scheduler) -> bool:
    """Whether the run's branch holds any work. Release 0.1.0 did not record what a task changed."""
    done = (one for one in scheduler.progress.values() if one.state == "done")
    return bool(scheduler.landed) or any(
        one.task.isolated and one.attempt.changed is None for one in done
    )


def passes_on_the_branch(scheduler: Scheduler, command: str | None) -> bool:
    """Whether the command has passed on the tip of the run's branch."""
    tip = scheduler.fresh.tip
    if not scheduler.landed or not tip or tip.problem:
        return False
    if command and command == scheduler.settings.check:
        return scheduler.fresh.get_tip_failure(command) == ""
    return (tip.tree, command) in scheduler.commands.passed


def unrepeated(scheduler: Scheduler) -> list[str]:
    """The tasks whose `verify` passed, but has not run since later tasks changed files.

    It is not repeated, since a task can be meant to undo what its dependency's `verify` saw.
    """
    landed = [task for task in scheduler.landed if not passes_on_the_branch(scheduler, task.verify)]
    return [task.id for task in (*landed, *_unrepeated_in_the_checkout(scheduler)) if task.verify]


def _unrepeated_in_the_checkout(scheduler: Scheduler) -> list[Task]:
    shared = [one for one in scheduler.progress.values() if not one.task.isolated]
    last = {one.task.verify for one in shared if not scheduler.dependents[one.task.id]}
    followed = [one.task for one in shared if _is_followed_by_changes(one, scheduler)]
    return [task for task in followed if task.verify not in last]


def _is_followed_by_changes(progress: Progress, scheduler: Scheduler) -> bool:
    later = (scheduler.progress[name] for name in scheduler.dependents[progress.task.id])
    return any(one.attempt.changed for one in later)


def objections(scheduler: Scheduler) -> list[Progress]:
    """The tasks that found faults, unless the same role passes the work further downstream."""
    everyone = scheduler.progress
    objecting = [one for one in everyone.values() if _status(one) in verdicts.OBJECTING]
    if not objecting:
        return []
    passing_later: dict[str, set[str]] = {}
    for name in reversed(graph.levels([one.task for one in everyone.values()])):
        passing_later[name] = set()
        for later in scheduler.dependents[name]:
            passing_later[name] |= passing_later[later]
            if _status(everyone[later]) in verdicts.PASSING:
                passing_later[name].add(everyone[later].task.role)
    return [one for one in objecting if one.task.role not in passing_later[one.task.id]]


def _status(progress: Progress) -> str:
    return progress.attempt.status if progress.state == "done" else ""


def has_changed_nothing(progress: Progress) -> bool:
    """Return True if the task is done with no change, although its reply is no report."""
    attempt = progress.attempt
    is_empty = attempt.changed is not None and not attempt.changed
    return progress.state == "done" and is_empty and not attempt.is_report


def flags(progress: Progress, scheduler: Scheduler) -> list[str]:
    """What is odd about the changes of a task that is done."""
    task, changed = progress.task, progress.attempt.changed
    if progress.state != "done" or changed is None:
        return []
    if has_changed_nothing(progress):
        return ["it changed nothing"]
    found = []
    tests = changed_tests.format_test_changes(progress.attempt.test_changes)
    if tests:
        found.append(f"it changed existing tests or their configuration: {some(tests)}")
    outside = _outside(task.files, changed)
    if outside:
        found.append(f"outside its files: {some(outside)}")
    # A test that both `verify` and `files` name is one that the task was asked to write.
    commands = (("verify", task.verify, task.files), ("check", scheduler.settings.check, ()))
    for name, command, expected in commands:
        scripts = changed_tests.list_command_files(command or "", expected).intersection(changed)
        if scripts:
            found.append(f"it changed {some(sorted(scripts))}, which {name} uses")
    return found


def _outside(files: Sequence[str], changed: Sequence[str]) -> list[str]:
    return [path for path in changed if files and not globs.covers(files, path)]
