"""/agent-pool inside a host: through the host's plugin, or else through a command's text."""

from __future__ import annotations

import contextlib
import hashlib
import json
import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence

from ..errors import UserError
from ..names import project_root
from ..text import printable
from . import (
    definition,
    detached,
    draft,
    options,
    plans,
    relay,
    report,
    session,
    settings,
    store,
    terminal,
)
from .events import Event
from .launchers import Launcher, headless
from .launchers.channel import Channel
from .scheduler import Scheduler
from .views import Lines, View

# Makes a host's launcher from the line to its plugin, the run's folder and the pool's size.
InSession = Callable[[Channel, str, int], Launcher]

RESUME = "/agent-pool --resume"
_START = "Start"
_GO_ON = "Go on"
_DRAFT = "Draft it"


def _new_session(host: str, args: Namespace, folder: str) -> session.Session:
    """`folder` is where the host starts workers that have no worktree."""
    work = session.Session(args, settings.generated_defaults(project_root()), folder)
    work.settings = work.settings._replace(host=host)
    return work


def _find_run(args: Namespace) -> store.Run:
    return store.Run.find(project_root(), args.run, args.signal_dir)


def _without_a_run(args: Namespace) -> str | None:
    """The answer to --help, --status and --cancel."""
    if args.help:
        return options.slash_parser().format_help()
    if args.cancel:
        return terminal.cancel(_find_run(args))
    if args.status:
        run = _find_run(args)
        return report.as_text(run, definition.load(run)[0], run.is_live(), RESUME)
    return None


def _unapproved(work: session.Session, code: str | None) -> tuple[str, str] | None:
    """What would pass the host's prompts, and the code that approves exactly that, if not given."""
    commands, rules = work.commands, work.settings.allow
    wanted = hashlib.sha256(json.dumps([commands, rules]).encode()).hexdigest()[:12]
    if not (commands or rules) or code == wanted:
        return None
    lines = []
    if commands:
        lines.append("These commands would run in a shell, outside the host's permission prompts:")
        lines += ["  $ " + command.replace("\n", "\n    ") for command in commands]
    if rules:
        lines.append("Workers would be allowed these with no prompt:")
        lines += ["  " + rule.replace("\n", "\n    ") for rule in rules]
    return printable("\n".join(lines)), wanted


def _opening(work: session.Session, account: str) -> str:
    head = f"Run {work.run.id}: {len(work.left)} to do, {work.settings.size} at a time."
    return printable(" ".join([head, account, *work.notes]))


class _PluginView(Lines):
    def __init__(self, channel: Channel) -> None:
        super().__init__(lambda line: channel.tell("log", text=line), with_starts=False)
        self._channel, self._status = channel, ""

    def event(self, event: Event, scheduler: Scheduler, skipped: Sequence[str]) -> None:
        super().event(event, scheduler, skipped)
        self.tick(scheduler)

    def tick(self, scheduler: Scheduler) -> None:
        is_paused = scheduler.paused_until > time.time()
        status = report.totals(scheduler) + (", paused by a limit" if is_paused else "")
        if status != self._status:
            self._status = status
            self._channel.tell("status", text=status)


def serve(host: str, text: str, make_launcher: InSession, folder: str) -> int:
    """The plugin's child, for the whole of one /agent-pool."""
    channel = Channel()
    try:
        args = options.parse_slash(text)
        answer = _without_a_run(args)
        if answer is not None:
            channel.tell("end", text=answer, exitCode=0)
        elif args.draft or _agrees_to_draft(channel, args):
            _serve_draft(channel, args, make_launcher(channel, folder, 1))
        elif args.file or args.resume:
            work = _new_session(host, args, folder)
            if work.cwd != folder:
                raise UserError(f"this run works in {work.cwd}; start the host there to resume it")
            _serve_run(channel, work, make_launcher(channel, work.cwd, work.settings.size), args)
        else:
            channel.tell("collect", text=options.slash_parser().format_help())
    except (UserError, OSError) as error:
        channel.tell("end", text=printable(str(error)), exitCode=2)
    return 0


def _refused_plan(args: Namespace) -> str | None:
    """Why another tool's plan cannot be run as it is, if a draft would solve that."""
    plan = plans.load(args.file, tag=args.tag) if args.file else None
    if not plan or not plans.needs_draft(plan):
        return None
    return printable("\n".join(f"{plan.path}: {one.message}" for one in plan.problems[:3]))


def _agrees_to_draft(channel: Channel, args: Namespace) -> bool:
    why = _refused_plan(args)
    if not why:
        return False
    question = f"{why[:600]}\nHave the planner write one now?"
    if channel.call("ask", question=question, options=["Cancel", _DRAFT]) != _DRAFT:
        raise UserError(f"{why}\nNothing was started. To draft a task file here, add --draft")
    return True


def _serve_draft(channel: Channel, args: Namespace, launcher: Launcher) -> None:
    project = project_root()
    size = args.size or settings.generated_defaults(project).get("size", settings.Settings().size)
    asked = draft.request(args.file, project, tag=args.tag, size=size)
    channel.tell("started", text="The planner is reading the project. This can take a few minutes.")
    result = draft.carry_out(launcher, asked, lambda line: channel.tell("log", text=line))
    text = result.text
    if result.path:
        run = printable(f"/agent-pool {shlex.quote(result.path)}")
        text += f"\nRead it, above all its commands, and then: {run}"
    channel.tell("end", text=text, exitCode=0 if result.path else 1)


def _serve_run(
    channel: Channel, work: session.Session, launcher: Launcher, args: Namespace
) -> None:
    work.require_agents(launcher.prepare(work.launches))
    _require_approval(channel, work, args.approve)
    opening = _opening(work, launcher.describe_account())
    channel.tell("started", text=f"{opening} To stop it: /agent-pool --cancel")
    while True:
        stop_reason = work.drive(launcher, _PluginView(channel))
        if stop_reason or not work.scheduler.needs_consent():
            break
        if channel.call("ask", question=terminal.GO_ON, options=["Stop", _GO_ON]) != _GO_ON:
            break
    work.run.unlock()
    text = report.as_text(work.run, work.scheduler, False, RESUME)
    channel.tell("end", text=text, exitCode=work.exit_code(stop_reason))


def _require_approval(channel: Channel, work: session.Session, given: str | None) -> None:
    unapproved = _unapproved(work, given)
    if not unapproved:
        return
    listing, code = unapproved
    question = f"{listing}\nStart the run?"
    # A dialog cuts long text short, and what is approved must have been seen whole.
    if len(listing) >= 800 or listing.count("\n") >= 10:
        channel.tell("log", text=listing)
        question = "Start the run, with what is shown above?"
    if channel.call("ask", question=question, options=["Cancel", _START]) != _START:
        raise UserError(f"{listing}\nNothing was started. To allow them, add --approve {code}")


def _answer_for_model(host: str, args: Namespace) -> str | None:
    """What a command's text is told when the arguments start no run."""
    answer = _without_a_run(args)
    if answer is not None:
        return f"END\n{answer}"
    why = "" if args.draft else _refused_plan(args)
    if why is not None:
        words = shlex.join(
            ["--host", host, *(["--tag", args.tag] if args.tag else []), "--", args.file]
        )
        return f"{why}\nDRAFT {relay.helper()} draft {words}".lstrip()
    return None if args.file or args.resume else "COLLECT: no task file was given."


def start_detached(host: str, owner: int = 0) -> int:
    """Start a background driver that ends with the process `owner`, and print its progress."""
    args = options.parse_slash(sys.stdin.read())
    answer = _answer_for_model(host, args)
    if answer:
        terminal.say(answer)
        return 0
    work = _new_session(host, args, project_root())
    mode = work.settings.permission_mode
    with contextlib.closing(headless(host, work.cwd)) as launcher:
        work.require_agents(launcher.prepare(work.launches, mode))
        account = launcher.describe_account()
    unapproved = _unapproved(work, args.approve)
    if unapproved:
        listing, code = unapproved
        terminal.say(f"APPROVE\n{listing}\nIf the user agrees, start again with: --approve {code}")
        return 0

    def drive(view: View) -> None:
        launcher = headless(host, work.cwd)  # The workers' host must be a child of the driver.
        launcher.prepare(work.launches, mode)
        work.drive(launcher, view, owner)

    terminal.say(_opening(work, account))
    detached.start_driver(work.run, drive)
    terminal.say(f"To follow it from another shell: {relay.helper()} watch {work.run.id}")
    return terminal.watch(store.Run(work.run.folder), RESUME)
