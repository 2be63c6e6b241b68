"""Filtering what ripgrep printed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable


def visible_lines(content: str, cwd: str, is_visible: Callable[[str], bool]) -> list[str]:
    """A line starts with its file and then `:` or `-`, both of which a name can hold too."""
    kept: list[str] = []
    for line in content.split("\n"):
        starts = (line[: mark.start()] for mark in re.finditer("[:-]", line[:4096]))
        files = [path for path in starts if os.path.isfile(os.path.join(cwd, path))]
        if all(map(is_visible, files)) if files else line == "--" and kept[-1:] not in ([], ["--"]):
            kept.append(line)
    return kept[:-1] if kept[-1:] == ["--"] else kept
