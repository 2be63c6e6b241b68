"""What `pool plan` prints."""

from __future__ import annotations

import json
import re

from ..text import printable
from . import graph
from .plans import Plan
from .task import Task


def as_json(plan: Plan) -> str:
    level = graph.levels(plan.tasks)
    tasks = [
        {key: value for key, value in task._asdict().items() if value not in (None, ())}
        | {"depends": task.depends, "level": level[task.id]}
        for task in plan.tasks
    ]
    path = graph.critical_path(plan.tasks)
    result = {"format": plan.format, "notes": plan.notes, "critical_path": path, "tasks": tasks}
    if plan.rules:
        result["rules"] = plan.rules
    return json.dumps({**plan.settings, **result}, indent=2)


def as_text(plan: Plan) -> str:
    count = "1 task" if len(plan.tasks) == 1 else f"{len(plan.tasks)} tasks"
    lines = [f"{plan.path} ({plan.format}): {count} to run", *plan.notes]
    lines += [_field(key, str(value), "") for key, value in plan.settings.items()]
    if plan.rules:
        lines.append(f"rules: {len(plan.rules):,} characters for every worker; --json shows them")
    level = graph.levels(plan.tasks)
    shown = -1
    for task in sorted(plan.tasks, key=lambda task: level[task.id]):
        if level[task.id] != shown:
            shown = level[task.id]
            lines += ["", f"Level {shown}"]
        lines += _task_lines(task)
    path = graph.critical_path(plan.tasks)
    if path:
        lines += ["", f"Critical path ({len(path)}): {' -> '.join(path)}"]
    return printable("\n".join(lines))


def _task_lines(task: Task) -> list[str]:
    details = {
        "after": _shortened(", ".join(task.depends), 200),
        "files": _shortened(", ".join(task.files), 200),
        "agent": task.agent,
        "model": task.model,
        "isolation": task.isolation,
        "review": task.review,
        "verify": task.verify,  # A command is always shown whole, since the user must judge it.
    }
    lines = [f"  {task.id}: {_shortened(task.headline, 79)}"]
    return lines + [_field(key, value, "      ") for key, value in details.items() if value]


def _field(key: str, value: str, margin: str) -> str:
    return f"{margin}{key}: " + value.replace("\n", f"\n{margin}  ")


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def as_mermaid(plan: Plan) -> str:
    node = {task.id: f"t{number}" for number, task in enumerate(plan.tasks)}
    lines = ["flowchart LR"]
    for task in plan.tasks:
        label = re.sub(r"[^\w .-]", lambda match: f"#{ord(match[0])};", task.id)
        lines.append(f'  {node[task.id]}["{label}"]')
    lines += [f"  {node[one]} --> {node[task.id]}" for task in plan.tasks for one in task.depends]
    path = graph.critical_path(plan.tasks)
    if path:
        lines.append("  classDef critical stroke-width:3px")
        lines.append(f"  class {','.join(node[name] for name in path)} critical")
    return "\n".join(lines)
