"""Writes a drafted task file. No file is ever replaced."""

from __future__ import annotations

import itertools
import json
import os
import textwrap
from typing import Any

from ...errors import UserError
from .. import plans
from .source import Source


def wanted_path(given: str | None, source: Source, project: str) -> str:
    """Choose the path before the planner is paid, and refuse one that cannot be written."""
    path = given or "tasks.json"
    if not given and source.path and not os.path.isabs(source.path):
        # Workers can read the documents that are beside their task file, committed or not.
        stem = os.path.splitext(source.path)[0]
        path = os.path.relpath(os.path.join(project, f"{stem}.pool.json"))
    if given and os.path.lexists(path):
        raise UserError(f"{path} exists; give -o another name")
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise UserError(f"cannot write {path}: {folder} is not a folder that you can write to")
    return path


def write(path: str, data: dict[str, Any]) -> str:
    """Return the path that was written. It has a number added if `path` is taken."""
    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    stem, extension = os.path.splitext(path)
    if extension.lower() == ".md":
        text = _as_markdown(plans.load_text(text, "draft.json"), data)
    for number in itertools.count(2):
        try:
            with open(path, "x", encoding="utf-8", errors="replace") as file:
                file.write(text)
            break
        except FileExistsError:
            path = f"{stem}-{number}{extension}"
    return path


def _as_markdown(plan: plans.Plan, data: dict[str, Any]) -> str:
    top = {"description": data.get("description"), **plan.settings, "rules": plan.rules}
    parts = [_fields(top)]
    for task, written in zip(plan.tasks, data["tasks"]):
        fields = task._asdict()
        name, prompt = fields.pop("id"), fields.pop("prompt")
        fields |= {"description": written.get("description"), "prompt": prompt}
        parts.append(f"### {name}\n{_fields(fields)}")
    return "\n".join(parts)


def _fields(fields: dict[str, Any]) -> str:
    lines = []
    for key, value in fields.items():
        text = ", ".join(value) if isinstance(value, tuple) else str(value)
        if value is None or not text:
            continue
        # In a block, neither quotes nor a leading sign have any meaning.
        if "\n" in text or "\r" in text or not text[0].isalnum():
            text = "|\n" + textwrap.indent(text, "    ")
        lines.append(f"- {key}: {text}\n")
    return "".join(lines)
