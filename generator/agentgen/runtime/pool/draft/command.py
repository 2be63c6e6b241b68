"""`pool draft` in a terminal, with a headless planner."""

from __future__ import annotations

import contextlib
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from ...names import ROLES, project_root
from ...text import printable
from .. import launchers, relay
from ..bundled_roles import Renderer, provide_roles
from . import carry_out, request


def main(args: Namespace, defaults: Mapping[str, Any], render_roles: Renderer | None) -> int:
    project = project_root()
    asked = request(" ".join(args.words), project, args.output, args.tag, defaults.get("size", 5))
    host = args.host or defaults.get("host") or launchers.default_host()
    # The planner is in a process group of its own, so these signals do not reach it.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    bundled = provide_roles(render_roles, host, project, ROLES)  # A draft may name any of them.
    with contextlib.closing(launchers.headless(host, project, bundled)) as launcher:
        _remark(f"The planner is reading the project, on {host}. This can take a few minutes.")
        result = carry_out(launcher, asked, _remark)
    if not result.path:
        _remark(result.text)
        return 1
    run = f"{args.program or relay.helper()} run {shlex.quote(result.path)}"
    if args.host:
        run += f" --host {args.host}"
    print(f"{result.text}\nRead it, above all its commands, and then: {printable(run)}")
    return 0


def _remark(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
