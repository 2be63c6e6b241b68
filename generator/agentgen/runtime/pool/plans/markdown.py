"""The little of Markdown that plans need: headings, boxes, and what is only an example."""

from __future__ import annotations

import re
from typing import NamedTuple

# A list item with a box. "[P]", "[1]" and "[a](link)" are no boxes.
BOX = re.compile(
    r"\s*(?:(?:[-*+•–]|\d{1,4}[.)])\s*|(?=\[[ xX]\]))"
    r"\[(?P<mark>[^\]P\d]?\ufe0f?|\s[xX]|[xX]\s|\s[xX]\s|\s\s)\](?!\(|\[[^\]]*\](?!\s))"
    r"(?P<star>\\?\*(?=\s))?\s*(?P<title>\S.*)"
)
BULLET = re.compile(r"\s*(?:[-*+•–]|\d{1,4}[.)])\s")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|(?<=##)(?=[^#\s]))(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")


class Line(NamedTuple):
    number: int
    offset: int  # Of its first character in the text.
    text: str
    is_literal: bool  # Whether it is in a code fence or a comment.


class Fences:
    """Follows code fences and comments from line to line."""

    def __init__(self) -> None:
        self.closer = ""  # What would end the fence or comment that is open.
        self.opened_on = 0
        self._is_markdown = False
        self._is_nested = False

    def is_literal(self, number: int, text: str) -> bool:
        """Take the next line. A fence's own first and last lines are literal too."""
        if self.closer:
            self._look_for_end(text)
            return True
        self.opened_on = number
        if text.lstrip().startswith("<!--"):
            self.closer = "" if "-->" in text else "-->"
            return True
        fence = _FENCE.match(text)
        if fence:
            self.closer = fence[1]
            self._is_markdown = fence[2].strip().lower() in ("markdown", "md")
        return bool(fence)

    def _look_for_end(self, text: str) -> None:
        if self.closer == "-->":
            self.closer = "" if "-->" in text else "-->"
            return
        fence = _FENCE.match(text)
        if not fence or not fence[1].startswith(self.closer):
            return
        if fence[2].strip():
            # Plans quote whole Markdown files, code blocks included, without a longer fence.
            self._is_nested = self._is_markdown and len(self.closer) == 3
        elif self._is_nested:
            self._is_nested = False
        else:
            self.closer = ""


def lines(text: str, fences: Fences) -> list[Line]:
    result = []
    offset = 0
    for number, line in enumerate(text.split("\n"), 1):
        result.append(Line(number, offset, line, fences.is_literal(number, line)))
        offset += len(line) + 1
    return result


def heading(text: str) -> tuple[int, str]:
    """Return the level and the title. The level is 0 for a line that is no heading."""
    match = _HEADING.match(text)
    if not match:
        return 0, ""
    title = match[2].strip()
    bare = title.rstrip("#")
    return len(match[1]), bare.strip() if bare.endswith(" ") else title


def indent(text: str) -> int:
    return len(text[: len(text) - len(text.lstrip())].expandtabs(4))


def is_rule(text: str) -> bool:
    return text.strip() in ("---", "***", "___")
