"""Which command has passed or failed on which git tree."""

from __future__ import annotations

from . import events
from .events import Phase, Step


class CommandResults:
    def __init__(self) -> None:
        self.passed: set[tuple[str, str]] = set()  # Each is a tree and a command.
        self.concurrent_checks: set[tuple[str, str]] = set()  # Those of `passed` not yet alone.
        self.proven: set[str] = set()  # The commands that have passed anywhere.
        self.flaky: list[tuple[str, str]] = []  # A task, and a command that failed, then passed.
        self._failed: set[tuple[str, str]] = set()

    def record(self, begin: events.Begin, result: events.Ran, tree: str, is_repeat: bool) -> None:
        """`tree` is "" in the shared checkout. `is_repeat` means that the last run failed."""
        if begin.step is Step.SETUP or begin.phase is Phase.ORIGINAL_TESTS:
            return
        key = (tree, begin.command)
        if result.failure:
            self.passed.discard(key)
            if tree and begin.phase is not Phase.BASELINE:
                self._failed.add(key)
            return
        if key in self._failed or is_repeat:
            self._failed.discard(key)
            self.flaky.append((result.task, begin.command))
        self.proven.add(begin.command)
        if tree:
            self.passed.add(key)
        if result.is_concurrent and begin.step is Step.CHECK:
            self.concurrent_checks.add(key)
        else:
            self.concurrent_checks.discard(key)
