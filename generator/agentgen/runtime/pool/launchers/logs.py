"""A worker's log, read as a conversation.

A log holds one JSON record a line: a host's own, or an Entry that a launcher wrote. Any other
line is the host's standard error.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ... import hosts
from ..children import read_end

Record = dict[str, Any]

_TAIL = 65536
# The inputs that say what a call is about, the most telling first.
_SUBJECTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "path", "url", "query")


class Entry(NamedTuple):
    kind: str  # One of prompt, say, call, result, error and note.
    text: str


class Activity(NamedTuple):
    action: str  # The call that is running, or "thinking".
    at: float  # The last sign of life, as time.time() counts.


def append(log: str, kind: str, text: str) -> None:
    with open(log, "ab") as file:
        file.write(json.dumps({"entry": kind, "text": text}).encode() + b"\n")


def record_in(line: str) -> Record | None:
    if not line.startswith("{"):
        return None
    try:
        record: Record = json.loads(line, strict=False)
    except ValueError:
        return None
    return record


def records(text: str) -> Iterator[Record]:
    return filter(None, map(record_in, text.split("\n")))


def subject_of(arguments: Mapping[str, Any]) -> str:
    """The command, path or address that a call is about."""
    for key in (*_SUBJECTS, "description"):
        if isinstance(arguments.get(key), str):
            return str(arguments[key])
    return ""


def call_text(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {subject_of(arguments)}".strip()


def entries(line: str) -> list[Entry]:
    """What one line of any log says. Most of a host's bookkeeping says nothing."""
    record = record_in(line)
    if record is None:
        is_text = line.strip() and not line.startswith("{")
        return [Entry("note", line.rstrip())] if is_text else []
    if "entry" in record:
        return [Entry(record["entry"], record["text"])]
    found: list[Entry] = []
    for host in hosts.carried():
        found += hosts.module(host, "pool.log").entries(record)
    return found


def activity(log: str) -> Activity | None:
    """What the worker is doing now, or None if it has no log yet."""
    try:
        at = os.stat(log).st_mtime
    except FileNotFoundError:
        return None
    for line in reversed(read_end(log, _TAIL).split("\n")):
        said = entries(line) if line.startswith("{") else []
        if said:
            return Activity(said[-1].text if said[-1].kind in ("call", "note") else "thinking", at)
    return Activity("thinking", at)


def complaint(log: str) -> str:
    """The last that the host wrote to its standard error."""
    lines = read_end(log, _TAIL).split("\n")
    plain = [line for line in lines if line.strip() and not line.endswith("}")]
    return "\n".join(plain[-5:])[-600:]


class Follower:
    """Reads a log as it grows."""

    def __init__(self, log: str) -> None:
        self._log = log
        self._position = 0
        self._partial = b""

    def new_records(self) -> Iterator[Record]:
        try:
            with open(self._log, "rb", 0) as file:
                file.seek(self._position)
                data = file.read()
        except FileNotFoundError:
            data = b""
        self._position += len(data)
        whole, _, self._partial = (self._partial + data).rpartition(b"\n")
        return records(whole.decode(errors="replace"))
