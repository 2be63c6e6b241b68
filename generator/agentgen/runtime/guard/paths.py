"""Whether a `Read(...)` or `Edit(...)` pattern matches a path. Patterns are gitignore's."""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase, translate

from .repository import inside


def split(pattern: str) -> tuple[str | None, list[str]]:
    """Where a pattern starts ("/", the home folder, or None for the project), and its parts."""
    anchor = None
    if pattern.startswith("//"):
        anchor = "/"
    elif pattern == "~" or pattern.startswith("~/"):
        anchor, pattern = os.path.expanduser("~"), pattern[1:]
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if anchor is None and "/" not in pattern.rstrip("/") and parts:
        parts.insert(0, "**")
    return anchor, parts


def matches(pattern: str, path: str, roots: list[str], restricts: bool) -> bool:
    """Whether the pattern matches the absolute `path` or a folder above it.

    A pattern that `restricts` reaches further than a grant: through a symlink that it names, and
    outside the project if it has no fixed start.
    """
    if pattern.endswith("/") and not os.path.isdir(path):
        path = os.path.dirname(path)
    # Windows, and macOS as it is usually set up, open SECRETS/ when asked for secrets/.
    fold = sys.platform == "win32" or (restricts and sys.platform == "darwin")
    names = _names(path, fold)
    for start, parts in _starts(pattern, path, roots, restricts):
        first = _names(start, fold)
        wanted = [_fnmatch(_comparable(part, fold)) for part in parts]
        if names[: len(first)] == first and _leads(wanted, names[len(first) :]):
            return True
    return False


def get_last_segment(pattern: str) -> str:
    """Return the segment of `pattern` that the name of a matching file or directory must match."""
    return next((part for part in reversed(split(pattern)[1]) if part != "**"), "*")


def compile_name_matcher(segments: list[str]) -> Callable[[str], bool]:
    """Return a test for whether a file name matches any of these segments of restrictions."""
    fold = sys.platform in ("win32", "darwin")
    regex = re.compile("|".join(translate(_fnmatch(_comparable(part, fold))) for part in segments))
    return lambda name: regex.match(_comparable(name, fold)) is not None


def _starts(
    pattern: str, path: str, roots: list[str], restricts: bool
) -> list[tuple[str, list[str]]]:
    """Each folder from which the pattern may match, with the parts that must follow it."""
    anchor, parts = split(pattern)
    if anchor is not None:
        roots = [anchor]
    elif restricts and parts[:1] == ["**"] and not any(inside(path, root) for root in roots):
        roots = ["/"]
    starts = [(root, parts) for root in roots]
    if restricts or anchor is not None:
        fixed = list(itertools.takewhile(lambda part: not _is_wild(part), parts))
        for root in roots:
            folder = os.path.realpath(native(os.path.join(root, *fixed)))
            starts.append((folder, parts[len(fixed) :]))
    return starts


def in_patch(patch: str) -> list[str]:
    """The files that a patch for OpenAI's `apply_patch` tool adds, changes, moves or deletes."""
    named = r"(?m)^\s*\*\*\* (?:Add File|Delete File|Update File|Move to):(.*)$"
    return [path.strip() for path in re.findall(named, patch)]


def native(path: str) -> str:
    """On Windows, the hosts read /c/Users as Git Bash does, as C:/Users."""
    return re.sub(r"^/([a-zA-Z])(?:[/\\]|$)", r"\1:/", path) if sys.platform == "win32" else path


def _names(path: str, fold: bool) -> list[str]:
    """The names along an absolute path. On Windows the first is the drive's letter."""
    names = _comparable(path, fold).replace(os.sep, "/").split("/")
    if sys.platform == "win32":
        # These all open the file `a`: `a.`, `a ` and `a::$DATA`. A path may start with `\\?\`.
        names = [name.partition(":")[0].rstrip(". ") for name in names if name != "?"]
    return [name for name in names if name]


def _is_wild(part: str) -> bool:
    return any(char in part for char in "*?[\\")


def _comparable(text: str, fold: bool) -> str:
    if not text.isascii():
        import unicodedata

        text = unicodedata.normalize("NFC", text)
    return text.lower() if fold else text


def _fnmatch(part: str) -> str:
    if "\\" in part:
        part = re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], part)
    return part.replace("[^", "[!")


def _leads(parts: list[str], names: list[str]) -> bool:
    """Whether the parts match the first so many names."""
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
        if not reached:
            return False
    return True
