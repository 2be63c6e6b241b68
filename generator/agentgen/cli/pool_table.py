"""A run as a live table on a terminal."""

import heapq
import time
from typing import Any

from rich.console import Console, ConsoleDimensions, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from agentgen.runtime.names import project_root
from agentgen.runtime.pool import lifecycle, report
from agentgen.runtime.pool.events import WORKER_STEPS, Step
from agentgen.runtime.pool.launchers import logs
from agentgen.runtime.pool.scheduler import Progress, Scheduler
from agentgen.runtime.pool.store import Run
from agentgen.runtime.pool.views import View, describe_run_command
from agentgen.runtime.pool.wording import brief, duration

# Where not all tasks fit, they are chosen in this order.
_STYLES = {
    "running": "cyan",
    "failed": "red",
    "pending": "dim",
    "done": "green",
    "skipped": "yellow",
}
_COLUMNS: dict[str, dict[str, Any]] = {
    "Task": {"max_width": 20},
    "Agent": {"max_width": 12},
    "Step": {"min_width": 7},
    "Try": {"justify": "right"},
    "Time": {"justify": "right"},
    "Cost": {"justify": "right"},
    "Idle": {"justify": "right"},
    "": {"ratio": 1},
}
# A narrow terminal has no room for these beside a worker's action.
_ONLY_IF_WIDE = ("Agent", "Try", "Cost")
_WIDE = 100
_REDRAW = 0.25
_IDLE_AFTER = 5


class LiveTable(View):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._live: Live | None = None
        self._drawn = 0.0
        self._is_held = False

    def tick(self, scheduler: Scheduler) -> None:
        if self._is_held or time.monotonic() < self._drawn + _REDRAW:
            return
        if not self._live:
            self._live = Live(auto_refresh=False, transient=True, console=Console())
            self._live.start()
        size = self._live.console.size
        self._live.update(_board(self._run, scheduler, time.time(), size), refresh=True)
        self._drawn = time.monotonic()

    def hold(self, is_held: bool) -> None:
        self._is_held = is_held
        self.close()

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _board(run: Run, scheduler: Scheduler, now: float, size: ConsoleDimensions) -> Group:
    everyone, rank = list(scheduler.progress.values()), list(_STYLES)
    rows = max(3, size.height - 6)
    chosen = set(heapq.nsmallest(rows, everyone, key=lambda one: rank.index(one.state)))
    columns = [name for name in _COLUMNS if size.width >= _WIDE or name not in _ONLY_IF_WIDE]
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for name in columns:
        table.add_column(name, no_wrap=True, **_COLUMNS[name])
    for progress in everyone:
        if progress in chosen:
            cells = _cells(run, progress, scheduler, now)
            table.add_row(*(cells[name] for name in columns))
    ended = len(everyone) - scheduler.counts["pending"] - scheduler.counts["running"]
    footer = Table.grid(padding=(0, 2))
    totals = f"{report.totals(scheduler)}, {duration(now - scheduler.opened)}"
    footer.add_row(ProgressBar(len(everyone), ended, width=24), Text(totals))
    return Group(table, Text(_notice(scheduler, now), "yellow"), footer)


def _notice(scheduler: Scheduler, now: float) -> str:
    closing = scheduler.whole.attempt.open
    if scheduler.halt():
        return f"Starting nothing more: {brief(scheduler.halt())}"
    if scheduler.paused_until > now:
        return f"Paused by a usage limit for {duration(scheduler.paused_until - now)}"
    return f"Running {describe_run_command(closing)}" if closing and closing.command else ""


def _cells(run: Run, progress: Progress, scheduler: Scheduler, now: float) -> dict[str, Text]:
    task, step = progress.task, progress.attempt.step
    state, idle = progress.state, ""
    if state == "running":
        state = _step_name(progress)
        remark, idle = _action(run, progress, now)
    else:
        remark = _remark(progress, scheduler)
    agent = lifecycle.reviewer_of(task, scheduler.settings) if step is Step.REVIEW else task.agent
    return {
        "Task": Text(brief(task.id)),
        "Agent": Text(brief(agent or ""), "dim"),
        "Step": Text(state, _STYLES[progress.state]),
        "Try": Text(str(progress.attempts or "")),
        "Time": Text(duration(progress.seconds(now)) if progress.spans else ""),
        "Cost": Text(f"${progress.cost:.2f}" if progress.cost else ""),
        "Idle": Text(idle, "yellow"),
        "": Text(brief(remark, 200), "dim"),
    }


def _step_name(progress: Progress) -> str:
    attempt = progress.attempt
    if attempt.step is Step.WORK and (attempt.feedback or attempt.conflicts):
        return "mend"
    return attempt.step.value if attempt.step else "waiting"


def _action(run: Run, progress: Progress, now: float) -> tuple[str, str]:
    """What a running task is doing, and for how long it has given no sign of life."""
    begin = progress.attempt.open
    if not begin or not (begin.command or begin.step in WORKER_STEPS):
        return "", ""
    turn = progress.attempt.turns[-1]
    activity = logs.activity(run.log_path(progress.task.id, turn.launch, turn.log))
    if not activity:
        return begin.command, ""
    idle = now - activity.at
    # A worktree's own path would fill the cell.
    action = activity.action.replace(f"{progress.attempt.worktree or project_root()}/", "")
    return begin.command or action, duration(idle) if idle >= _IDLE_AFTER else ""


def _remark(progress: Progress, scheduler: Scheduler) -> str:
    if progress.state == "done":
        attempt = progress.attempt
        return attempt.status if attempt.is_report else ", ".join((attempt.changed or ())[:20])
    depends = progress.task.depends[:20]
    waits = [name for name in depends if scheduler.progress[name].state != "done"]
    return progress.reason or (f"after {', '.join(waits)}" if waits else "")
