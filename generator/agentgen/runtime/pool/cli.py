"""`pool`: parse, import only what the command needs, and choose the exit code.

Workers call `pool signal` all through a run, so it must start fast.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import UserError, exit_code
from ..names import project_root
from ..text import did_you_mean

if TYPE_CHECKING:
    from argparse import Namespace

    from .bundled_roles import Renderer
    from .store import Run
    from .views import View

Defaults = Callable[[str], dict[str, Any]]


def main(argv: list[str]) -> int:
    """As run from a project's copy or from the plugin."""
    return exit_code(lambda: dispatch(argv))


def dispatch(
    argv: list[str],
    program: str = "",
    defaults: Defaults | None = None,
    table: Callable[[Run], View] | None = None,
    render_roles: Renderer | None = None,
) -> int:
    """The installed package adds its own name, its reading of agentgen.toml, table and roles."""
    if not argv or {"--help", "-h"}.intersection(argv):
        _parse(argv, program)  # Help needs nothing that Windows lacks.
    _require_unix()
    from . import relay

    if argv[1:] and argv[0] in relay.VERBS:
        return relay.main(*argv)
    args = _parse(argv, program)
    args.program = program or relay.helper()
    if args.command == "signal":
        return _signal(args)
    return _for_people(args, defaults, table, render_roles)


def _inspect(args: Namespace) -> int:
    from .inspection import clean, conversation, diff, listing

    modules = {"list": listing, "logs": conversation, "diff": diff, "clean": clean}
    code: int = modules[args.command].main(args, project_root())
    return code


def _parse(argv: list[str], program: str) -> Namespace:
    from . import options

    return options.parser(program or "main.py pool", "".join(argv[:1])).parse_args(argv)


def _require_unix() -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise UserError("the pool needs Linux or macOS; on Windows, run it in WSL") from None


def _for_people(
    args: Namespace,
    defaults: Defaults | None,
    table: Callable[[Run], View] | None,
    render_roles: Renderer | None,
) -> int:
    from . import settings, terminal

    read = defaults or settings.generated_defaults
    if args.command == "draft":
        from .draft import command

        return command.main(args, read(project_root()), render_roles)
    if args.command in ("list", "logs", "diff", "clean"):
        return _inspect(args)
    if args.command == "plan":
        return terminal.plan(args)
    if args.command in ("run", "resume"):
        return terminal.run(args, read(project_root()), table, render_roles)
    if args.command == "status":
        return terminal.status(args, _find(args))
    if args.command == "watch":
        return terminal.watch(_find(args), f"{args.program} resume")
    print(terminal.cancel(_find(args)))
    return 0


def _find(args: Namespace) -> Run:
    from .store import Run

    return Run.find(project_root(), args.run, args.signal_dir)


def _signal(args: Namespace) -> int:
    from . import signals, store

    folder, launch, task = json.loads(os.environ.get(signals.WORKER, '["", null, ""]'))
    is_own = folder and args.run in (None, os.path.basename(folder))
    run = store.Run(folder) if is_own else _find(args)
    own_launch = launch if is_own and task == args.task else None
    if not os.path.exists(signals.path(run, args.task, "running")):
        _require_unfinished(run, args.task)
    signals.send(run, args.task, args.verdict, args.text, args.attempt or own_launch)
    return 0


def _require_unfinished(run: Run, task: str) -> None:
    from . import definition

    progress = definition.load(run)[0].progress
    if task not in progress:
        raise UserError(f'no task "{task}"{did_you_mean(task, progress)}')
    if progress[task].state not in ("pending", "running"):
        raise UserError(f'task "{task}" has already ended as {progress[task].state}')
