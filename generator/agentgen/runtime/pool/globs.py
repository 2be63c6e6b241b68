"""Whether two `files` globs could name one file, which need not exist yet.

Doubt counts as overlap: the cost of that is time, and the cost of the reverse is a lost edit.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

_MOST_ALTERNATIVES = 64


@lru_cache(maxsize=65536)
def overlap(first: str, second: str) -> bool:
    return any(_paths_meet(a, b) for a in _paths(first) for b in _paths(second))


def covers(globs: Sequence[str], path: str) -> bool:
    """Whether one of the globs names this file, or a folder above it."""
    parts = tuple(path.casefold().split("/"))
    return any(_paths_meet(one, parts) for glob in globs for one in _paths(glob))


@lru_cache(maxsize=4096)
def _paths(glob: str) -> tuple[tuple[str, ...], ...]:
    """The segments of each alternative. Letter case is dropped, as it is on macOS."""
    pending, paths = [glob.replace("\\", "/").casefold()], []
    for text in pending:
        braces = re.search(r"\{([^{}]*)\}", text)
        if len(pending) > _MOST_ALTERNATIVES:
            return (("**",),)
        if braces:
            before, after = text[: braces.start()], text[braces.end() :]
            pending += [before + choice.strip() + after for choice in braces[1].split(",")]
            continue
        paths.append(_segments(text))
    return tuple(paths)


def _segments(text: str) -> tuple[str, ...]:
    text = re.sub(r"\*\*(?=[^/])", "**/*", text)
    # "[id]" is a class or, in web frameworks, a literal name; "*" covers both.
    parts = posixpath.normpath(re.sub(r"\[[^][/]*\]", "*", text)).split("/")
    parts = [part for part in parts if part not in ("", ".")]
    is_folder = not parts or text.endswith("/") or not re.search(r"\*|.\.", parts[-1])
    return (*parts, "**") if is_folder else tuple(parts)


def _paths_meet(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    is_prefix = a[: len(b)] == b[: len(a)] and "*" not in min(a, b, key=len)[-1]
    return is_prefix or _meet(a, b, "**", _names_meet)


def _names_meet(a: str, b: str) -> bool:
    if not re.search(r"[*?]", a + b):
        return a == b
    return _meet(a, b, "*", lambda x, y: x == y or "?" in (x, y))


def _meet(a: Sequence[str], b: Sequence[str], star: str, same: Callable[[str, str], bool]) -> bool:
    """Whether some sequence matches both patterns, where `star` matches any run of items."""
    pending, seen = [(0, 0)], set()
    while pending:
        i, j = place = pending.pop()
        if place in seen or i > len(a) or j > len(b):
            continue
        seen.add(place)
        if place == (len(a), len(b)):
            return True
        if star in (*a[i : i + 1], *b[j : j + 1]):
            pending += [(i + 1, j), (i, j + 1)]
        elif i < len(a) and j < len(b) and same(a[i], b[j]):
            pending.append((i + 1, j + 1))
    return False
