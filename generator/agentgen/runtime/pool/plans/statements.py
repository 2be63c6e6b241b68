"""What the text of an item states: the tasks that it needs, its files, and our own fields."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from . import markdown
from .fields import OPTIONS, is_meant_as_field, unquoted
from .markdown import Line
from .model import Plan

_OPTION = re.compile(rf"\s*[-*+]\s+\**({'|'.join(OPTIONS)})\**:\**\s*(\S.*)", re.IGNORECASE)
_NEEDS = r"depends(?:[ _]on|on)?|dependenc(?:y|ies)|deps|blocked by|requires|prerequisites?"
_FILES = r"(?:(?:target|key|affected) )?files?(?:\(s\))?(?: (?:to|touched|changed)[\w /]{0,25})?"


def _field(names: str) -> re.Pattern[str]:
    return re.compile(rf"[\W_]{{0,12}}(?:{names})[*_\s]{{0,3}}[:：|][*_]{{0,2}}(.*)", re.IGNORECASE)


_NEEDS_FIELD = _field(_NEEDS)
_FILES_FIELD = _field(_FILES)
_NEEDS_INLINE = re.compile(
    r"(?:\bdepends on|\bblocked by|\b(?:depends|deps):|\((?:after|requires|needs))"
    r"[*_:\s]{0,5}([^)\n]{1,500})",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\w.@*\[\]/~-]+")
_PATH = re.compile(r"\w/$|(/[\w*]|\w[\w\]])\.[a-z][a-z\d]{0,9}$|(^|/)(\.\w|(Make|Docker)file$)")
_QUOTED_PATH = re.compile(r"/|\.[a-z]|(Make|Docker)file$")
_PARALLEL = re.compile(r"\[[Pp]\]|\(P\)")


def options(lines: list[Line], plan: Plan) -> dict[str, Any]:
    """Our own `- key: value` lines in an item of another tool's plan."""
    found: dict[str, Any] = {}
    for line in lines:
        match = None if line.is_literal else _OPTION.fullmatch(line.text)
        if match and is_meant_as_field(match[1], unquoted(match[2])):
            found |= plan.parsed(line.number, match[1], unquoted(match[2]))
    return found


def has_field(lines: list[Line]) -> bool:
    return any(_values(lines, _FILES_FIELD)) or any(_values(lines, _NEEDS_FIELD))


def lists_work(lines: list[Line]) -> bool:
    """Whether there is a bullet other than a reference such as "- _Requirements: 1.2_"."""
    bullets = (line.text for line in lines if markdown.BULLET.match(line.text))
    return any(not re.match(r"\s*\S+\s+[*_]{1,2}[\w ]+[*_]{0,2}:", text) for text in bullets)


def is_parallel(title: str) -> bool:
    return bool(_PARALLEL.search(title))


def needs(lines: list[Line]) -> list[str]:
    """The text of each line such as "Depends on: Task 2"."""
    return [", ".join(value) for value in _values(lines, _NEEDS_FIELD)]


def needs_in_passing(lines: list[Line]) -> list[str]:
    """The text of each remark such as "(depends on T003)"."""
    prose = (line.text for line in lines if not line.is_literal)
    return [clause for text in prose for clause in _NEEDS_INLINE.findall(text)]


def listed_files(lines: list[Line]) -> tuple[str, ...]:
    """The paths in a "Files:" list. In a line with backticks, the rest is a remark."""
    paths: list[str] = []
    for value in _values(lines, _FILES_FIELD):
        for text in value:
            quoted = " ".join(re.findall(r"`([^`]+)`", text))
            paths += _paths(quoted, _QUOTED_PATH) if quoted else paths_in(text)
    return tuple(dict.fromkeys(paths))


def paths_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_paths(re.sub(r"\*\*(?![/*])", " ", text), _PATH)))


def _paths(text: str, pattern: re.Pattern[str]) -> list[str]:
    words = (word.rstrip(".") for word in _WORD.findall(re.sub(r"://\S+", " ", text)))
    paths = (word for word in words if len(word) <= 200 and pattern.search(word))
    return [path for path in paths if not path.startswith(("/", "~"))]


def _values(lines: list[Line], field: re.Pattern[str]) -> Iterator[list[str]]:
    """For each such field, the text after its colon, or else the bullets below it."""
    for index, line in enumerate(lines):
        match = None if line.is_literal else field.match(line.text)
        if not match:
            continue
        value = match[1].strip("*_| \t")
        yield [value] if value else _bullets_below(lines, index, field)


def _bullets_below(lines: list[Line], index: int, field: re.Pattern[str]) -> list[str]:
    caption = lines[index].text
    margin = markdown.indent(caption) if markdown.BULLET.match(caption) else -1
    found: list[str] = []
    for position in range(index + 1, len(lines)):
        text = lines[position].text
        if not text.strip() and not found:
            continue
        bullet = markdown.BULLET.match(text)
        if not bullet or markdown.indent(text) <= margin:
            break
        if markdown.BOX.match(text) or field.match(text):
            break
        found.append(text[bullet.end() :])
    return found
