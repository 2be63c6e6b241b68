"""`pool plan`, `run`, `resume`, `status`, `watch` and `cancel`."""

from __future__ import annotations

import json
import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any

from ..agents import known_names
from ..errors import UserError
from ..names import project_root
from ..text import printable
from . import (
    bundled_roles,
    definition,
    events,
    findings,
    launchers,
    opening,
    plans,
    preview,
    questions,
    report,
    session,
    signals,
    store,
    timeline,
)
from .driver import TICK
from .scheduler import Scheduler
from .views import Lines, View
from .wording import brief

GO_ON = "More than half of the tasks have failed. Go on with the rest?"


def say(text: str) -> None:
    print(text, flush=True)


def remark(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def plan(args: Namespace) -> int:
    read = plans.load(args.file, known_names(project_root()), args.tag)
    opening.require_sound(read)
    show = preview.as_mermaid if args.mermaid else preview.as_text
    say(preview.as_json(read) if args.json else show(read))
    return 0


def run(
    args: Namespace,
    defaults: Mapping[str, Any],
    table: Callable[[store.Run], View] | None,
    render_roles: bundled_roles.Renderer | None,
) -> int:
    work = session.Session(args, defaults, project_root())
    launcher = _launcher(work, render_roles)
    tell = remark if args.json else say
    size = work.settings.size
    tell(f"Run {work.run.id}: {len(work.left)} to do on {launcher.name}, {size} at a time")
    if work.launches:
        tell(printable(launcher.describe_account()))
    for note in work.notes:
        tell(printable(note))
    while True:
        view = table(work.run) if table and sys.stdout.isatty() and not args.json else Lines(tell)
        stop_reason = work.drive(launcher, view, can_ask=questions.has_terminal())
        if stop_reason or not work.scheduler.needs_consent() or not _agrees(GO_ON):
            break
    _show(args, work.run, work.scheduler, is_live=False)
    return work.exit_code(stop_reason)


def _launcher(
    work: session.Session, render_roles: bundled_roles.Renderer | None
) -> launchers.Launcher:
    host = work.settings.host or launchers.default_host()
    work.settings = work.settings._replace(host=host)
    agent_names = [task.agent for task in work.launches]
    bundled = bundled_roles.provide_roles(render_roles, host, work.cwd, agent_names)
    launcher = launchers.headless(host, work.cwd, bundled)
    if work.launches:
        work.require_agents(launcher.prepare(work.launches, work.settings.permission_mode))
    return launcher


def _agrees(question: str) -> bool:
    if not questions.has_terminal():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _show(args: Namespace, run: store.Run, scheduler: Scheduler, is_live: bool) -> None:
    if args.json:
        say(json.dumps(report.as_json(run, scheduler, is_live), indent=2))
        return
    text = report.as_text(run, scheduler, is_live, f"{args.program} resume")
    say("\n\n".join(filter(None, [timeline.draw(scheduler), text])))


def status(args: Namespace, run: store.Run) -> int:
    is_live = run.is_live()
    scheduler = definition.load(run)[0]
    if is_live:
        scheduler.now = time.time()
    _show(args, run, scheduler, is_live)
    return 0


def watch(run: store.Run, resume_command: str) -> int:
    """Each task's end once, from the start of the run until its driver is gone."""
    scheduler = definition.load(run)[0]
    for name, progress in scheduler.progress.items():
        _announce(progress.state, name, progress.reason)
    while run.is_live():
        _follow(run, scheduler)
        time.sleep(TICK)
    _follow(run, scheduler)
    definition.refresh_tip(run, scheduler)
    for name, progress in scheduler.progress.items():
        if progress.state in ("pending", "running"):
            attempt = progress.attempt
            launch = attempt.author_launch if progress.state == "running" else attempt.launches + 1
            verdict, text = signals.received(run, name, launch) or ("", "")
            _announce(verdict, name, text)
    remark(report.as_text(run, scheduler, False, resume_command))
    return 0 if findings.is_success(scheduler) else 1


def _follow(run: store.Run, scheduler: Scheduler) -> None:
    for at, event in definition.new_events(run):
        skipped = scheduler.apply(event, at)
        if isinstance(event, events.End):
            _announce(event.outcome.value, event.task, event.reason)
        for name in skipped:
            _announce("skipped", name, scheduler.progress[name].reason)


def _announce(state: str, task: str, reason: str) -> None:
    if state == "done":
        say(printable(f"DONE:{task}"))
    elif state in ("failed", "skipped"):
        say(printable(f"{state.upper()}:{task} {brief(reason)}"))


def cancel(run: store.Run) -> str:
    """Returns once the workers are gone."""
    was_live, deadline = run.is_live(), time.monotonic() + 60
    while run.is_live():
        if time.monotonic() > deadline:
            raise UserError(f"run {run.id} has not stopped yet; it may be waiting for an answer")
        store.write_text(run.path(store.CANCEL), "")
        time.sleep(TICK / 2)
    if not definition.load(run)[0].closed:  # Its driver was killed, and workers may be left.
        home = os.path.dirname(run.folder)
        args = Namespace(file=None, run=run.id, signal_dir=home, as_stored=True)
        session.Session(args, {}, "").drive(launchers.Launcher(), View(), stop="cancelled")
    elif not was_live:
        return f"Run {run.id} is not running."
    return f"Run {run.id} is cancelled. Its finished tasks are kept, and it can be resumed."
