"""Attributes a file to the pool's own commands by the time of its last change."""

from __future__ import annotations

import os
from collections.abc import Iterable

# A file's timestamp comes from a coarse clock, which can be this many seconds behind.
_CLOCK_LAG = 0.01


def is_written_during(path: str, spans: Iterable[tuple[float, float]]) -> bool:
    """Return True if `path` exists and last changed between the start and the end of a span."""
    if not os.path.lexists(path):
        return False
    changed_at = os.lstat(path).st_ctime
    return any(start - _CLOCK_LAG <= changed_at <= end for start, end in spans)
