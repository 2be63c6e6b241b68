"""Task Master's tasks.json, and Ralph's prd.json, which is a list of stories of the same kind."""

from __future__ import annotations

import json
import os
from typing import Any

from ..task import Task
from . import items
from .fields import OPTIONS, name_of, text_of, title_of
from .json_text import Object
from .model import Edit, Item, Plan, State, limit_tasks

_ITS_KEYS = {"status", "dependencies", "details", "subtasks", "priority", "teststrategy"}
_STATES = {
    "": State.OPEN,
    "pending": State.OPEN,
    "todo": State.OPEN,
    "in-progress": State.OPEN,
    "done": State.DONE,
    "completed": State.DONE,
    "cancelled": State.DROPPED,
    "deferred": State.ON_HOLD,
    "blocked": State.ON_HOLD,
    "review": State.ON_HOLD,  # The work exists, but Task Master starts nothing that needs it.
}
_PARTS = {
    "description": "",
    "details": "",
    "teststrategy": "Test strategy: ",
    "acceptancecriteria": "Acceptance criteria:\n",
    "notes": "Notes: ",
}
_DEPENDS = ("dependencies", "depends", "dependson")


def matches(data: Object) -> bool:
    entries = data.get("tasks")
    if not isinstance(entries, list):
        return bool(_tags(data)) or isinstance(data.get("userstories"), list)
    if not all(isinstance(entry, dict) and "prompt" not in entry for entry in entries):
        return False
    keys = {key for entry in entries for key in entry}
    return "title" in keys and (bool(keys & _ITS_KEYS) or keys <= {"id", "title", "description"})


def read(data: Object, plan: Plan) -> None:
    plan.is_foreign = True
    plan.format = "Ralph" if "userstories" in data else "Task Master"
    entries = _entries(data, plan)
    limit_tasks(len(entries))
    entry: Any = None
    found = []
    try:
        ids = {name_of(entry["id"]) for entry in entries}
        for entry in entries:
            found.append(_item(entry, ids, plan))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = 'each task needs an "id", and each task and subtask a "title" of plain text'
        plan.problem(getattr(entry, "line", None), "unread", message)
        return
    if found and not any(
        key in entry for entry in entries for key in ("dependencies", "dependson")
    ):
        plan.notes.append("The plan states no dependencies, so its tasks run in order.")
        _chain(found)
    items.add(plan, found)


def is_finished(entry: Object) -> bool:
    return entry.get("passes") is True or _STATES.get(_status(entry)) is State.DONE


def _tags(data: Object) -> dict[str, list[Any]]:
    return {
        tag: value["tasks"]
        for tag, value in data.pairs
        if isinstance(value, dict) and isinstance(value.get("tasks"), list)
    }


def _entries(data: Object, plan: Plan) -> list[Any]:
    if isinstance(data.get("tasks"), list):
        return list(data["tasks"])
    if isinstance(data.get("userstories"), list):
        return sorted(data["userstories"], key=_priority)
    tags = _tags(data)
    tag = plan.tag or (next(iter(tags)) if len(tags) == 1 else _current_tag(plan.path))
    if tag not in tags:
        message = f'no tag "{tag}"; choose one of {", ".join(tags)} with --tag'
        plan.problem(data.line, "unknown-tag", message)
        return []
    plan.tag = None
    if len(tags) > 1:
        plan.notes.append(f'Using the tag "{tag}" of {", ".join(tags)}; --tag chooses another.')
    return tags[tag]


def _priority(story: object) -> float:
    """Ralph takes the lowest number first."""
    priority = story.get("priority") if isinstance(story, dict) else None
    return priority if isinstance(priority, (int, float)) else float("inf")


def _current_tag(path: str) -> str:
    """Task Master keeps it in .taskmaster/state.json, above .taskmaster/tasks/tasks.json."""
    try:
        with open(os.path.join(os.path.dirname(path), "..", "state.json"), "rb") as file:
            return str(json.load(file)["currentTag"])
    except (OSError, ValueError, LookupError, TypeError):
        return "master"


def _item(entry: Object, ids: set[str], plan: Plan) -> Item:
    name = name_of(entry["id"])
    options = {"title": title_of(entry["title"])}
    state = _state(entry, plan)
    if state is not State.OPEN:
        return Item(Task(name, "")._replace(title=options["title"]), entry.line, state)
    subtasks = [one for one in entry.get("subtasks") or [] if _state(one, plan) is State.OPEN]
    parts = [_describe(entry, "#"), *(_describe(one, "## Subtask:") for one in subtasks)]
    for key in OPTIONS:
        options |= plan.parsed(entry.line, key, entry.get(key))
    fields: dict[str, Any] = {"depends": _depends(entry, subtasks, ids, plan), **options}
    ticks = [_tick(one, one.status_span) for one in (entry, *subtasks) if one.status_span]
    return Item(Task(name, "\n\n".join(parts), **fields), entry.line, state, ticks)


def _status(entry: Object) -> str:
    return "-".join(str(entry.get("status") or "").lower().replace("_", " ").split())


def _state(entry: Object, plan: Plan) -> State:
    if is_finished(entry):
        return State.DONE
    if _status(entry) not in _STATES:
        message = f'cannot tell whether the status "{entry["status"]}" means open or finished'
        plan.problem(entry.line, "ambiguous", message)
    return _STATES.get(_status(entry), State.OPEN)


def _depends(entry: Object, subtasks: list[Object], ids: set[str], plan: Plan) -> tuple[str, ...]:
    """A subtask such as "3.2" is done as part of task 3, so task 3 stands for it."""
    stated = _stated(entry, plan)
    for subtask in subtasks:
        # In a subtask, a plain number names another subtask of the same task.
        stated += [name for name in _stated(subtask, plan) if "." in name]
    own = name_of(entry["id"])
    owners = [name if name in ids else name.partition(".")[0] for name in stated]
    return tuple(owner for owner, name in zip(owners, stated) if owner != own or name == own)


def _stated(entry: Object, plan: Plan) -> list[str]:
    names = []
    for key in _DEPENDS:
        names += plan.parsed(entry.line, key, entry.get(key)).get("depends", ())
    return names


def _describe(entry: Object, heading: str) -> str:
    if not text_of(entry["title"]):
        raise ValueError("no title")
    parts = [f"{heading} {text_of(entry['title'])}"]
    for key, label in _PARTS.items():
        value = entry.get(key)
        if isinstance(value, list):
            value = "\n".join(f"- {line}" for line in value)
        if value:
            parts.append(label + text_of(value))
    return "\n\n".join(parts)


def _tick(entry: Object, span: tuple[int, int]) -> Edit:
    keys = [key for key in entry if key in ("status", "passes")]
    return Edit(*span, "true" if keys[-1:] == ["passes"] else '"done"')


def _chain(found: list[Item]) -> None:
    previous: tuple[str, ...] = ()
    for index, item in enumerate(found):
        if item.state is State.OPEN:
            task = item.task._replace(depends=(*previous, *item.task.depends))
            found[index] = item._replace(task=task)
            previous = (task.id,)
