"""Changes one top-level member of a user's JSON file, and no other byte of it."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

_GAP = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str
    start: int
    end: int


def with_member(text: str, key: str, value: object) -> str:
    """`text` must be a JSON object. A value of None removes the member."""
    members = _members(text)
    places = [index for index, member in enumerate(members) if member.key == key]
    if value is None:
        return _without(text, members, places[-1]) if places else text
    indented = re.search(r"\n([ \t]+)", text)
    indent = indented[1] if indented else "  "
    newline = "\r\n" if "\r\n" in text else "\n"
    written = f"{json.dumps(key)}: {json.dumps(value, indent=indent, ensure_ascii=False)}"
    # Half of a surrogate pair cannot be saved, except as the escape that it came from.
    written = written.encode(errors="backslashreplace").decode().replace("\n", newline + indent)
    if not members:
        return f"{{{newline}{indent}{written}{newline}}}{newline}"
    if not places:
        end = members[-1].end
        return f"{text[:end]},{newline}{indent}{written}{text[end:]}"
    old = members[places[-1]]
    return text[: old.start] + written + text[old.end :]


def _without(text: str, members: list[_Member], index: int) -> str:
    if index > 0:
        return text[: members[index - 1].end] + text[members[index].end :]
    return text[: members[0].start] + text[_skip(text, members[0].end) :]


def _members(text: str) -> list[_Member]:
    decode = json.JSONDecoder().raw_decode
    members = []
    start = _skip(text, text.index("{") + 1)
    while text[start] != "}":
        key, end = decode(text, start)
        _, end = decode(text, _skip(text, end))
        members.append(_Member(key, start, end))
        start = _skip(text, end)
    return members


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
