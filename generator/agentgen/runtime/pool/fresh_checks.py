"""The state of the run's own `check` commands, each of which runs alone in a fresh checkout."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from . import events
from .events import Step


class Revision(NamedTuple):
    """What a fresh checkout holds."""

    commit: str
    # Tests to put back as they were: for each path, the commit to take it from.
    original_tests: Mapping[str, str] = {}

    @property
    def key(self) -> str:
        return f"{self.commit} with the original tests" if self.original_tests else self.commit


class FreshChecks:
    def __init__(self) -> None:
        self.tip: events.TipRead | None = None  # None if the branch may have moved since.
        self.checked_out = ""  # The key of the revision in the fresh checkout, until it is used.
        self.is_set_up = False
        self._failures: dict[tuple[str, str | None], str] = {}  # By key and check; "" for a pass.

    def get_failure(self, key: str, check: str | None) -> str | None:
        """Return how `check` failed on revision `key`: "" if it passed, None if it never ran."""
        return self._failures.get((key, check))

    def get_tip_failure(self, check: str | None) -> str | None:
        """Return `get_failure` for the tip of the run's branch, or None if that is not known."""
        return self.get_failure(self.tip.commit, check) if self.tip else None

    def forget_failures(self) -> None:
        self._failures = {key: failure for key, failure in self._failures.items() if not failure}

    def reopen(self) -> None:
        """The user may have moved the branch, or fixed what made a check fail."""
        self.tip, self.checked_out = None, ""
        self.forget_failures()

    def finish(self, begin: events.Begin, result: events.Result, check: str | None) -> None:
        if isinstance(result, events.TipRead):
            self.tip = result
        elif isinstance(result, events.CheckedOut):
            self.checked_out, self.is_set_up = result.key, False
        elif isinstance(result, events.Ran) and self.checked_out:
            if begin.step is Step.SETUP and not result.failure:
                self.is_set_up = True
            else:
                self._failures[self.checked_out, check] = result.failure
                self.tip, self.checked_out = None, ""
