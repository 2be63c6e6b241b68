"""What a draft is made from: a goal, or a plan with the items that must not be lost."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ...errors import UserError
from ..plans import Plan, items, reading

MOST_ITEMS = 500  # One reply could not hold the tasks for more.


class OpenItem(NamedTuple):
    title: str
    line: int | None
    text: str = ""  # The item's own words, if the plan could be read.


class Source(NamedTuple):
    text: str  # The goal, or the whole plan.
    path: str = ""  # The plan's, as the workers can open it.
    items: dict[str, OpenItem] = {}  # By id.
    is_read: bool = False  # Whether the pool could read the plan, so that the items are certain.


def of(words: str, tag: str | None = None) -> Source:
    """The plan at that path, or else a goal. Both hosts complete a file's name after "@"."""
    words = words.strip()
    for path in (words, os.path.expanduser(words.removeprefix("@"))):
        if os.path.isfile(path):
            return _of_plan(path, tag)
    if not words:
        raise UserError("say what to plan: a goal in quotes, or the path of a plan")
    if os.path.isdir(words) or re.fullmatch(r"[!-~]*(/[!-~]*|\.\w{1,8})", words):
        raise UserError(f"{words} is not a file; give the path of a plan, or a goal as a sentence")
    return Source(words)


def _of_plan(path: str, tag: str | None) -> Source:
    plan, text = reading.read_file(path, tag)
    for problem in plan.problems:
        if problem.code in ("unreadable", "too-large", "unknown-tag"):
            raise UserError(f"{path}: {problem.message}")
    if not text.strip() or not (plan.problems or plan.tasks):
        raise UserError(" ".join([f"{path} has nothing left to do.", *plan.notes]))
    is_read = plan.is_foreign and not plan.problems
    found = _open_items(plan, is_read)
    if len(found) > MOST_ITEMS:
        raise UserError(f"{path} has more than {MOST_ITEMS} open items; draft it in parts")
    return Source(reading.normalized(text), items.path_for_workers(path), found, is_read)


def _open_items(plan: Plan, is_read: bool) -> dict[str, OpenItem]:
    own_text = {item.task.id: item.task.prompt for item in plan.items}
    found: dict[str, OpenItem] = {}
    for line, task in zip(plan.lines, plan.tasks):
        name = f"{task.id}-line-{line}" if task.id in found else task.id
        found[name] = OpenItem(task.headline, line, own_text[task.id] if is_read else "")
    for line, title in sorted(plan.unread.items()):
        found[f"line-{line}"] = OpenItem(title, line)
    return found
