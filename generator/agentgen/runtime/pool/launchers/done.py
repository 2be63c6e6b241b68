"""What a worker has done with its tools, as evidence of what it read and wrote."""

from __future__ import annotations

import os

from ...rules import SHELLS, WRITING
from . import Ending, Job


class Done:
    def __init__(self, job: Job) -> None:
        self._folder = job.folder
        self._edited: dict[str, None] = {}
        self._read_paths: dict[str, None] = {}
        self._used_tools: dict[str, None] = {}
        self._commands: list[str] = []

    def add(self, tool: str, subject: str, has_failed: bool = False) -> None:
        """Note a call that was not refused. A command that failed has still run."""
        if not has_failed:
            self._used_tools[tool] = None
        if tool in SHELLS and subject:
            self._commands.append(subject)
        elif subject and not has_failed:
            path = os.path.normpath(os.path.join(self._folder, subject))
            if tool in WRITING:
                self._edited[path] = None
            elif tool == "Read" and not os.path.isdir(path):  # Some hosts list directories with it.
                self._read_paths[path] = None

    def onto(self, ending: Ending) -> Ending:
        return ending._replace(
            edited=tuple(self._edited),
            commands=tuple(self._commands),
            read_paths=tuple(self._read_paths),
            used_tools=tuple(self._used_tools),
        )
