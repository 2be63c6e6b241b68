"""Does the driver's steps for real: with a host, a shell and git, all in the background."""

from __future__ import annotations

import json
import os
import select
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..errors import UserError
from ..names import SLOT
from . import changes, children, commands, events, git_hook, run_lifecycle, signals, store
from .definition import Definition
from .events import COMMAND_STEPS, WHOLE_RUN, WORKER_STEPS, Outcome, Phase, Step
from .forks import Forks
from .launchers import Launcher
from .questions import Questions
from .scheduler import Progress, Scheduler
from .secret_values import Secrets
from .slots import SlotNumbers
from .snapshots import Snapshots
from .workers import Place, Workers

if TYPE_CHECKING:
    from .run_worktrees import Trees

SIGNAL_GRACE = 2.0  # A worker that wrote its own signal is usually about to give its answer.
HOST_CLOSED = "the host was closed"
_JUDGING = (Step.HOOK, Step.VERIFY, Step.CHECK, Step.REVIEW)


class RealRunner:
    def __init__(
        self,
        run: store.Run,
        definition: Definition,
        scheduler: Scheduler,
        launcher: Launcher,
        trees: Trees | None,
        questions: Questions | None,
    ) -> None:
        self.launcher_name, self.head_start = launcher.name, launcher.head_start
        self.owner: int | None = None  # A process that the run ends with.
        self.wake: int | None = None  # A descriptor that a signal makes readable.
        self._run, self._definition, self._scheduler = run, definition, scheduler
        self._launcher, self._trees = launcher, trees
        secrets = trees.survey.secrets if trees else Secrets()
        self._workers = Workers(run, definition, scheduler, launcher, questions, secrets)
        self._commands = commands.Commands()
        self._slots = SlotNumbers(run)
        self._forks = Forks(run.path("steps.lock"))
        self._refused: list[events.Result] = []  # The steps that could not even begin.
        self._signalled_at: dict[str, float] = {}

    def recover(self) -> None:
        """Take over the workers that the last driver left, and end its commands."""
        for progress in (*self._scheduler.running.values(), self._scheduler.whole):
            attempt = progress.attempt
            if attempt.step in WORKER_STEPS:
                self._workers.adopt(progress, self._cwd(progress))
            elif attempt.step in COMMAND_STEPS:
                children.Child(self._log(progress), attempt.pid).stop()
        children.finish()

    def start(self, progress: Progress) -> int | None:
        begin = progress.attempt.open
        assert begin
        try:
            if begin.step not in (*WORKER_STEPS, *COMMAND_STEPS):
                self._forks.start(begin.task, self._git_step(progress, begin))
                return None
            place = self._place(progress)
        except (UserError, OSError) as error:  # Such as a worktree that its worker has damaged.
            self._refused.append(events.Broke(begin.task, Outcome.FAILED, str(error)))
            return None
        if begin.step in WORKER_STEPS:
            return self._workers.start(progress, place)
        if begin.step is Step.HOOK:
            argv = git_hook.build_argv(self._definition.cwd, begin.command, progress.attempt.commit)
        else:
            argv = commands.argv(begin.command)
        return self._commands.start(begin, argv, self._log(progress), place.cwd, place.env)

    def _git_step(self, progress: Progress, begin: events.Begin) -> Callable[[], events.Result]:
        if begin.step is Step.COMPARE:
            return lambda: changes.compare(self._run, self._definition, self._scheduler)
        if begin.step is Step.SNAPSHOT:
            snapshots = Snapshots(self._run, self._definition.cwd, self._scheduler)
            return snapshots.take_first if begin.phase is Phase.BASELINE else snapshots.take_last
        from .steps import Steps

        trees = self._get_trees()
        if begin.step is Step.READ_TIP:
            return trees.read_tip
        if begin.step is Step.CHECK_OUT:
            return lambda: trees.check_out(run_lifecycle.get_revision(self._scheduler, begin.phase))
        return Steps(trees, progress, self._scheduler.settings).run_open_step

    def _get_trees(self) -> Trees:
        """A run in the shared checkout needs them only to try the original tests."""
        if not self._trees:
            from .run_worktrees import Trees
            from .trees.survey import survey

            found = survey(self._definition.cwd, [self._scheduler.settings.check or ""])
            self._trees = Trees(self._run, self._definition, found)
        return self._trees

    def _has_worktree(self, progress: Progress) -> bool:
        if progress is self._scheduler.whole:
            return bool(self._scheduler.fresh.checked_out)
        return progress.task.isolated

    def _cwd(self, progress: Progress) -> str:
        if self._has_worktree(progress):
            return self._get_trees().cwd(progress.task.id)
        return self._definition.cwd

    def _place(self, progress: Progress) -> Place:
        task = progress.task
        # The run's own commands have no slot, and run alone.
        slot = self._slots.get_number(progress.slot or 1)
        env = {
            signals.WORKER: json.dumps([self._run.folder, progress.attempt.author_launch, task.id])
        }
        if not self._has_worktree(progress):
            return Place(self._cwd(progress), {**env, SLOT: str(slot)})
        trees = self._get_trees()
        if progress.attempt.step is Step.WORK:
            trees.begin_turn(task.id)
        return Place(self._cwd(progress), env | trees.environment(task.id, slot), trees.fence)

    def _log(self, progress: Progress) -> str:
        turn = progress.attempt.turns[-1]
        return self._run.log_path(progress.task.id, turn.launch, turn.log)

    def stop(self, progress: Progress, how: str) -> None:
        if progress.attempt.step in WORKER_STEPS:
            self._workers.stop(progress.task.id, how)
        else:
            self._commands.stop(progress.task.id, how)

    def poll(self) -> list[events.Result | events.Allowed]:
        children.reap()
        news = [*self._refused, *self._commands.poll(), *self._forks.poll(), *self._workers.poll()]
        self._refused = []
        return [one if isinstance(one, events.Allowed) else self._overruled(one) for one in news]

    def _overruled(self, result: events.Result) -> events.Result:
        """A task that is signalled as failed while it is being judged has failed."""
        progress = self._scheduler.of(result.task)
        if result.task == WHOLE_RUN or progress.attempt.step not in _JUDGING:
            return result
        verdict, text = self._signal(progress) or ("", "")
        if verdict != "failed":
            return result
        cost = result.cost if isinstance(result, events.Replied) else 0.0
        return events.Overruled(result.task, text or "signalled as failed", cost)

    def wait(self, seconds: float) -> None:
        if self._workers.has_news() or self._refused:
            return
        seconds = min(seconds, self._launcher.poll_every)
        if self._commands.is_stopping():
            seconds = min(seconds, 0.01)
        wake = [] if self.wake is None else [self.wake]
        waited_for = [*wake, *self._workers.descriptors(), *self._forks.descriptors()]
        if self.wake in select.select(waited_for, [], [], seconds)[0]:
            os.read(wake[0], 65536)

    def tick(self) -> str:
        if not os.path.exists(self._run.path(store.JOURNAL)):
            raise UserError(f"{self._run.folder} was removed, so the run cannot go on")
        for progress in self._scheduler.running.values():
            self._heed_signal(progress)
        if os.path.exists(self._run.path(store.CANCEL)):
            return "cancelled"
        is_orphaned = self.owner and not children.exists(self.owner)
        return HOST_CLOSED if is_orphaned or self._launcher.is_gone() else ""

    def _heed_signal(self, progress: Progress) -> None:
        step = progress.attempt.step
        verdict, _ = self._signal(progress) or ("", "")
        if (verdict and step is Step.WORK) or (verdict == "failed" and step in _JUDGING):
            since = self._signalled_at.setdefault(progress.task.id, time.monotonic())
            if time.monotonic() > since + SIGNAL_GRACE:
                self.stop(progress, "")

    def _signal(self, progress: Progress) -> tuple[str, str] | None:
        return signals.received(self._run, progress.task.id, progress.attempt.author_launch)

    def is_asking(self, task: str) -> bool:
        return self._workers.is_asking(task)

    def recorded(self, event: events.Event) -> None:
        """Keep the signal files in step with the journal."""
        if isinstance(event, events.Replied):
            progress = self._scheduler.progress[event.task]
            self._signalled_at.pop(event.task, None)
            if self._signal(progress):  # It has been heard, and must not end the next turn too.
                signals.clear(self._run, event.task)
                signals.mark_running(self._run, event.task, progress.attempt.author_launch)
        elif isinstance(event, events.End):
            self._signalled_at.pop(event.task, None)
            launch = self._scheduler.progress[event.task].attempt.author_launch
            if event.outcome.value in signals.VERDICTS:
                signals.settle(self._run, event.task, launch, event.outcome.value, event.reason)
            else:
                signals.clear(self._run, event.task)
        elif isinstance(event, events.Close):
            for name, progress in self._scheduler.progress.items():
                if progress.spans and progress.state != "pending":
                    signals.clear(self._run, name)

    def close(self) -> None:
        """The store may be beyond writing, but no worker may be left running."""
        self._commands.close()
        self._workers.close()
        children.finish()
        self._forks.close()
        self._slots.close()
        if self._trees:
            self._trees.close()
