"""What Copilot calls: /agent-pool, and a worker's hooks."""

from __future__ import annotations

from .. import NAME
from . import gate


def _start() -> int:
    from ....pool import slash  # The hooks run before each call, and need none of this.

    return slash.start_detached(NAME)


VERBS = {"hook": gate.main, "start": _start}
