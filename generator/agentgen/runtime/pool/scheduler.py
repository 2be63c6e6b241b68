"""A run's state, and which task starts next. It is the sum of events, and has no file or clock."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from . import events, graph
from .attempt import Attempt
from .checkout import SharedCheckout
from .command_results import CommandResults
from .events import WHOLE_RUN, Event, Outcome, Phase, Step
from .fresh_checks import FreshChecks
from .ready import ReadyQueue
from .settings import Settings
from .task import Task

LONGEST_PAUSE = 600
LONGEST_LIMIT = 6 * 3600  # A subscription's usage window is five hours.
_BASELINE_ADVICE = (
    "No worker was started, since `check` already fails without their work. Fix that and start "
    "the run again, or resume it with another --check. If the tasks are meant to make it pass, "
    "resume it with --no-baseline-check."
)


class Progress:
    """One task's state: pending, running, done, failed or skipped."""

    def __init__(self, task: Task, passed_trees: Collection[tuple[str, str]] = ()) -> None:
        self.task = task
        self.state = "pending"
        self.attempt = Attempt(passed_trees)
        self.attempts = 0  # Without those that a limit or an interruption cut short.
        self.failures = 0
        self.reason = ""
        self.cost = 0.0
        self.slot = 0  # From 1. It stays through retries, since `setup` may have stored a port.
        self.spans: list[list[float]] = []  # When it took a slot, and when it gave it back.

    def seconds(self, now: float) -> float:
        """How long it has held a slot."""
        return sum((span[1] if len(span) > 1 else now) - span[0] for span in self.spans)

    @property
    def must_clean_up(self) -> bool:
        return bool(self.attempt.worktree) and self.state in ("done", "failed")


class Scheduler:
    def __init__(self, tasks: Sequence[Task], journal: Iterable[tuple[float, Event]] = ()) -> None:
        self.commands = CommandResults()
        self.progress = {task.id: Progress(task, self.commands.passed) for task in tasks}
        self.whole = Progress(Task(WHOLE_RUN, ""))
        self.dependents = graph.dependents(tasks)
        self.queue = ReadyQueue(tasks)
        self.counts = Counter(pending=len(tasks))
        self.running: dict[str, Progress] = {}
        self.settings = Settings()
        self.cost = 0.0
        self.kept: list[str] = []
        self.opened = self.now = self.paused_until = 0.0
        self.closed: events.Close | None = None

        self.landed: list[Task] = []  # In the order in which they moved the run's branch.
        self.checkout = SharedCheckout()
        self.fresh = FreshChecks()
        self.has_isolated_tasks = any(task.isolated for task in tasks)
        self.hook = ""  # See events.Open.
        self.error = ""  # Why a step of the run as a whole has stopped it.
        self.added: list[str] = []  # The tasks that are not in the task file.
        self.fix_count = 0  # Those that the present driver added.

        self._began_at: dict[str, float] = {}

        self._waiting = {task.id: len(task.depends) for task in tasks}
        self._slots: set[int] = set()
        self._fatal = ""
        self._is_failure_accepted = False
        self._pauses: list[float] = []
        for at, event in journal:
            self.apply(event, at)

    def of(self, name: str) -> Progress:
        return self.whole if name == WHOLE_RUN else self.progress[name]

    def halt(self) -> str:
        """Why no more tasks may start, or "" while they may."""
        if self.error or not self.counts["pending"]:
            return self.error
        if self.needs_consent():
            return self._no_more_workers() or "more than half of the tasks have failed"
        return self._no_more_workers()

    def _no_more_workers(self) -> str:
        budget = self.settings.max_cost
        if not self._fatal and budget is not None and round(self.cost, 9) >= budget:
            return f"the budget of ${budget:g} is spent; raise it with --max-cost"
        return self._fatal

    def may_launch(self, now: float) -> bool:
        return now >= self.paused_until and not self._no_more_workers()

    def needs_consent(self) -> bool:
        is_anything_left = bool(self.counts["pending"])
        return self._have_most_failed() and is_anything_left and not self._is_failure_accepted

    def _have_most_failed(self) -> bool:
        return self.counts["failed"] * 2 > len(self.progress)

    def is_over(self) -> bool:
        """Whether no task is running or will start."""
        return not self.running and (not self.counts["pending"] or bool(self.halt()))

    def pick(self, now: float, head_start: float = 0.0) -> Task | None:
        """The task for a free slot. The longest chain gets a head start of so many seconds."""
        if len(self.running) >= self.settings.size or now < self.paused_until or self.halt():
            return None
        if self.checkout.needs_first_snapshot or self.needs_baseline_check():
            return None
        held = [glob for one in self.running.values() for glob in one.task.files]
        task = self.queue.first(held, self._can_start)
        if task and self.running:
            length = self.queue.chain_length
            leader = max(self.running, key=length.__getitem__)
            has_just_started = 0 <= now - self.running[leader].spans[-1][0] < head_start
            if has_just_started and length[leader] > length[task.id]:
                return None
        return task

    def needs_baseline_check(self) -> bool:
        """Return True if `check` has to pass on the starting point before another task starts."""
        check = self.settings.check
        if not check or not self.settings.baseline_check or check in self.commands.proven:
            return False
        # In the shared checkout, unfinished work may rightly fail it.
        return self.has_isolated_tasks or not self.has_launched()

    def has_launched(self) -> bool:
        return any(progress.attempt.launches for progress in self.progress.values())

    def _can_start(self, name: str) -> bool:
        return self.progress[name].state == "pending"

    def landed_meanwhile(self, progress: Progress) -> list[Task]:
        """The tasks that landed after this one began, and whose work it has taken in."""
        return self.landed[progress.attempt.landed_at_start : progress.attempt.landed_at_merge]

    def closing_commands(self) -> Sequence[str]:
        """What is left to run in the shared checkout, once every task has ended.

        A later task can break what an earlier one's `verify` saw working.
        """
        if self.running or self.counts["pending"]:
            return ()
        if self.checkout.closing is None:
            self.checkout.choose_closing(self._final_commands())
        return self.checkout.closing or ()

    def _final_commands(self) -> list[str | None]:
        commands, has_shared_work = [], False
        is_all_shared = not any(one.task.isolated for one in self.progress.values())
        for name, one in self.progress.items():
            if one.state == "done" and not one.task.isolated:
                # Beside worktrees, the checkout is part of the result only if a task changed it.
                has_shared_work = has_shared_work or is_all_shared or bool(one.attempt.changed)
                if not self.dependents[name]:
                    commands.append(one.task.verify)
        return [self.settings.check, *commands] if has_shared_work else commands

    def apply(self, event: Event, at: float) -> list[str]:
        """Returns the tasks that this event caused to be skipped."""
        before, self.now = self.now, at
        if isinstance(event, events.Open):
            self._skip_time(at - before)
            self._open(event)
        elif isinstance(event, events.Close):
            self.closed = event
        elif isinstance(event, events.Allowed):
            self.settings = self.settings._replace(allow=[*self.settings.allow, *event.rules])
        elif isinstance(event, events.Kept):
            self.kept.append(event.where)
        elif isinstance(event, events.Added):
            self._add_task(event)
        elif event.task in self.progress or event.task == WHOLE_RUN:
            return self._apply_to(self.of(event.task), event)
        elif isinstance(event, events.Replied):  # The task has since left the task file.
            self.cost += event.cost
        return []

    def _apply_to(
        self,
        progress: Progress,
        event: events.Start | events.End | events.Begin | events.Process | events.Result,
    ) -> list[str]:
        if isinstance(event, events.End):
            return self._end(progress, event)
        if isinstance(event, events.Start):
            self._start(progress)
        elif isinstance(event, events.Begin):
            self._begin(progress, event)
        elif isinstance(event, events.Process):
            progress.attempt.pid = event.pid
        else:
            self._finish(progress, event)
        return []

    def _skip_time(self, seconds: float) -> None:
        """Move the past up to now, so that the time for which a run lay stopped is not shown."""
        self.opened += seconds
        for progress in self.progress.values():
            progress.spans = [[at + seconds for at in span] for span in progress.spans]

    def _open(self, event: events.Open) -> None:
        self.settings = Settings(**event.settings)
        self.closed = None
        self._fatal, self._pauses, self.paused_until = "", [], 0.0
        self.hook, self.error, self.fix_count = event.hook, "", 0
        self.checkout.reopen(not all(one.task.isolated for one in self.progress.values()))
        self.fresh.reopen()
        self.whole.attempt.reopen()
        for progress in self.progress.values():
            progress.attempt.reopen()
        for name in self.progress.keys() & event.edited:
            self.progress[name].attempt.take_up_edit(name in event.reworded)
        self._revive(self.progress if event.retry_failed else event.edited)
        # To resume a run in which most tasks have failed is to say "go on".
        self._is_failure_accepted = self._have_most_failed()

    def _add_task(self, event: events.Added) -> None:
        task = Task(**event.fields)._replace(depends=(), files=())
        if task.id not in self.progress:
            self.progress[task.id] = Progress(task, self.commands.passed)
            self.dependents[task.id], self._waiting[task.id] = [], 0
            self.counts["pending"] += 1
            self.queue.append(task)
        self.added.append(task.id)
        self.fix_count += 1
        self.fresh.forget_failures()

    def _revive(self, names: Iterable[str]) -> None:
        """Give those of these tasks that failed a new start, and with them what they held up."""
        wanted = set(names)
        for name, progress in self.progress.items():
            if progress.state == "skipped":
                progress.reason = ""
                self._make_pending(progress)
            elif progress.state == "failed" and name in wanted:
                progress.failures = progress.attempt.rejections = 0
                self._make_pending(progress)
        for name, progress in self.progress.items():
            if progress.state == "failed":
                self._skip_after(name)

    def _start(self, progress: Progress) -> None:
        self._move(progress, "running")
        self.running[progress.task.id] = progress
        progress.attempts += 1
        progress.spans.append([self.now])
        if not progress.slot:
            progress.slot = min(set(range(1, len(self._slots) + 2)) - self._slots)
            self._slots.add(progress.slot)

    def _begin(self, progress: Progress, event: events.Begin) -> None:
        progress.attempt.begin(event, len(self.landed))
        self._began_at[event.task] = self.now
        if not progress.task.isolated:
            self.checkout.begin(event, self.now)
        if progress is self.whole and event.command:
            self.closing_commands()  # A replay has to choose them before it crosses one off.

    def _finish(self, progress: Progress, result: events.Result) -> None:
        # Release 0.1.0 began `verify` again after a crash without a word in the journal.
        begin = progress.attempt.open or events.Begin(result.task, Step.VERIFY)
        if isinstance(result, events.Ran):
            self._record_command(progress, begin, result)
        if not progress.task.isolated:
            self.checkout.finish(begin, result, self.now)
        self._note_for_the_run(progress, result)
        if progress is self.whole:
            self._finish_run_step(begin, result)
        else:
            progress.attempt.finish(result, begin)

    def _record_command(self, progress: Progress, begin: events.Begin, result: events.Ran) -> None:
        """Remember whether the command passed on the tree that it ran on."""
        attempt, tip = progress.attempt, self.fresh.tip
        attempt.command_spans.append((self._began_at.get(result.task, self.now), self.now))
        tree = tip.tree if tip and begin.phase is not Phase.NONE else attempt.tree
        self.commands.record(begin, result, tree, attempt.must_repeat_alone)

    def _finish_run_step(self, begin: events.Begin, result: events.Result) -> None:
        self.whole.attempt.open = None
        self.fresh.finish(begin, result, self.settings.check)
        if isinstance(result, events.Broke):
            is_harmless = begin.step is Step.COMPARE or result.outcome is Outcome.INTERRUPTED
            self.error = self.error if is_harmless else result.reason
        elif isinstance(result, events.Ran) and result.failure and begin.phase is Phase.BASELINE:
            is_check = begin.step is Step.CHECK
            self.error = f"{result.failure}\n{_BASELINE_ADVICE}" if is_check else result.failure

    def _note_for_the_run(self, progress: Progress, result: events.Result) -> None:
        if isinstance(result, (events.Replied, events.Overruled)):
            progress.cost += result.cost
            self.cost += result.cost
        elif isinstance(result, events.Compared):
            self._compared(result)
        elif isinstance(result, events.Prepared):
            self._prepared(progress.attempt.worktree, result.worktree)
        elif isinstance(result, events.Advanced) and result.has_moved:
            self.landed.append(progress.task)
            self.fresh.tip = None

    def _prepared(self, earlier: str, worktree: str) -> None:
        if earlier not in ("", worktree):  # The project has moved, and its worktrees have not.
            self.kept.append(earlier)

    def _compared(self, result: events.Compared) -> None:
        for name in filter(self.progress.__contains__, result.changed):
            attempt = self.progress[name].attempt
            attempt.changed = sorted({*(attempt.changed or ()), *result.changed[name]})

    def _end(self, progress: Progress, event: events.End) -> list[str]:
        del self.running[event.task]
        progress.spans[-1].append(self.now)
        progress.attempt.end(self.now)
        if event.outcome in (Outcome.DONE, Outcome.FAILED):
            self._slots.discard(progress.slot)
            progress.slot = 0
        if event.outcome is Outcome.DONE:
            self._done(progress)
            return []
        if event.outcome in (Outcome.RETRY, Outcome.FAILED):
            progress.failures += 1
            progress.reason = event.reason
        else:
            progress.attempts -= 1
        if event.outcome is Outcome.FAILED:
            self._move(progress, "failed")
            return self._skip_after(event.task)
        self._make_pending(progress)
        if event.outcome is Outcome.FATAL:
            self._fatal = event.reason
        elif event.outcome is Outcome.LIMITED:
            self._pause(progress, event)
        return []

    def _done(self, progress: Progress) -> None:
        self._move(progress, "done")
        progress.reason = ""
        if self._began_after_the_pause(progress):
            self._pauses = []
        for other in self.dependents[progress.task.id]:
            self._waiting[other] -= 1
            if not self._waiting[other]:
                self.queue.add(other)

    def _began_after_the_pause(self, progress: Progress) -> bool:
        return not self._pauses or progress.spans[-1][0] > self._pauses[-1]

    def _pause(self, progress: Progress, event: events.End) -> None:
        """Workers that meet one limit together cause one pause."""
        if self._began_after_the_pause(progress):
            delay = self.settings.backoff * 2 ** min(len(self._pauses), 30)
            self.paused_until = self.now + min(delay, max(LONGEST_PAUSE, self.settings.backoff))
            self._pauses.append(self.now)
        self.paused_until = max(self.paused_until, event.resets_at or 0)
        hours = round((self.paused_until - self.now) / 3600)
        if event.resets_at and event.resets_at > self.now + LONGEST_LIMIT:
            self._fatal = f"the limit resets in {hours} hours: {event.reason}"
        elif self.now - self._pauses[0] > LONGEST_LIMIT:
            self._fatal = f"still limited after {LONGEST_LIMIT // 3600} hours: {event.reason}"

    def _skip_after(self, failed: str) -> list[str]:
        reached = [failed]
        for name in reached:
            for dependent in self.dependents[name]:
                other = self.progress[dependent]
                if other.state == "pending":
                    self._move(other, "skipped")
                    other.reason = f"{failed} failed"
                    reached.append(dependent)
        return reached[1:]

    def _make_pending(self, progress: Progress) -> None:
        self._move(progress, "pending")
        if not self._waiting[progress.task.id]:
            self.queue.add(progress.task.id)

    def _move(self, progress: Progress, state: str) -> None:
        self.counts[progress.state] -= 1
        self.counts[state] += 1
        progress.state = state
