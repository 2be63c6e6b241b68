"""JSON files: our own format, and the choice of a reader for any other."""

from __future__ import annotations

from typing import Any

from . import json_text, task_master
from .fields import FILE_FIELDS, field_name
from .json_text import Object
from .model import Plan, limit_tasks

_FOR_PEOPLE = ("$schema", "$comment", "name", "version", "title", "description")
_EXPECTED = 'expected {"tasks": [{"id": ..., "prompt": ...}]}'


def read(text: str, plan: Plan) -> None:
    plan.format = "JSON"
    data = json_text.parse(text, plan)
    if plan.problems:
        return
    if not isinstance(data, Object):
        _read_tasks(data if isinstance(data, list) else [data], plan)
    elif task_master.matches(data):
        task_master.read(data, plan)
    elif isinstance(data.get("tasks"), list):
        _read_file_fields(data, plan)
        _read_tasks(data["tasks"], plan)
    else:
        _refuse([one for value in data.values() if isinstance(value, list) for one in value], plan)


def _read_file_fields(data: Object, plan: Plan) -> None:
    if sum(field_name(key) == "tasks" for key, _ in data.pairs) > 1:
        plan.problem(data.line, "duplicate-key", '"tasks" is given twice; join the lists')
    for key, value in data.pairs:
        name = field_name(key)
        if name in FILE_FIELDS:
            plan.set_file_field(data.line, key, value)
        elif name != "tasks" and name not in _FOR_PEOPLE:
            hint = (
                plan.hint(key, FILE_FIELDS) or "; set it on each task, or as an option of the run"
            )
            plan.problem(data.line, "unknown-key", f'no key "{key}" beside "tasks"{hint}')


def _read_tasks(entries: list[Any], plan: Plan) -> None:
    limit_tasks(len(entries))
    if not entries:
        plan.problem(None, "no-tasks", "the list of tasks is empty")
    elif all(_is_another_tools(entry) for entry in entries):
        _refuse(entries, plan)
        return
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, Object):
            plan.add_fields(entry.line, [(entry.line, key, value) for key, value in entry.pairs])
        else:
            message = f'task {number} must be an object with "id" and "prompt"'
            plan.problem(None, "bad-value", message)


def _is_another_tools(entry: object) -> bool:
    return isinstance(entry, Object) and "prompt" not in entry and entry.status_span is not None


def _refuse(entries: list[Any], plan: Plan) -> None:
    plan.is_foreign = True
    plan.problem(None, "no-tasks", f"not a format that the pool reads; {_EXPECTED}")
    for entry in entries:
        if isinstance(entry, Object) and not task_master.is_finished(entry):
            names = [entry[key] for key in ("title", "name", "description", "id") if key in entry]
            if names:
                plan.unread[entry.line] = str(names[0])
