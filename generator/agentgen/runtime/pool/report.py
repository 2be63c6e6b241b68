"""A run as a whole: in words, in JSON, and as a pull request's description."""

from __future__ import annotations

import os
from typing import Any

from ..names import project_root
from ..text import printable
from . import (
    changed_tests,
    findings,
    original_tests,
    snapshots,
    store,
    summaries,
)
from .events import Step
from .git import GitError, listed
from .scheduler import Progress, Scheduler
from .wording import brief, duration, rows, shown, some

PULL_REQUEST = "pull-request.md"
TICK_REMARKS = "not-ticked.txt"


def totals(scheduler: Scheduler) -> str:
    counts = scheduler.counts
    parts = [f"{counts['done']}/{len(scheduler.progress)} done"]
    parts += [f"{counts[one]} {one}" for one in ("running", "failed", "skipped") if counts[one]]
    if scheduler.cost:
        parts.append(f"${scheduler.cost:.2f}")
    return ", ".join(parts)


def state(scheduler: Scheduler, is_live: bool) -> str:
    if is_live:
        return "running"
    return "stopped" if findings.why_stopped(scheduler) else "finished"


def unmerged(scheduler: Scheduler) -> list[str]:
    """The branches and folders with work that the run's branch does not have."""
    kept = list(scheduler.kept)
    for progress in scheduler.progress.values():
        if progress.state != "running":
            kept += progress.attempt.unmerged
    return list(dict.fromkeys(kept))


def as_json(run: store.Run, scheduler: Scheduler, is_live: bool) -> dict[str, Any]:
    has_landed = findings.has_landed(scheduler)
    stopped_because = "" if is_live else findings.why_stopped(scheduler)
    description = run.path(PULL_REQUEST)
    return {
        "run": run.id,
        "state": state(scheduler, is_live),
        "reason": stopped_because or None,
        "total": len(scheduler.progress),
        **{name: scheduler.counts[name] for name in ("done", "failed", "skipped")},
        "objections": [one.task.id for one in findings.objections(scheduler)],
        "failed_at_the_end": findings.list_final_failures(scheduler),
        "passes": findings.passes_on_the_branch(scheduler, scheduler.settings.check),
        "warnings": _list_warnings(run, scheduler),
        "cost": round(scheduler.cost, 6),
        "folder": run.folder,
        "branch": run.branch if has_landed else None,
        "description": description if os.path.exists(description) else None,
        "unmerged": unmerged(scheduler),
        "tasks": [_task_json(run, scheduler, one, is_live) for one in scheduler.progress.values()],
    }


def _task_json(
    run: store.Run, scheduler: Scheduler, progress: Progress, is_live: bool
) -> dict[str, Any]:
    attempt, name = progress.attempt, progress.task.id
    return {
        "id": name,
        "state": "pending" if progress.state == "running" and not is_live else progress.state,
        "status": attempt.status or None,
        "attempts": progress.attempts,
        "seconds": round(progress.seconds(scheduler.now), 3),
        "cost": round(progress.cost, 6),
        "changed": attempt.changed,
        "flags": findings.flags(progress, scheduler),
        "reason": progress.reason or None,
        "note": "\n".join(_notes(progress)) or None,
        "answer": run.answer_path(name) if progress.state == "done" else None,
    }


def _notes(progress: Progress) -> list[str]:
    return [*progress.attempt.note.splitlines(), *progress.attempt.removal_note.splitlines()]


def as_text(run: store.Run, scheduler: Scheduler, is_live: bool, resume: str) -> str:
    """The closing report, or the state so far. `resume` is the command that carries on."""
    lines = [*_objections(run, scheduler), _headline(run, scheduler, is_live)]
    stopped_because = "" if is_live else findings.why_stopped(scheduler)
    if stopped_because:
        lines.append(_block("Stopped:", stopped_because))
    if is_live and scheduler.running:
        lines.append(f"Running: {some(list(scheduler.running))}")
    lines += _tasks(scheduler)
    lines += [*_list_warnings(run, scheduler), *_reviews(scheduler)]
    lines += _check(scheduler, is_live)
    lines += [*_records(run), *_kept(scheduler), *_result(run, scheduler)]
    if stopped_because.startswith(f"{Step.SETUP.value} "):
        lines.append("Mend `setup` first: in the task file, in agentgen.toml or with --setup.")
    if stopped_because or (findings.is_unchecked(scheduler) and not is_live):
        lines.append(f"To go on: {resume} {run.id}")
    if scheduler.counts["failed"] and not is_live:
        lines.append(f"To try the failed and skipped again: {resume} {run.id} --retry-failed")
    return printable("\n".join(lines))


def _objections(run: store.Run, scheduler: Scheduler) -> list[str]:
    """What speaks against the result although its tasks are done."""
    lines = [_block("At the end,", failure) for failure in findings.list_final_failures(scheduler)]
    for one in findings.objections(scheduler):
        said = summaries.of_answer(one.task.id, run)
        lines.append(_block(f"{one.task.id} says {one.attempt.status}:", said))
    return rows(lines)


def _headline(run: store.Run, scheduler: Scheduler, is_live: bool) -> str:
    counts = scheduler.counts
    figures = [f"{len(scheduler.progress)} total"]
    figures += [f"{counts[name]} {name}" for name in ("done", "failed", "skipped")]
    left = counts["pending"] + counts["running"]
    if left:
        figures.append(f"{left} left")
    spent = duration(scheduler.now - scheduler.opened)
    if scheduler.cost:
        spent += f", ${scheduler.cost:.2f}"
    return f"Run {run.id} {state(scheduler, is_live)}: {', '.join(figures)} ({spent})"


def _tasks(scheduler: Scheduler) -> list[str]:
    changes, flags, failures, skipped, notes = [], [], [], [], []
    for name, one in scheduler.progress.items():
        if one.state == "done" and one.attempt.changed:
            changes.append(f"Changed by {name}: {some(one.attempt.changed)}")
        elif one.state == "failed":
            failures.append(_block(f"Failed {name}:", one.reason))
        elif one.state == "skipped":
            skipped.append(name)
        flags += [f"Look at {name}: {flag}" for flag in findings.flags(one, scheduler)]
        notes += [f"Note on {name}: {brief(note, 2000)}" for note in _notes(one)]
    lines = [*rows(changes), *rows(flags), *rows(failures)]
    if skipped:
        lines.append(f"Skipped: {some(skipped)}")
    return lines + rows(notes)


def _list_warnings(run: store.Run, scheduler: Scheduler) -> list[str]:
    """Return what to know before taking the result: losses, flaky commands, reviewers' concerns."""
    losses = []
    for loss in scheduler.checkout.losses:
        state = "gone from" if loss.is_failure else "overwritten in"
        command = snapshots.format_restore_command(run, project_root(), loss)
        what = f"{findings.describe_owner(loss.owner)} {state} {some(loss.paths)}"
        losses.append(f"Warning: {what}. To restore: {command}")
    lines = [f"Warning: {text}" for text in findings.list_verdict_warnings(scheduler)]
    kinds = {path: kind for path, (kind, _) in scheduler.checkout.test_changes.items()}
    tests = changed_tests.format_test_changes(kinds)
    if tests:
        lines.append(f"Warning: existing tests or their configuration changed: {some(tests)}")
    for progress in scheduler.progress.values():
        if progress.state == "done" and progress.attempt.is_approved:
            review = summaries.of_last_review(progress, run)
            lines += [_block(f"Review of {progress.task.id}:", review)] if review else []
    return losses + rows(lines)


def _reviews(scheduler: Scheduler) -> list[str]:
    attempts = {task.id: scheduler.progress[task.id].attempt for task in scheduler.landed}
    approved = [name for name in attempts if attempts[name].is_approved]
    mended = [name for name in approved if attempts[name].rejections]
    rest = f"; mended first: {some(mended)}" if mended else ""
    return [f"Approved in review: {some(approved)}{rest}"] if approved else []


def _check(scheduler: Scheduler, is_live: bool) -> list[str]:
    check = scheduler.settings.check
    if not check:
        names = some(findings.unrepeated(scheduler))
        line = f"Later tasks changed files, and the verify of {names} was not run again"
        return [f"{line}; a `check` would hold for the whole result."] if names else []
    if findings.passes_on_the_branch(scheduler, check):
        verdict = (
            "needs its changed tests to pass"
            if original_tests.list_failures(scheduler)
            else "passes"
        )
        return [f"The branch {verdict}: {brief(check, 200)}"]
    if findings.is_tip_unchecked(scheduler) and not is_live:
        return ["`check` has not run in a fresh checkout of the branch's current tip."]
    if scheduler.counts["failed"] and check not in scheduler.commands.proven:
        return ["`check` has not passed once. If HEAD fails it too, change it and resume."]
    return []


def _records(run: store.Run) -> list[str]:
    lines = []
    if os.path.exists(run.path(TICK_REMARKS)):
        remarks = store.read_text(run.path(TICK_REMARKS)).splitlines()
        lines += rows([f"Not ticked: {remark}" for remark in remarks])
    if store.names_in(run.path("answers")):
        lines.append(f"Answers: {_shown(run, 'answers')}/")
    return lines


def _kept(scheduler: Scheduler) -> list[str]:
    worktrees = {one.attempt.worktree for one in scheduler.progress.values()}
    waiting = [place for place in unmerged(scheduler) if place in worktrees]
    kept = [place for place in unmerged(scheduler) if place not in worktrees]
    lines = []
    if waiting:
        lines.append(f"Unfinished tasks keep their worktrees: {some(waiting)}")
    if kept:
        lines.append(f"Unmerged work is kept in: {some(kept)}")
    return lines


def _result(run: store.Run, scheduler: Scheduler) -> list[str]:
    if not findings.has_landed(scheduler):
        return []
    lines = []
    if os.path.exists(run.path(PULL_REQUEST)):
        lines.append(f"A description for a pull request: {_shown(run, PULL_REQUEST)}")
    what = "The result is" if findings.is_success(scheduler) else "The work so far is"
    lines.append(f"{what} on its own branch. To take it: git merge {run.branch}")
    in_the_way = _in_the_way(scheduler)
    if in_the_way:
        lines.append(f"First stash or move your uncommitted {some(in_the_way)}.")
    return lines


def _in_the_way(scheduler: Scheduler) -> list[str]:
    """The user's uncommitted files that the run's branch changes too. git will not merge."""
    changed: set[str] = set()
    for task in scheduler.landed:
        changed.update(scheduler.progress[task.id].attempt.changed or ())
    try:
        names = listed(project_root(), "ls-files", "--others", "--modified", "--exclude-standard")
    except GitError:
        return []
    return sorted(changed.intersection(names))


def _shown(run: store.Run, name: str) -> str:
    """The path by way of the run's link in the project, while there is one."""
    link = os.path.join(project_root(), store.RUNS, run.id)
    return shown(os.path.join(link if os.path.isdir(link) else run.folder, name))


def _block(head: str, text: str) -> str:
    """The text's first and last lines, indented. The end of a long error usually says the most."""
    lines = [brief(line, 300) for line in text.splitlines() if line.strip()]
    if len(lines) > 16:
        lines = [*lines[:7], "…", *lines[-8:]]
    return f"{head} " + "\n    ".join(lines)
