"""Finds the markers that git writes around an unresolved merge conflict."""

import re
from collections.abc import Iterator

from agentgen.findings import Finding

CODE = "conflict-marker"

_DEFAULT_MARKER_SIZE = 7
# The `=======` between the two sides is never reported, since it is also a setext underline.
_MARKER = re.compile(r"(<{7,}|>{7,}) ")
_OPENING_FENCE = re.compile(r"[\s\d.)*+-]*(`{3,}+(?!.*`)|~{3,})")
_MESSAGE = "unresolved merge conflict; resolve it, or put a quoted marker in a code fence"


def find_conflict(path: str, text: str) -> Finding | None:
    """Return an error at the first marker in `text` that is outside a closed code fence."""
    for line_number, is_fenced in _list_markers(text):
        if not is_fenced:
            return Finding(path, line_number, CODE, _MESSAGE)
    return None


def find_fenced_conflict(root: str, path: str, text: str) -> Finding | None:
    """Return an error at the first fenced marker in `text` if git lists `path` as unmerged.

    The text alone cannot distinguish a conflict inside a code fence from a quoted one.
    """
    line_numbers = [line_number for line_number, is_fenced in _list_markers(text) if is_fenced]
    if not line_numbers:
        return None
    from agentgen import git  # Most runs find no marker, and do not need to import subprocess.

    if not git.ask(root, "ls-files", "-z", "--unmerged", "--", f":(literal){path}"):
        return None
    message = "unresolved merge conflict; resolve it, then run `git add` on this file"
    return Finding(path, line_numbers[0], CODE, message)


def _list_markers(text: str) -> Iterator[tuple[int, bool]]:
    """Yield each marker's line number, and whether a closed code fence contains it."""
    if "<" * _DEFAULT_MARKER_SIZE not in text and ">" * _DEFAULT_MARKER_SIZE not in text:
        return
    lines = text.split("\n")
    # The conflict-marker-size attribute lengthens all markers, including the separator.
    marker_sizes = {_DEFAULT_MARKER_SIZE, *(len(line) for line in lines if not line.strip("="))}
    fence = ""
    fenced_line_numbers: list[int] = []
    for line_number, line in enumerate(lines, 1):
        marker = _MARKER.match(line)
        if marker and len(marker[1]) in marker_sizes:
            if fence:
                fenced_line_numbers.append(line_number)
            else:
                yield line_number, False
        elif not fence:
            opening = _OPENING_FENCE.match(line)
            fence = opening[1] if opening else ""
        elif line.strip().rstrip(fence[0]) == "" and fence in line:
            yield from ((number, True) for number in fenced_line_numbers)
            fence, fenced_line_numbers = "", []
    yield from ((number, False) for number in fenced_line_numbers)
