"""Line numbers in valid JSON, of which the standard parser keeps none."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|[{}\[\]:,]|[^\s"{}\[\]:,]+""", re.DOTALL)


def tokens(text: str, pattern: re.Pattern[str] = _TOKEN) -> Iterator[tuple[re.Match[str], int]]:
    """Each match with its line: by default each string, other value and punctuation mark."""
    line, counted = 1, 0
    for token in pattern.finditer(text):
        line += text.count("\n", counted, token.start())
        counted = token.start()
        yield token, line


def key_lines(text: str) -> dict[tuple[str | int, ...], int]:
    """The line of each key and each item of a list, by its path from the top."""
    lines = {}
    path: list[Any] = []  # Inside an object the current key, and inside a list the index.
    before = ""
    for token, line in tokens(text):
        mark = token[0]
        if mark in ("}", "]"):
            path.pop()
        elif before in ("{", "[", ","):
            is_item = isinstance(path[-1], int)
            path[-1] = path[-1] + 1 if is_item else json.loads(mark)
            lines[tuple(path)] = line
        if mark in ("{", "["):
            path.append("" if mark == "{" else -1)
        before = mark
    return lines
