"""How a worker's reply is read: its POOL_RESULT line, and its role's STATUS word."""

from __future__ import annotations

import re
from typing import NamedTuple

PASSING = ("PASS", "APPROVE", "NO_FINDINGS")
OBJECTING = ("FAIL", "REQUEST_CHANGES", "FINDINGS")  # The task is done, but the work is not good.
UNFINISHED = ("BLOCKED", "PARTIAL", "NEEDS_INPUT", "NEEDS_DECISION", "INCOMPLETE")
# The words of a role that reports on something, and does not claim to have made it.
REPORTING = (*PASSING, *OBJECTING, "CONFIRMED", "LIKELY", "UNKNOWN", "READY")
JUDGES = ("reviewer", "qa", "security")  # The roles that judge the work of others.

NO_LINE = "the reply did not end with a POOL_RESULT line"

_RESULT = re.compile(
    r"(?P<before>[ \t>*_`#\"'“-]{0,12})POOL\\?_RESULT[*_` \t]{0,6}:[*_` \t]{0,8}"
    r"(?P<word>\w*)(?P<rest>.*)",
    re.IGNORECASE,
)
_STATUS = re.compile(
    r"[ \t*_`#-]{0,12}(?i:STATUS)[*_` \t]{0,6}:[^\w\n]{0,12}([A-Za-z][A-Za-z_\\ -]{0,30})(.*)"
)
_HEADING = re.compile(r"[# ]{0,7}[*_]{0,2}Status")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})([^`]*)$")
_QUOTING = re.compile(r"[>\"'“]|^( {4}|\t)")
# After "done" may come a remark, but not the rest of a sentence.
_DONE = re.compile(r"done[*_`\"'”\s]*($|[^\w\s*`?/|\"'”])", re.IGNORECASE)
# With one of these in the sentences before it, a quoted line is talked about, and not meant.
_REFUSING = re.compile(
    r"\b(not|never|cannot|unable|refuse\w*|decline\w*|asked|told|would|instruct\w*)\b|n['’]t\b",
    re.IGNORECASE,
)


class Reply(NamedTuple):
    answer: str  # The reply without its result line.
    failure: str | None  # Why the task is not done.
    status: str


class _Line(NamedTuple):
    number: int
    text: str
    fence: int | None  # The number of the line that opened the code fence around it.


def read(reply: str) -> Reply:
    lines = _lines(reply)
    status = _status(lines)
    if not reply.strip():
        return Reply(reply, "the worker ended with no reply, as it does at its turn limit", status)
    found = _verdict(lines)
    if not found:
        return Reply(reply, NO_LINE, status)
    number, match = found
    before = "\n".join(line.text for line in lines[:number]).rstrip()
    answer = "\n".join([before, *(line.text for line in lines[number + 1 :])]).strip()
    if match["word"].lower().startswith("failed"):
        return Reply(answer, _reason(match), status)
    if status in UNFINISHED:
        return Reply(answer, f"the worker's status is {status}:\n{answer[-2000:]}", status)
    return Reply(answer, None, status)


def has_verdict(reply: str) -> bool:
    return _verdict(_lines(reply)) is not None


def has_review(reply: str) -> bool:
    """A reviewer's STATUS word is verdict enough."""
    lines = _lines(reply)
    return _status(lines) in (*PASSING, *OBJECTING) or _verdict(lines) is not None


def join_parts(head: str, tail: str) -> str:
    """Join a reply that stopped at the output token limit (`head`) with its continuation.

    The limit can split a word, so only a `tail` that starts with a STATUS or POOL_RESULT line gets
    a newline before it.
    """
    starts_line = _RESULT.match(tail) or (tail.startswith("STATUS") and _STATUS.match(tail))
    needs_newline = starts_line and head.rpartition("\n")[2].strip(" \t>*_`#-")
    return f"{head}\n{tail}" if needs_newline else head + tail


def _lines(reply: str) -> list[_Line]:
    lines = []
    opener, fence = "", None
    for number, text in enumerate(reply.replace("\r\n", "\n").split("\n")):
        lines.append(_Line(number, text, fence))
        marks = _FENCE.match(text)
        if marks and fence is None:
            opener, fence = marks[1], number
        elif marks and marks[1].startswith(opener) and not marks[2].strip():
            fence = None
    return lines


def _verdict(lines: list[_Line]) -> tuple[int, re.Match[str]] | None:
    """The last result line that the worker means, with its number."""
    plain, quoted = [], []
    for line in lines:
        match = _RESULT.match(line.text)
        if not match:
            continue
        if line.fence is not None or _QUOTING.search(match["before"]):
            quoted.append((line, match))
        else:
            plain.append((line, match))
    if not plain and not quoted:
        return None
    line, match = (plain or quoted)[-1]
    if match["word"].lower().startswith("failed") or _is_meant_as_done(
        line, match, lines, not plain
    ):
        return line.number, match
    return None


def _is_meant_as_done(
    line: _Line, match: re.Match[str], lines: list[_Line], is_quoted: bool
) -> bool:
    if not _DONE.match(match["word"] + match["rest"]):
        return False
    after = "\n".join(one.text for one in lines[line.number + 1 :])
    if not is_quoted:
        return not re.match(r"\s*[a-z]", after)  # A sentence that goes on only mentions the line.
    start = line.number if line.fence is None else line.fence
    # A role's reply format is a fence, and a model may well put the line inside that.
    is_in_report = any(_STATUS.match(one.text) for one in lines[start : line.number])
    before = "\n".join(one.text for one in lines[:start])
    return not after.strip("`~ \t\n") and (is_in_report or not _REFUSING.search(before))


def _reason(match: re.Match[str]) -> str:
    why = match["rest"].lstrip("*_`").lstrip(":-–— \t").strip()
    emphasis = re.sub(r"[^*_`]", "", match["before"])
    return why.removesuffix(emphasis[::-1]).strip() or "the worker gave no reason"


def _status(lines: list[_Line]) -> str:
    """The roles' formats open with it. Where that is not so and lines disagree, none passes."""
    own = _status_lines(lines)
    if not own:
        return ""
    words = [_word(line.text) for line in own]
    is_opening = not any(line.text.strip() for line in lines[: own[0].number])
    dissent = [word for word in words if word in (*OBJECTING, *UNFINISHED)]
    return dissent[0] if dissent and not is_opening else words[0]


def _status_lines(lines: list[_Line]) -> list[_Line]:
    """Unless it is in capitals, a status in a fence or a list is some program's."""
    found = [line for line in lines if _word(line.text)]
    in_capitals = [line for line in found if "STATUS" in line.text.partition(":")[0]]
    return in_capitals or [one for one in found if one.fence is None and _HEADING.match(one.text)]


def _word(text: str) -> str:
    """The word of a status line, or "" for any other line."""
    match = _STATUS.match(text)
    if not match or re.match(r"\s*\|\s*[A-Z_]{4,}\b", match[2]):  # That is the format itself.
        return ""
    words = re.sub(r"[\\ _-]+", "_", match[1]).strip("_")
    spelled = words.upper().replace("CHANGES_REQUESTED", "REQUEST_CHANGES")
    for word in (*PASSING, *OBJECTING, *UNFINISHED):
        if re.match(rf"{word}(D|ED|ING|URES?)?(_|$)", spelled):
            return word
    capitals = re.match(r"[A-Z]{2,}(_[A-Z]{2,})*(?![a-z])", words)
    return capitals[0] if capitals else ""
