"""What OpenCode calls for /agent-pool."""

from __future__ import annotations

import os

from ....names import project_root
from ....pool import slash
from ....pool.launchers import Launcher
from ....pool.launchers.channel import Channel
from .. import NAME
from .sessions import Sessions


def _start() -> int:
    return slash.start_detached(NAME, int(os.environ.get("OPENCODE_PID") or 0))


def _serve(text: str = "") -> int:
    """The plugin's child. A worker's session can be in any folder, so the run is the project's."""
    return slash.serve(NAME, text, _in_session, project_root())


def _in_session(channel: Channel, folder: str, size: int) -> Launcher:
    return Sessions(channel, channel.call("hello"), folder)


VERBS = {"serve": _serve, "start": _start}
