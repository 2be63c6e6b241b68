"""What Claude Code calls for /agent-pool: the mod, or else the command's text."""

from __future__ import annotations

import os

from ....pool import slash
from .. import NAME
from .mod import Mod


def _serve(text: str = "") -> int:
    return slash.serve(NAME, text, Mod, os.getcwd())


def _start() -> int:
    return slash.start_detached(NAME, int(os.environ.get("CLAUDE_PID") or 0))


VERBS = {"serve": _serve, "start": _start}
