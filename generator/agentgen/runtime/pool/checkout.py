"""What is known of the shared checkout, where the tasks with no worktree all work at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from . import events
from .events import WHOLE_RUN, Phase, Step


class _Period:
    """When a worker was at work."""

    def __init__(self, task: str, began: float) -> None:
        self.task, self.began, self.ended = task, began, float("inf")


class SharedCheckout:
    def __init__(self) -> None:
        self.uncompared: set[str] = set()  # The tasks whose changes are not yet known.
        self.compared_at = 0.0
        self.removed: set[str] = set()  # The files that have been seen to be gone.
        self._periods: list[_Period] = []
        self._latest: dict[str, _Period] = {}
        self._being_compared: set[str] = set()

        # Each driver takes a first and a last snapshot, and one with each comparison.
        self.needs_first_snapshot = self.needs_last_snapshot = False
        self.first_snapshots: list[str] = []  # There are several after a driver was killed.
        self.last_snapshot = ""  # Empty until the present driver has taken it.
        self.task_snapshots: dict[str, list[str]] = {}  # Those before and after each task's work.
        self.losses: Sequence[events.Loss] = ()
        self.losses_snapshot = ""  # The one in which `losses` and `test_changes` were found.
        self.test_changes: Mapping[str, Sequence[str]] = {}
        self._latest_snapshot = ""

        # The commands that end the run, once they are chosen, and how those that ran failed.
        self.closing: list[str] | None = None
        self.failures: list[str] = []
        # The commands that passed, and the tasks that began one, since a worker last was at work.
        self._passed: set[str] = set()
        self._begun: set[str] = set()

    def reopen(self, is_used: bool) -> None:
        """The user may have mended or broken something while the run lay stopped."""
        self.needs_first_snapshot = is_used
        self.closing = None
        self.failures = []
        self._note_edit()

    def at_work(self, time: float) -> set[str]:
        return {one.task for one in self._periods if one.began <= time <= one.ended}

    def was_alone(self, task: str) -> bool:
        """Whether no other worker was at work during this task's latest turn."""
        own = self._latest[task]
        others = (one for one in self._periods if one.task != task)
        return not any(one.began < own.ended and own.began < one.ended for one in others)

    def choose_closing(self, commands: Iterable[str | None]) -> None:
        unique = dict.fromkeys(commands)
        self.closing = [command for command in unique if command and command not in self._passed]

    def begin(self, event: events.Begin, now: float) -> None:
        if event.step is Step.COMPARE:
            self._being_compared = set(self.uncompared)
        elif event.step is Step.WORK:
            self._note_edit()
            self._latest[event.task] = _Period(event.task, now)
            self._periods.append(self._latest[event.task])
            self.task_snapshots.setdefault(event.task, [self._latest_snapshot, ""])
        else:
            self._begun.add(event.task)

    def finish(self, begin: events.Begin, result: events.Result, now: float) -> None:
        if begin.step is Step.COMPARE:  # Outside git it breaks, and the changes stay unknown.
            self.compared_at = now
            if isinstance(result, events.Compared):
                self.removed.update(result.removed)
                self._latest_snapshot = result.snapshot
                for task in self._being_compared & self.task_snapshots.keys():
                    self.task_snapshots[task][1] = result.snapshot
            self.uncompared -= self._being_compared
        elif begin.step is Step.SNAPSHOT:
            self._finish_snapshot(begin.phase, result)
        elif begin.step is Step.WORK:
            self._latest[result.task].ended = now
            self._note_edit()
            self.uncompared.add(result.task)
            self._being_compared.discard(result.task)
        elif isinstance(result, events.Ran) and begin.phase is Phase.NONE:
            self._ran(begin, result.failure)

    def _finish_snapshot(self, phase: Phase, result: events.Result) -> None:
        if not isinstance(result, events.Snapshotted):
            self.needs_last_snapshot = False  # The step broke, which stops the run.
            return
        self.losses, self.test_changes = result.losses, result.test_changes
        self.losses_snapshot = self._latest_snapshot = result.commit
        self.needs_first_snapshot = False
        self.needs_last_snapshot = phase is Phase.BASELINE and bool(result.commit)
        if self.needs_last_snapshot:
            self.first_snapshots.append(result.commit)
            self.last_snapshot = ""
        else:
            self.first_snapshots, self.task_snapshots = [], {}
            self.last_snapshot = result.commit

    def _ran(self, begin: events.Begin, failure: str) -> None:
        if begin.task != WHOLE_RUN:
            if not failure and begin.task in self._begun:
                self._passed.add(begin.command)
            return
        if self.closing and begin.command in self.closing:
            self.closing.remove(begin.command)
        if failure:
            self.failures.append(failure)

    def _note_edit(self) -> None:
        self._passed = set()
        self._begun = set()
