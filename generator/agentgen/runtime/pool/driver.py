"""Carries a run out: one process, one thread, and the only writer of the run's journal.

It decides nothing and does nothing slow. `lifecycle` says what comes next, a `Runner` does it in
the background, and each event is in the journal before anything follows from it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from . import events, lifecycle, run_lifecycle
from .events import Begin, End, Event, Outcome, Step
from .scheduler import Progress, Scheduler
from .views import View
from .wording import duration

TICK = 0.1
_STOPPABLE = (*events.WORKER_STEPS, *events.COMMAND_STEPS)


class Runner(Protocol):
    """Does the steps. Only `wait` may take time."""

    launcher_name: str
    head_start: float  # See `Launcher`.

    def start(self, progress: Progress) -> int | None:
        """Begin the task's open step. Returns the id of its process, if it has one."""

    def stop(self, progress: Progress, how: str) -> None:
        """Begin to end a worker or a command: as failed in this way, or with "" as interrupted."""

    def poll(self) -> list[events.Result | events.Allowed]:
        """What has happened since the last call. Each step that began gives exactly one result."""

    def wait(self, seconds: float) -> None:
        """Sleep until there may be news, or for that long."""

    def tick(self) -> str:
        """Called every TICK. Returns why the run must stop, if it must."""

    def is_asking(self, task: str) -> bool:
        """Whether the task's worker waits for the user."""

    def recorded(self, event: Event) -> None:
        """The event is in the journal."""


class Driver:
    def __init__(
        self,
        scheduler: Scheduler,
        append: Callable[[Event, float], None],
        runner: Runner,
        view: View,
        clock: Callable[[], float],
    ) -> None:
        self.scheduler = scheduler
        self.stop_reason = ""
        self._append, self._runner, self._view, self._clock = append, runner, view, clock
        self._ticked = clock()
        self._seconds_left: dict[str, float] = {}  # For each open step that can be stopped.
        # For each task with an open command, the steps of other tasks that have overlapped it.
        self._overlaps: dict[str, set[Step | None]] = {}
        # The tasks that run, and those that have ended and still have a worktree.
        self._active = {
            name: progress
            for name, progress in scheduler.progress.items()
            if progress.state == "running" or progress.must_clean_up
        }
        for progress in scheduler.running.values():
            self._start_clock(progress)

    def drive(self) -> None:
        """Until the run is over, or has been stopped and nothing of it is still going."""
        while True:
            for event in self._runner.poll():
                self.record(event if isinstance(event, events.Allowed) else self._finish(event))
            self._tick()
            if self.stop_reason:
                self._wind_down()
            else:
                self._go_on()
            if self._is_at_rest():
                break
            self._runner.wait(TICK)
        self.record(events.Close(self.stop_reason or self.scheduler.halt()))

    def _finish(self, result: events.Result) -> events.Result:
        """Close the step of `result`, and return it with what only the driver knows."""
        self._seconds_left.pop(result.task, None)
        overlaps = self._overlaps.pop(result.task, set())
        if not isinstance(result, events.Ran):
            return result
        progress, disturbing = self.scheduler.of(result.task), [*events.COMMAND_STEPS]
        if result.failure and lifecycle.is_last_attempt(progress, self.scheduler.settings):
            disturbing += events.WORKER_STEPS
        return result._replace(is_concurrent=not overlaps.isdisjoint(disturbing))

    def record(self, event: Event) -> None:
        now = self._clock()
        self._append(event, now)
        skipped = self.scheduler.apply(event, now)
        self._runner.recorded(event)
        self._view.event(event, self.scheduler, skipped)

    def _is_at_rest(self) -> bool:
        if self._active or self.scheduler.whole.attempt.open:
            return False
        return bool(self.stop_reason) or self.scheduler.is_over()

    def _go_on(self) -> None:
        # The longest chain goes first, so that it is also the first to land.
        for name in sorted(self._active, key=self.scheduler.queue.rank.__getitem__):
            self._advance(self._active[name])
        while True:
            task = self.scheduler.pick(self._clock(), self._runner.head_start)
            if not task:
                break
            self.record(events.Start(task.id))
            self._active[task.id] = self.scheduler.progress[task.id]
            self._advance(self._active[task.id])
        event = run_lifecycle.select_event(self.scheduler, self._clock())
        if isinstance(event, Begin):
            self._begin(event)
        elif event:
            self.record(event)

    def _advance(self, progress: Progress) -> None:
        event = lifecycle.next_event(progress, self.scheduler, self._clock())
        if isinstance(event, Begin):
            self._begin(event)
        elif event:
            self.record(event)
            self._advance(progress)
        elif progress.state != "running" and not progress.attempt.open:
            del self._active[progress.task.id]

    def _wind_down(self) -> None:
        """Workers and commands are stopped. A step with git is short, and runs to its end."""
        for name in list(self._seconds_left):
            self._stop(name, "")
        for progress in list(self._active.values()):
            event = lifecycle.next_event(progress, self.scheduler, self._clock())
            is_between_steps = progress.state == "running" and not progress.attempt.open
            if is_between_steps and not isinstance(event, End):
                self.record(End(progress.task.id, Outcome.INTERRUPTED))
            self._advance(progress)
        begin = run_lifecycle.select_closing_step(self.scheduler)
        if begin and not self.scheduler.running and not self.scheduler.whole.attempt.open:
            self._begin(begin)

    def _begin(self, begin: Begin) -> None:
        if begin.step in events.WORKER_STEPS:
            begin = begin._replace(launcher=self._runner.launcher_name)
        for overlaps in self._overlaps.values():
            overlaps.add(begin.step)
        if begin.step in events.COMMAND_STEPS:
            self._overlaps[begin.task] = {
                one.attempt.step for one in self.scheduler.running.values()
            }
        self.record(begin)
        progress = self.scheduler.of(begin.task)
        pid = self._runner.start(progress)
        if pid:
            self.record(events.Process(begin.task, pid))
        self._start_clock(progress)

    def _timeout(self, progress: Progress) -> float:
        own = progress.task.timeout
        return self.scheduler.settings.timeout if own is None else own

    def _start_clock(self, progress: Progress) -> None:
        if progress.attempt.step in _STOPPABLE:
            since_tick = self._clock() - self._ticked
            limit = self._timeout(progress) or float("inf")
            self._seconds_left[progress.task.id] = limit + since_tick

    def _tick(self) -> None:
        passed = self._clock() - self._ticked
        if 0 <= passed < TICK:
            return
        self._ticked += passed
        self.stop_reason = self.stop_reason or self._runner.tick()
        for name in list(self._seconds_left):
            if not self._runner.is_asking(name):
                # A machine that slept has not given its workers that time.
                self._seconds_left[name] -= max(0, min(passed, 10))
            if self._seconds_left[name] < 0:
                limit = duration(self._timeout(self.scheduler.of(name)))
                self._stop(name, f"timed out after {limit}")
        self._view.tick(self.scheduler)

    def _stop(self, name: str, how: str) -> None:
        del self._seconds_left[name]
        self._runner.stop(self.scheduler.of(name), how)
