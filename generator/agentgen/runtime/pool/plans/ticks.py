"""Marks finished tasks in another tool's plan, and changes no other byte."""

from __future__ import annotations

import bisect
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable

from ...errors import UserError
from ..task import Task
from .model import Edit, Item, Plan, State
from .reading import read_file


def tick(path: str, tasks: Iterable[Task], tag: str | None = None) -> list[str]:
    """Return a sentence for each task that could not be marked.

    The file is read afresh, since the user may have edited it during the run.
    """
    plan, text = read_file(path, tag)
    if plan.problems and not plan.items:
        raise UserError(f"cannot tick {path}: {plan.problems[0].message}")
    found, missed = [], []
    for task, item in _find(tasks, plan.items):
        if not item:
            missed.append(f'Task "{task.id}" is no longer in {path} as it was run.')
        elif item.ticks or item.state is State.DONE:
            found.append(item)
        else:
            missed.append(f'Task "{task.id}" has no box or status to mark in {path}.')
    edits = _edits(plan, found)
    if edits:
        _replace(path, _apply(text, edits))
    return missed


def _find(tasks: Iterable[Task], items: list[Item]) -> list[tuple[Task, Item | None]]:
    """The title counts for more than the id, since an added line renumbers a plain checklist."""
    titles = Counter(item.task.title for item in items)
    by_title = {item.task.title: item for item in items if titles[item.task.title] == 1}
    by_both = {(item.task.title, item.task.id): item for item in items}
    return [
        (task, by_title.get(task.title) or by_both.get((task.title, task.id))) for task in tasks
    ]


def _edits(plan: Plan, finished: list[Item]) -> list[Edit]:
    edits = {edit for item in finished if item.state is not State.DONE for edit in item.ticks}
    ticked = {item.task.id for item in finished}
    unfinished = (State.OPEN, State.ON_HOLD)
    left = {item.task.id for item in plan.items if item.state in unfinished} - ticked
    for edit, members in plan.group_ticks:
        if left.isdisjoint(members) and not ticked.isdisjoint(members):
            edits.add(edit)
    return sorted(edits)


def _apply(text: str, edits: list[Edit]) -> str:
    """The edits' positions count neither a byte order mark nor the CR of a CRLF."""
    skipped = 1 if text.startswith("\ufeff") else 0
    crlfs = [
        match.start() - skipped - count for count, match in enumerate(re.finditer("\r\n", text))
    ]
    parts, position = [], 0
    for edit in edits:
        shift = skipped + bisect.bisect_left(crlfs, edit.start)
        parts += [text[position : edit.start + shift], edit.text]
        position = edit.end + shift
    return "".join(parts) + text[position:]


def _replace(path: str, text: str) -> None:
    """A crash leaves the old file or the whole new one. Its mode, and a link to it, are kept."""
    real = os.path.realpath(path)
    if not os.access(real, os.W_OK):
        raise UserError(f"cannot tick {path}: the file is read-only")
    try:
        with tempfile.TemporaryDirectory(prefix=".tick-", dir=os.path.dirname(real)) as folder:
            new = os.path.join(folder, "plan")
            with open(new, "wb") as file:
                file.write(text.encode())
            shutil.copymode(real, new)
            os.replace(new, real)
    except OSError as error:
        raise UserError(f"cannot tick {path}: {error.strerror}") from None
