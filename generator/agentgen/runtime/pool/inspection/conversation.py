"""`pool logs`: one task's turns and commands, in order, as a conversation."""

from __future__ import annotations

import contextlib
import time
from argparse import Namespace

from ...text import printable
from .. import definition, events, store
from ..attempt import Turn
from ..events import Outcome, Step
from ..launchers import logs
from ..scheduler import Scheduler
from ..wording import without_colour
from . import runs

_POLL = 0.1
_WIDEST = 300
# For each kind of entry: the mark of its first line and of the others, and the most lines shown.
_STYLES = {
    "prompt": ("> ", "> ", 16),
    "say": ("\n", "", 0),
    "call": ("$ ", "  ", 8),
    "result": ("    ", "    ", 6),
    "error": ("  ! ", "    ", 12),
    "note": ("  # ", "  # ", 6),
    "output": ("    ", "    ", 24),
}
_ENDS = {
    Outcome.DONE: "Done",
    Outcome.RETRY: "To be tried again",
    Outcome.FAILED: "Failed",
    Outcome.LIMITED: "Held up by a limit",
    Outcome.FATAL: "The run stopped",
    Outcome.INTERRUPTED: "Interrupted",
}


def main(args: Namespace, project: str) -> int:
    run, scheduler, _ = runs.meant(args, project)
    tasks = [progress.task for progress in scheduler.progress.values()]
    story = _Story(run, Scheduler(tasks), args.task, args.full)
    _print(f"Task {args.task} of run {run.id}")
    run.rewind()
    while True:
        is_live = run.is_live()  # Asked first, so that the driver's last events are not missed.
        for at, event in definition.new_events(run):
            story.tell(event, at)
        story.read_on()
        has_ended = story.progress.state not in ("pending", "running")
        if has_ended or not (args.follow and is_live):
            break
        time.sleep(_POLL)
    story.finish(is_live)
    return 0


class _Story:
    def __init__(self, run: store.Run, scheduler: Scheduler, task: str, is_full: bool) -> None:
        self._run, self._scheduler, self._is_full = run, scheduler, is_full
        self.progress = scheduler.progress[task]
        self._turn: Turn | None = None  # The one whose log is being read, and how far.
        self._position = 0

    def tell(self, event: events.Event, at: float) -> None:
        turns = self.progress.attempt.turns
        known = len(turns)
        self._scheduler.apply(event, at)
        if getattr(event, "task", None) != self.progress.task.id:
            return
        if isinstance(event, (events.Start, events.Process)):
            return
        self.read_on(to_the_end=True)
        if len(turns) > known:
            self._turn, self._position = turns[-1], 0
            _print(f"\n== {time.strftime('%H:%M:%S', time.localtime(at))} {self._title(turns[-1])}")
        elif _outcome(event):
            _print(f"-- {_outcome(event)}")

    def _title(self, turn: Turn) -> str:
        if turn.step is Step.WORK:
            return self.progress.task.agent or "worker"
        return f"{turn.step.value}: {turn.command}" if turn.command else turn.step.value

    def read_on(self, to_the_end: bool = False) -> None:
        """Print what the open log has gained. Half a line waits, unless the step is over."""
        if not self._turn:
            return
        data = b""
        path = self._run.log_path(self.progress.task.id, self._turn.launch, self._turn.log)
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            file.seek(self._position)
            data = file.read()
        if not to_the_end:
            data = data[: data.rfind(b"\n") + 1]
        self._position += len(data)
        text = data.decode(errors="replace")
        if self._turn.step in events.COMMAND_STEPS:
            self._show("output", text)
            return
        for line in text.split("\n"):
            for entry in logs.entries(line):
                self._show(entry.kind, entry.text)

    def _show(self, kind: str, text: str) -> None:
        first, other, most = _STYLES[kind]
        if self.progress.attempt.worktree and not self._is_full:
            text = text.replace(f"{self.progress.attempt.worktree}/", "")
        lines = without_colour(text).expandtabs(4).strip("\n").splitlines()
        if most and not self._is_full:
            lines = _shortened(lines, most)
        if lines:
            _print(first + f"\n{other}".join(lines))

    def finish(self, is_live: bool) -> None:
        state = self.progress.state
        if state == "skipped":
            _print(f"-- Skipped: {self.progress.reason}")
        elif state == "pending" and not self.progress.attempt.turns:
            _print("-- Not started")
        elif state in ("pending", "running"):
            _print("-- Still going" if is_live else "-- Unfinished; the run is not going")


def _outcome(event: events.Event) -> str:
    """What the pool made of a step, where there is something to say."""
    if isinstance(event, events.Ran):
        return event.failure.partition(":")[0] or "passed"
    if isinstance(event, events.Clashed):
        return f"merge conflict in {', '.join(event.files)}"
    if isinstance(event, events.End):
        return ": ".join(filter(None, [_ENDS[event.outcome], event.reason.partition("\n")[0]]))
    return ""


def _shortened(lines: list[str], most: int) -> list[str]:
    """The start and, since that is where a failure shows, more of the end."""
    if len(lines) > most + 1:
        head = most // 3
        gap = f"[{len(lines) - most} more lines; --full shows them]"
        lines = [*lines[:head], gap, *lines[head - most :]]
    return [line if len(line) <= _WIDEST else f"{line[:_WIDEST]}…" for line in lines]


def _print(text: str) -> None:
    print(printable(text), flush=True)
