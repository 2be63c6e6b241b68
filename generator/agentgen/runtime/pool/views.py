"""Where a run's progress goes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from ..text import printable
from . import events
from .events import WHOLE_RUN, Outcome, Step
from .scheduler import Scheduler
from .wording import brief, duration, some


class View:
    """Shows nothing."""

    def event(self, event: events.Event, scheduler: Scheduler, skipped: Sequence[str]) -> None:
        """The event has just been applied. `skipped` are the tasks that it caused to be skipped."""

    def tick(self, scheduler: Scheduler) -> None:
        """Called several times a second."""

    def hold(self, is_held: bool) -> None:
        """While it is held, the user is being asked something, and the screen must stay still."""

    def close(self) -> None:
        pass


class Lines(View):
    """A plain line for each event that is more than bookkeeping."""

    def __init__(self, say: Callable[[str], object], with_starts: bool = True) -> None:
        self._say, self._with_starts = say, with_starts
        self._halt = ""
        self._is_held = False
        self._unsaid: list[str] = []

    def event(self, event: events.Event, scheduler: Scheduler, skipped: Sequence[str]) -> None:
        text = line(event, scheduler, skipped)
        if text and (self._with_starts or not isinstance(event, events.Start)):
            total = len(scheduler.progress)
            ended = total - scheduler.counts["pending"] - scheduler.counts["running"]
            self._unsaid.append(f"[{ended:>{len(str(total))}}/{total}] {text}")
        if scheduler.running and scheduler.halt() not in ("", self._halt):
            self._halt = scheduler.halt()
            self._unsaid.append(f"Starting nothing more: {brief(self._halt)}")
        self._flush()

    def hold(self, is_held: bool) -> None:
        self._is_held = is_held
        self._flush()

    def _flush(self) -> None:
        while self._unsaid and not self._is_held:
            with contextlib.suppress(OSError):  # A closed pipe is no reason to lose work.
                self._say(self._unsaid.pop(0))


def line(event: events.Event, scheduler: Scheduler, skipped: Sequence[str]) -> str:
    """What to say when this has just happened; "" for nothing."""
    word, text = "", ""
    if isinstance(event, events.Start):
        attempts = scheduler.progress[event.task].attempts
        word, text = "start", f"{event.task} (attempt {attempts})" if attempts > 1 else event.task
    elif isinstance(event, events.End) and event.outcome is not Outcome.INTERRUPTED:
        word, text = event.outcome.value, _ending(event, scheduler)
    elif isinstance(event, events.Begin):
        word, text = _beginning(event, scheduler)
    if skipped:
        text += f"; skipping {some(skipped)}"
    return printable(f"{word:<7} {text}") if word else ""


def _ending(event: events.End, scheduler: Scheduler) -> str:
    progress = scheduler.progress[event.task]
    if event.outcome is Outcome.DONE:
        status = f": {progress.attempt.status}" if progress.attempt.is_report else ""
        return f"{event.task} in {duration(progress.seconds(scheduler.now))}{status}"
    text = f"{event.task}: {brief(event.reason, 200)}"
    if event.outcome is Outcome.LIMITED and not scheduler.halt():
        text += f"; the pool pauses for {duration(max(0, scheduler.paused_until - scheduler.now))}"
    return text


def describe_run_command(begin: events.Begin) -> str:
    """Return the command that the run as a whole begins, with its purpose."""
    return f"{brief(begin.command, 200)} ({begin.phase.value or 'final'})"


def _beginning(event: events.Begin, scheduler: Scheduler) -> tuple[str, str]:
    if event.task == WHOLE_RUN:
        return (event.step.value, describe_run_command(event)) if event.command else ("", "")
    progress = scheduler.progress[event.task]
    if event.step is Step.REVIEW:
        return "review", event.task
    feedback = progress.attempt.feedback
    # After a retry, the line about that has already said why.
    if event.step is Step.WORK and feedback and feedback != progress.reason:
        return "mend", f"{event.task}: {brief(feedback, 200)}"
    return "", ""
