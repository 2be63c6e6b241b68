"""Runs `setup`, `verify` and `check`, and ends whatever they leave in the background."""

from __future__ import annotations

import functools
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import UserError
from . import children, events, git, git_hook
from .events import Outcome, Step
from .wording import without_colour

MOST_OUTPUT = 4000
_CUT = "[the start of the output is left out; run the command to see it]"
_SIGPIPE_EXIT_CODE = 141
_SIGPIPE_HINT = (
    "Every program of a pipeline must succeed, and one got SIGPIPE because a later one, such as "
    "`head` or `grep -q`, stopped reading. Use `sed -n 1,10p` or `grep >/dev/null` in its place."
)
# In `! a | b` or `if a | b`, pipefail could turn a failure into a pass. So a command with such a
# pipeline has to pass without pipefail too.
_PIPELINE_AS_CONDITION = re.compile(
    r"(?<![^\s;&(])(!|if|elif|while|until)\s.*?(?<!\|)\|(?!\|)"
    r"|(?<!\|)\|(?!\|)[^;\n]*&&[\s{(]*(exit|false|echo)\b"
)
# dash had no pipefail before 0.5.13. With these options, bash acts as `sh` does.
_PIPEFAIL_SHELLS = (
    ("sh", "-o", "pipefail"),
    ("bash", "--posix", "-O", "xpg_echo", "-o", "pipefail"),
)

# `sh -e` alone goes on after `false && true`. So lines are gathered until the shell can parse
# them, which keeps a loop or a here-document whole, and each such piece has to succeed.
_EACH_LINE = r"""
set -e
agentgen_piece=
for agentgen_line do
  agentgen_piece="$agentgen_piece$agentgen_line
"
  if /bin/sh -n -c "{ :; $agentgen_piece }" 2>/dev/null; then
    eval "$agentgen_piece"
    agentgen_piece=
  fi
done
eval "$agentgen_piece"
"""


def argv(command: str) -> list[str]:
    """Return the argv that runs `command`, so that any failing line or pipeline member fails it."""
    if "|" not in command.replace("||", ""):
        return _build_shell_argv(("sh",), command)
    strict = _build_shell_argv(_find_pipefail_shell(), command)
    if not _PIPELINE_AS_CONDITION.search(command):
        return strict
    return [
        "sh",
        "-c",
        f"{shlex.join(_build_shell_argv(('sh',), command))} && {shlex.join(strict)}",
    ]


def _build_shell_argv(shell: Sequence[str], command: str) -> list[str]:
    if "\n" not in command:
        return [*shell, "-c", command]
    return [*shell, "-c", _EACH_LINE, "sh", *command.split("\n")]


@functools.cache
def _find_pipefail_shell() -> Sequence[str]:
    for shell in _PIPEFAIL_SHELLS:
        if not subprocess.run(["env", *shell, "-c", ":"], capture_output=True).returncode:
            return shell
    raise UserError("a command with a pipeline needs a shell that has pipefail; install bash")


class _Running(NamedTuple):
    begin: events.Begin
    child: children.Child


class Commands:
    def __init__(self) -> None:
        self._running: dict[str, _Running] = {}
        self._results: dict[str, events.Result] = {}  # Held back until the whole tree has ended.

    def start(
        self, begin: events.Begin, words: Sequence[str], log: str, cwd: str, env: Mapping[str, str]
    ) -> int | None:
        child = children.Child(log)
        self._running[begin.task] = _Running(begin, child)
        inherited = {key: value for key, value in os.environ.items() if key not in git.REDIRECTS}
        try:
            child.start(words, cwd, {**inherited, **env})
        except (OSError, ValueError) as error:
            self.stop(begin.task, f"could not be started ({error})")
        return child.pid

    def stop(self, task: str, how: str = "") -> None:
        """`how` says how the command failed. Without it, it was only interrupted."""
        if task in self._results or task not in self._running:
            return
        if how:
            self._end(task, self._failure(task, how))
        else:
            self._end(task, events.Broke(task, Outcome.INTERRUPTED))

    def poll(self) -> list[events.Result]:
        ended: list[events.Result] = []
        for task, (_, child) in list(self._running.items()):
            if task not in self._results and not child.is_alive():
                failed = self._failure(task, f"exited with {child.code}")
                self._end(task, failed if child.code else events.Ran(task))
            if task in self._results and child.is_gone():
                del self._running[task]
                ended.append(self._results.pop(task))
        return ended

    def is_stopping(self) -> bool:
        return bool(self._results)

    def close(self) -> None:
        for running in self._running.values():
            running.child.stop()

    def _end(self, task: str, result: events.Result) -> None:
        self._results[task] = result
        self._running[task].child.stop()

    def _failure(self, task: str, how: str) -> events.Ran:
        begin, child = self._running[task]
        output = without_colour(child.output(last=10 * MOST_OUTPUT))
        if len(output) > MOST_OUTPUT:
            whole_lines = output[-MOST_OUTPUT:].rstrip().split("\n", 1)[-1]
            output = f"{_CUT}\n{whole_lines}"
        lines = [f"{begin.step.value} {how}: {begin.command}", output.rstrip()]
        if begin.step is Step.HOOK:
            lines.append(git_hook.FAILURE_HINT)
        elif child.code == _SIGPIPE_EXIT_CODE:
            lines.append(_SIGPIPE_HINT)
        return events.Ran(task, "\n".join(filter(None, lines)))
