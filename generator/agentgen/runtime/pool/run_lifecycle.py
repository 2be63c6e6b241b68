"""What the run as a whole does next, before and after its tasks. These are pure functions."""

from __future__ import annotations

from . import briefing, findings, original_tests
from .events import WHOLE_RUN, Added, Begin, Phase, Step
from .fresh_checks import Revision
from .scheduler import Scheduler
from .task import Task

# A run of very short tasks would otherwise spend most of its time in git.
COMPARE_INTERVAL_SECONDS = 0.25


def select_event(scheduler: Scheduler, now: float) -> Begin | Added | None:
    """Return the run's next step or a task to add, or None if there is nothing to do now."""
    checkout = scheduler.checkout
    if scheduler.whole.attempt.open:
        return None
    if checkout.needs_first_snapshot and not scheduler.error:
        return Begin(WHOLE_RUN, Step.SNAPSHOT, phase=Phase.BASELINE)
    if scheduler.is_over():
        return select_closing_step(scheduler) or _select_final_event(scheduler)
    if checkout.uncompared:
        is_awaited = any(scheduler.dependents[task] for task in checkout.uncompared)
        is_due = is_awaited or now >= checkout.compared_at + COMPARE_INTERVAL_SECONDS
        return Begin(WHOLE_RUN, Step.COMPARE) if is_due else None
    if scheduler.needs_baseline_check() and not scheduler.running:
        return _select_baseline_step(scheduler)
    return None


def select_closing_step(scheduler: Scheduler) -> Begin | None:
    """Return the next step that records the shared checkout. A stopped run takes these too."""
    if scheduler.checkout.uncompared:
        return Begin(WHOLE_RUN, Step.COMPARE)
    if scheduler.checkout.needs_last_snapshot:
        return Begin(WHOLE_RUN, Step.SNAPSHOT, phase=Phase.FINAL)
    return None


def _select_baseline_step(scheduler: Scheduler) -> Begin:
    if not scheduler.has_isolated_tasks:
        return Begin(WHOLE_RUN, Step.CHECK, scheduler.settings.check or "", phase=Phase.BASELINE)
    return _select_fresh_step(scheduler, Phase.BASELINE)


def _select_final_event(scheduler: Scheduler) -> Begin | Added | None:
    if scheduler.error or scheduler.counts["pending"]:
        return None
    commands = scheduler.closing_commands()
    if commands:
        step = Step.CHECK if commands[0] == scheduler.settings.check else Step.VERIFY
        return Begin(WHOLE_RUN, step, commands[0])
    if findings.has_branch_result(scheduler):
        if not scheduler.fresh.tip or findings.is_tip_unchecked(scheduler):
            return _select_fresh_step(scheduler, Phase.FINAL)
        if findings.get_tip_failure(scheduler):
            return _plan_fix(scheduler)
    if findings.is_unchecked(scheduler):
        return _select_fresh_step(scheduler, Phase.ORIGINAL_TESTS)
    return None


def _select_fresh_step(scheduler: Scheduler, phase: Phase) -> Begin:
    fresh, settings = scheduler.fresh, scheduler.settings
    if not fresh.tip and phase is not Phase.ORIGINAL_TESTS:
        return Begin(WHOLE_RUN, Step.READ_TIP, phase=phase)
    if not fresh.checked_out:
        return Begin(WHOLE_RUN, Step.CHECK_OUT, phase=phase)
    if settings.setup and not fresh.is_set_up:
        return Begin(WHOLE_RUN, Step.SETUP, settings.setup, phase=phase)
    return Begin(WHOLE_RUN, Step.CHECK, settings.check or "", phase=phase)


def get_revision(scheduler: Scheduler, phase: Phase) -> Revision:
    """Return what the open `check-out` step of `phase` has to check out."""
    if phase is Phase.ORIGINAL_TESTS:
        revision = original_tests.find_unchecked_revision(scheduler)
        assert revision
        return revision
    assert scheduler.fresh.tip
    return Revision(scheduler.fresh.tip.commit)


def _plan_fix(scheduler: Scheduler) -> Added | None:
    """Return a task that fixes the branch, unless no retry is left or `check` may be wrong."""
    settings = scheduler.settings
    is_check_unproven = settings.baseline_check and settings.check not in scheduler.commands.proven
    if is_check_unproven or scheduler.counts["failed"] or scheduler.fix_count >= settings.retries:
        return None
    number = 1
    while f"fix-check-{number}" in scheduler.progress:
        number += 1
    task = build_fix_task(scheduler)._replace(id=f"fix-check-{number}")
    return Added(task._asdict())


def build_fix_task(scheduler: Scheduler) -> Task:
    """Return a fix task, with the agent, model and reviewer of the last task that was merged."""
    last = scheduler.landed[-1] if scheduler.landed else Task("", "")
    return Task(
        "fix-check",
        briefing.format_fix_prompt(findings.get_tip_failure(scheduler)),
        agent=last.agent,
        model=last.model,
        isolation="worktree",
        review=last.review,
        title="Make the check pass in a fresh checkout",
    )
