"""What a worker itself did, as opposed to what the user or another worker did meanwhile.

There are two witnesses. git logs each command that runs with the worker's variables, however
deep in a script: https://git-scm.com/docs/api-trace2. And the worker's log has its shell lines.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...guard import shell
from ...guard.words import UNKNOWN, Unclear
from . import memory

_TRACE = "trace.jsonl"
_WRITE_EACH = {"tee", "touch", "rm", "rmdir", "mkdir", "mv", "truncate", "unlink", "chmod"}
_WRITE_LAST = {"cp", "ln", "install", "rsync"}
# Python or JavaScript, given on the command line, that writes to a path in quotes.
_INLINE_WRITE = re.compile(
    r"""open\(\s*\\?['"]([^'"\\]+)\\?['"],\s*\\?['"][wax]"""
    r"""|Path\(\s*\\?['"]([^'"\\]+)\\?['"]\)\.write_"""
    r"""|(?:write|append)File(?:Sync)?\(\s*\\?['"]([^'"\\]+)"""
)


@dataclass
class GitCall:
    name: str = ""
    argv: list[str] = field(default_factory=list)
    worktree: str = ""
    succeeded: bool = False


def trace_variables(top: str) -> dict[str, str]:
    return {"GIT_TRACE2_EVENT": memory.path(top, _TRACE), "GIT_TRACE2_EVENT_NESTING": "1"}


def clear_trace(top: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(memory.path(top, _TRACE))


def git_calls(top: str) -> list[GitCall]:
    """The git commands of the latest turn, in the order in which they began."""
    calls: dict[str, GitCall] = {}
    with contextlib.suppress(FileNotFoundError), open(memory.path(top, _TRACE), "rb") as trace:
        for line in trace:
            # A killed git can leave half a line, and an older one writes fewer fields.
            with contextlib.suppress(ValueError, KeyError):
                event = json.loads(os.fsdecode(line))
                call = calls.setdefault(event["sid"], GitCall())
                if event["event"] == "start":
                    call.argv = event["argv"]
                elif event["event"] == "def_repo":
                    call.worktree = call.worktree or os.path.realpath(event["worktree"])
                elif event["event"] == "cmd_name":
                    call.name = event["name"]
                elif event["event"] == "atexit":
                    call.succeeded = event["code"] == 0
    return list(calls.values())


def shell_writes(commands: Iterable[str], start: str) -> set[str]:
    """The paths that these lines plainly write to, if each begins in the folder `start`."""
    paths = set()
    for line in commands:
        folder = start
        for words in _simple_commands(line):
            if words[0] in ("cd", "pushd"):
                folder = _resolve(folder, words[-1])
            paths |= {_resolve(folder, path) for path in _targets(words)}
        paths |= {os.path.join(folder, "".join(found)) for found in _INLINE_WRITE.findall(line)}
    return {os.path.realpath(path) for path in paths if UNKNOWN not in path}


def _resolve(folder: str, word: str) -> str:
    return os.path.join(folder, os.path.expanduser(word) if word.startswith("~/") else word)


def _simple_commands(line: str) -> Iterator[list[str]]:
    with contextlib.suppress(Unclear):
        yield from (command.words for command in shell.parse(line))


def _targets(words: list[str]) -> list[str]:
    program = os.path.basename(words[0])
    arguments = [word for word in words[1:] if not word.startswith("-")]
    if program == ">" or program in _WRITE_EACH:
        return arguments
    if program in _WRITE_LAST:
        return arguments[-1:]
    is_in_place = any(re.match(r"-[a-zA-Z]{0,2}i|--in-place", word) for word in words)
    return arguments[1:] if program in ("sed", "perl") and is_in_place else []
