"""Gives each slot of a run a number that no other live run of this user has."""

from __future__ import annotations

import fcntl
import itertools
import json
import os

from ..guard import system
from . import store


class SlotNumbers:
    """A number is reserved by a file lock, which the kernel releases when the driver ends."""

    def __init__(self, run: store.Run) -> None:
        self._directory = os.path.join(
            system.user_folder("XDG_STATE_HOME", "~/.local/state"), "slots"
        )
        self._path = run.path("slots.json")
        self._locks: list[int] = []
        # `setup` may have stored a port, so a resumed run takes its earlier numbers where it can.
        earlier = json.loads(system.read(self._path) or "{}")
        self._numbers: dict[str, int] = {
            slot: number for slot, number in earlier.items() if self._try_reserve(number)
        }

    def get_number(self, slot: int) -> int:
        """Return the value of AGENTGEN_SLOT for `slot`, reserving the lowest free one at first."""
        if str(slot) not in self._numbers:
            self._numbers[str(slot)] = next(filter(self._try_reserve, itertools.count(1)))
            store.replace_text(self._path, json.dumps(self._numbers))
        return self._numbers[str(slot)]

    def _try_reserve(self, number: int) -> bool:
        os.makedirs(self._directory, exist_ok=True)
        descriptor = os.open(f"{self._directory}/{number}", os.O_RDWR | os.O_CREAT, 0o600)
        if not store.try_lock(descriptor, fcntl.LOCK_EX):
            os.close(descriptor)
            return False
        self._locks.append(descriptor)
        return True

    def close(self) -> None:
        for descriptor in self._locks:
            os.close(descriptor)
