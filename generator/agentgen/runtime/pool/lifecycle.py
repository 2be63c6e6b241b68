"""What a task does next. This is a pure function of the run's state, and starts nothing itself.

As a build tool looks for the first target that is out of date, `next_event` looks for the first
thing that is not yet true of the work. So a crash needs no path of its own: the step that was open
is still missing, and comes up again.
"""

from __future__ import annotations

from .events import COMMAND_STEPS, WORKER_STEPS, Begin, End, Outcome, Step
from .scheduler import Progress, Scheduler
from .settings import Settings
from .task import NO_REVIEW, Task


def reviewer_of(task: Task, settings: Settings) -> str | None:
    """The agent that must approve the task. Only work in a worktree can be held back for that."""
    name = task.review or settings.review
    return name if task.isolated and name != NO_REVIEW else None


def next_event(progress: Progress, scheduler: Scheduler, now: float) -> Begin | End | None:
    """The step to begin, or the end of the attempt. None means that the task has to wait."""
    attempt, name = progress.attempt, progress.task.id
    if attempt.open:
        return None
    if progress.state != "running":
        return Begin(name, Step.REMOVE) if progress.must_clean_up else None
    if attempt.has_landed:
        return End(name, Outcome.DONE)
    end = _setback(progress, scheduler.settings)
    if end:
        return end
    begin = _worktree(progress, scheduler.settings) or _work(progress, scheduler)
    if not begin:
        return _land(progress, scheduler)
    return _when_possible(begin, progress, scheduler, now)


def is_last_attempt(progress: Progress, settings: Settings) -> bool:
    retries = settings.retries if progress.task.retries is None else progress.task.retries
    return progress.failures >= retries


def _setback(progress: Progress, settings: Settings) -> End | None:
    attempt, task = progress.attempt, progress.task
    if attempt.rejections > settings.review_rounds:
        return End(task.id, Outcome.FAILED, attempt.feedback)
    if not attempt.setback:
        return None
    outcome, reason, resets_at = attempt.setback
    if outcome is Outcome.RETRY and is_last_attempt(progress, settings):
        outcome = Outcome.FAILED
    return End(task.id, outcome, reason, resets_at)


def _worktree(progress: Progress, settings: Settings) -> Begin | None:
    attempt, name = progress.attempt, progress.task.id
    if not progress.task.isolated:
        return None
    if not attempt.is_prepared:
        return Begin(name, Step.PREPARE)
    if not attempt.is_ready:
        if settings.setup and not attempt.is_set_up:
            return Begin(name, Step.SETUP, settings.setup)
        return Begin(name, Step.READY)
    return Begin(name, Step.CATCH_UP) if attempt.is_behind else None


def _work(progress: Progress, scheduler: Scheduler) -> Begin | None:
    """The first step that the work as it stands has not been through."""
    attempt, task = progress.attempt, progress.task
    if not attempt.is_answered:
        return Begin(task.id, Step.WORK)
    if task.isolated and not attempt.commit:
        return Begin(task.id, Step.SAVE)
    if attempt.must_unmerge:
        return Begin(task.id, Step.UNMERGE)
    if scheduler.hook and attempt.hook_step and attempt.changed:
        command = scheduler.hook if attempt.hook_step is Step.HOOK else ""
        return Begin(task.id, attempt.hook_step, command)
    for step, command in _commands(progress, scheduler):
        # A concurrent `check` may have tested another command's server, so it cannot land work.
        needs_repeat = (
            attempt.is_merged and (attempt.tree, command) in scheduler.commands.concurrent_checks
        )
        if needs_repeat or not attempt.has_passed(command):
            return Begin(task.id, step, command)
    if _needs_review(progress, scheduler.settings):
        return Begin(task.id, Step.REVIEW)
    return None


def _commands(progress: Progress, scheduler: Scheduler) -> list[tuple[Step, str]]:
    """All that has to pass on this work."""
    task, check = progress.task, scheduler.settings.check
    commands = [(Step.VERIFY, task.verify)]
    if task.isolated and not check:
        commands += [(Step.VERIFY, other.verify) for other in scheduler.landed_meanwhile(progress)]
    elif task.isolated and _needs_check(progress, scheduler):
        commands.append((Step.CHECK, check))
    return [(step, command) for step, command in commands if command]


def _needs_check(progress: Progress, scheduler: Scheduler) -> bool:
    attempt = progress.attempt
    if not attempt.changed:
        # A task that only prepares others, as a diagnosis does, need not mend a failing check.
        return not scheduler.dependents[progress.task.id]
    # Work that needs no review is checked only after its merge, which spares one run.
    return attempt.is_merged or bool(attempt.doubt) or _needs_review(progress, scheduler.settings)


def _needs_review(progress: Progress, settings: Settings) -> bool:
    attempt = progress.attempt
    if attempt.is_approved or not reviewer_of(progress.task, settings):
        return False
    # A report, such as a test run's, is not reviewed. A claim to be done with no change is.
    return bool(attempt.changed) or not attempt.is_report


def _when_possible(
    begin: Begin, progress: Progress, scheduler: Scheduler, now: float
) -> Begin | End | None:
    task = progress.task
    if begin.step in (Step.WORK, Step.REVIEW) and not scheduler.may_launch(now):
        return End(task.id, Outcome.INTERRUPTED)
    is_informed = scheduler.checkout.uncompared.isdisjoint(task.depends)
    if begin.step is Step.WORK and not is_informed:
        return None  # Their changes must be in a snapshot first, and its prompt may show them.
    needs_exact_files = begin.step in (Step.WORK, Step.REVIEW, Step.HOOK, Step.VERIFY, Step.CHECK)
    if needs_exact_files and task.isolated and not progress.attempt.is_tidy:
        return Begin(task.id, Step.TIDY)
    return None if _must_wait(begin.step, progress, scheduler) else begin


def _must_wait(step: Step, progress: Progress, scheduler: Scheduler) -> bool:
    """A command that must run alone waits for the steps that it excludes, and blocks them."""
    if step not in (*COMMAND_STEPS, *WORKER_STEPS):
        return False
    others = [other for other in scheduler.running.values() if other is not progress]
    excluded = _get_excluded_steps(progress, scheduler.settings)
    if excluded:
        return any(other.attempt.step in excluded for other in others)
    return any(step in _get_excluded_steps(other, scheduler.settings) for other in others)


def _get_excluded_steps(progress: Progress, settings: Settings) -> tuple[Step, ...]:
    """Return the steps of other tasks that must not overlap this task's next command."""
    attempt = progress.attempt
    # A worker can run the same tests. Waiting for its turn to end is slow, so that is done only
    # before a task would fail.
    if attempt.must_repeat_alone and is_last_attempt(progress, settings):
        return (*COMMAND_STEPS, *WORKER_STEPS)
    if attempt.must_repeat_alone or (attempt.is_merged and settings.check):
        return COMMAND_STEPS
    return ()


def _land(progress: Progress, scheduler: Scheduler) -> Begin | End | None:
    attempt, name = progress.attempt, progress.task.id
    if not progress.task.isolated or not attempt.changed:
        return End(name, Outcome.DONE)
    if attempt.is_merged:
        return Begin(name, Step.ADVANCE)
    return None if _is_another_landing(progress, scheduler) else Begin(name, Step.MERGE)


def _is_another_landing(progress: Progress, scheduler: Scheduler) -> bool:
    return any(one.attempt.is_landing for one in scheduler.running.values() if one is not progress)
