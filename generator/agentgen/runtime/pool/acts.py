"""What a worker did with its tools. It is kept beside its log, for the steps that follow."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import store


class Acts(NamedTuple):
    edited: Sequence[str]  # Absolute paths.
    commands: Sequence[str]


def write(run: store.Run, task: str, launch: int, acts: Acts) -> None:
    if any(acts):
        store.replace_text(run.log_path(task, launch, "acts.json"), json.dumps(acts))


def read(run: store.Run, task: str, launches: Iterable[int]) -> Acts:
    edited: list[str] = []
    commands: list[str] = []
    for launch in launches:
        path = run.log_path(task, launch, "acts.json")
        if os.path.exists(path):
            acts = Acts(*json.loads(store.read_text(path)))
            edited += acts.edited
            commands += acts.commands
    return Acts(edited, commands)
