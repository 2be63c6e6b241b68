"""Small pieces of text that the pool's messages share."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..text import printable

MOST_ROWS = 30


def brief(text: str, limit: int = 500) -> str:
    """One safe line. The end of a long error usually says the most."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else f"{line[: limit // 3]} … {line[-limit * 2 // 3 :]}"


def without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def shown(path: str) -> str:
    return printable(min(os.path.relpath(path), path, key=len))


def some(names: Sequence[str]) -> str:
    """One line, though a file's name can hold a line break."""
    rest = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(names[:10]).replace("\n", "\\n") + rest


def rows(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_ROWS:
        return lines
    return [*lines[:MOST_ROWS], f"… and {len(lines) - MOST_ROWS} more; see `pool status --json`"]
