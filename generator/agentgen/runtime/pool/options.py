"""The command line of `pool`, and the arguments of /agent-pool."""

from __future__ import annotations

import argparse
import itertools
import os
import shlex
from collections.abc import Callable
from typing import NoReturn

from .. import hosts
from ..errors import UserError
from . import values
from .settings import Settings

_Parser = argparse.ArgumentParser


def _typed(parse: Callable[[object], object]) -> Callable[[str], object]:
    def convert(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{error}, not {text!r}") from None

    return convert


def _signal_dir(parser: _Parser) -> None:
    parser.add_argument("--signal-dir", metavar="DIR", help="keep runs under DIR")


def _json(parser: _Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _tag(parser: _Parser) -> None:
    parser.add_argument("--tag", help="the tag of a Task Master file (default: its current tag)")


def _isolation(parser: _Parser) -> None:
    text = "give each task its own git worktree"
    kind = _typed(values.isolation)
    parser.add_argument("--isolation", metavar="worktree|none", type=kind, help=text)


def _retry_failed(parser: _Parser) -> None:
    text = "also run the failed and skipped tasks again"
    parser.add_argument("--retry-failed", action="store_true", help=text)


def _setting(
    parser: _Parser, flags: str, metavar: str, parse: Callable[[object], object], text: str
) -> None:
    """An option that is not given stays None, so that the task file or the project can set it."""
    name = flags.split()[0].removeprefix("--").removeprefix("pool-").replace("-", "_")
    default = Settings._field_defaults[name]
    if default is not None:
        text += f" (default {default})"
    parser.add_argument(*flags.split(), dest=name, metavar=metavar, type=_typed(parse), help=text)


def _settings(parser: _Parser) -> None:
    for row in (
        ("--pool-size -j", "N", values.slots, "tasks at once"),
        ("--retries", "N", values.count, "further attempts after a failure"),
        ("--timeout", "SECONDS", values.seconds, "for one worker or command; 0 for none"),
        ("--max-cost", "USD", values.dollars, "start nothing more once this much is spent"),
        ("--backoff", "SECONDS", values.seconds, "first pause at a usage limit"),
        ("--setup", "COMMAND", str, "run in each new worktree, before its worker"),
        ("--check", "COMMAND", str, "what the run's result must always pass"),
        ("--review", "AGENT", str, "who must approve each task in a worktree, or none"),
        ("--review-rounds", "N", values.count, "how often findings go back to the author"),
    ):
        _setting(parser, *row)
    for name, text in (
        ("baseline_check", "start although `check` fails on the base commit"),
        ("git_hooks", "do not run the project's pre-commit hook on a task's changes"),
    ):
        flag = f"--no-{name.replace('_', '-')}"
        parser.add_argument(flag, dest=name, action="store_false", default=None, help=text)
    text = "mark finished items in another tool's plan"
    parser.add_argument("--tick", action="store_true", default=None, help=text)


def _again(parser: _Parser) -> None:
    text = "start from the beginning although the file has a run already"
    parser.add_argument("--again", action="store_true", help=text)


def _allow(parser: _Parser) -> None:
    text = "a rule for what workers may also do, such as 'Bash(pytest *)'; repeatable"
    parser.add_argument("--allow", metavar="RULE", action="append", help=text)


def _headless(parser: _Parser) -> None:
    text = "which host runs the workers (default: the first of these that is installed)"
    _setting(parser, "--host", "|".join(hosts.carried()), values.host, text)
    _setting(parser, "--permission-mode", "MODE", str, "the host's permission mode for workers")
    _allow(parser)
    _settings(parser)
    _json(parser)


def _some_run(parser: _Parser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run's id (default: the latest)")
    _signal_dir(parser)


def _task_file(parser: _Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a task file or plan, in JSON or Markdown")
    _tag(parser)


def _plan(parser: _Parser) -> None:
    _task_file(parser)
    _json(parser)
    parser.add_argument("--mermaid", action="store_true", help="print a Mermaid flowchart")


def _draft(parser: _Parser) -> None:
    text = "a goal, or the path of a plan in any format"
    parser.add_argument("words", nargs="+", metavar="GOAL|FILE", help=text)
    text = "the file to write, as Markdown if it ends in .md (default: tasks.json, or by the plan)"
    parser.add_argument("-o", "--output", metavar="FILE", help=text)
    text = "which host runs the planner (default: the first that is installed)"
    parser.add_argument("--host", metavar="NAME", type=_typed(values.host), help=text)
    _tag(parser)


def _run(parser: _Parser) -> None:
    for add in (_task_file, _headless, _isolation, _again, _signal_dir):
        add(parser)


def _resume(parser: _Parser) -> None:
    for add in (_some_run, _retry_failed, _headless):
        add(parser)
    parser.set_defaults(file=None)


def _status(parser: _Parser) -> None:
    _some_run(parser)
    _json(parser)


def _signal(parser: _Parser) -> None:
    parser.add_argument("task", metavar="ID", help="the task")
    parser.add_argument("verdict", choices=("done", "failed"), help="how it ended")
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="answer or reason")
    parser.add_argument("--run", help="a run's id (default: a worker's own, else the latest)")
    text = "count only for this launch of the task"
    parser.add_argument("--attempt", metavar="N", type=_typed(values.count), help=text)
    _signal_dir(parser)


def _list(parser: _Parser) -> None:
    _signal_dir(parser)
    _json(parser)


def _run_of_task(parser: _Parser) -> None:
    parser.add_argument("--run", help="a run's id (default: the latest that has the task)")
    _signal_dir(parser)


def _logs(parser: _Parser) -> None:
    parser.add_argument("task", metavar="ID", help="the task")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the task ends")
    parser.add_argument("--full", action="store_true", help="do not shorten prompts and output")
    _run_of_task(parser)


def _diff(parser: _Parser) -> None:
    parser.add_argument("task", nargs="?", metavar="ID", help="a task (default: the whole run)")
    parser.add_argument("--stat", action="store_true", help="only count each file's changes")
    _run_of_task(parser)


def _clean(parser: _Parser) -> None:
    text = "only this run, even if it could be resumed or has answers (default: all runs)"
    parser.add_argument("run", nargs="?", metavar="RUN", help=text)
    parser.add_argument("--dry-run", action="store_true", help="say what would be removed")
    _signal_dir(parser)


COMMANDS = {
    "draft": (_draft, "Have the planner write a task file from a goal or a plan."),
    "plan": (_plan, "Check a task file, and show its levels and critical path."),
    "run": (_run, "Run a task file, with a headless host as its workers."),
    "resume": (_resume, "Carry on a run, taking up edits to its unfinished tasks."),
    "status": (_status, "Show a run, finished or not."),
    "list": (_list, "List the runs, and whether their work is merged."),
    "logs": (_logs, "Show what a task's workers did, as a conversation."),
    "diff": (_diff, "Show what a run or a task changed."),
    "watch": (_some_run, "Print DONE:id, FAILED:id or SKIPPED:id as each task ends."),
    "signal": (_signal, "Mark a task as done or failed."),
    "cancel": (_some_run, "End a run's workers, and leave it resumable."),
    "clean": (_clean, "Remove what is merged or empty; never unmerged work."),
}


def parser(program: str = "agentgen pool", only: str = "") -> _Parser:
    """Building a command's parser costs time, so `only` leaves the others out."""
    root = _Parser(program, description="Keep N subagents busy over a task graph.")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (add, text) in COMMANDS.items():
        if name == only or only not in COMMANDS:
            add(commands.add_parser(name, help=text, description=text))
    return root


class _SlashParser(_Parser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see /agent-pool --help")


def slash_parser() -> _Parser:
    parser = _SlashParser(
        "/agent-pool", usage="%(prog)s [TASK_FILE|GOAL] [options]", add_help=False
    )
    text = "a task file, plan or goal; with --resume, --status or --cancel, a run (default: latest)"
    parser.add_argument("words", nargs="*", metavar="TASK_FILE", help=text)
    for add in (_settings, _allow, _isolation, _again, _signal_dir, _tag, _retry_failed):
        add(parser)
    parser.add_argument("--approve", metavar="CODE", help="allow the commands just shown")
    for flag, text in (
        ("--draft", "have the planner write a task file from this plan"),
        ("--resume", "carry on a run"),
        ("--status", "show a run"),
        ("--cancel", "stop a run, and leave it resumable"),
        ("--help", "show this"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    return parser


def parse_slash(text: str) -> argparse.Namespace:
    """The text as typed after /agent-pool. No shell has seen it, and none will."""
    args = slash_parser().parse_intermixed_args(_slash_words(text))
    args.program = "/agent-pool"
    name = " ".join(args.words)
    args.resume = args.resume or args.retry_failed
    if args.resume or args.status or args.cancel:
        if os.path.isfile(name):
            raise UserError("give a run's id, or nothing for the latest run, not a task file")
        if args.isolation:
            raise UserError("--isolation is fixed when a run starts")
        args.file, args.run = None, name or None
    else:
        args.file = _path(name)
    args.draft = bool(args.file) and (args.draft or _is_goal(name))
    return args


def _slash_words(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError:  # An apostrophe in a file's name.
        words = text.split()
    leading = list(itertools.takewhile(lambda word: not word.startswith("-"), words))
    if len(leading) > 1 and _is_goal(" ".join(leading)):
        return [text.strip()]  # Its quotes and its "--words" are part of it.
    return words


def _is_goal(text: str) -> bool:
    """One word is more likely a mistyped name, and words after a file's name a mistyped option."""
    words = text.split()
    return len(words) > 1 and not any(os.path.isfile(_path(name)) for name in (text, words[0]))


def _path(name: str) -> str:
    """The hosts complete a file's name after "@"."""
    return os.path.expanduser(name if os.path.exists(name) else name.removeprefix("@"))
