"""Parses JSON, and keeps where each object and its status were in the text."""

from __future__ import annotations

import json
import re
from typing import Any

from ...json_lines import tokens
from .model import Plan, limit_tasks

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOKEN = re.compile(rf'"(?i:status|passes)"\s*:\s*({_STRING}|false|null)|{_STRING}|[{{}}]', re.S)


class Object(dict[str, Any]):
    """A JSON object with its keys in lower case."""

    pairs: list[tuple[str, Any]]  # As they were typed, repeated keys included.
    line: int  # Of the opening brace.
    status_span: tuple[int, int] | None  # Where the value of "status" or "passes" is.


def parse(text: str, plan: Plan) -> Any:
    """If the text is not JSON, this adds a problem to the plan and returns None."""
    objects = []
    prompts = 0

    def keep(pairs: list[tuple[str, Any]]) -> Object:
        nonlocal prompts
        made = Object((key.strip().lower(), value) for key, value in pairs)
        made.pairs = pairs
        objects.append(made)
        if "prompt" in made:
            prompts += 1
            limit_tasks(prompts)
        return made

    try:
        data = json.loads(text, object_pairs_hook=keep, strict=False)
    except json.JSONDecodeError as error:
        plan.problem(error.lineno, "bad-json", f"not valid JSON: {_cause(error)}")
        return None
    except (RecursionError, ValueError):
        plan.problem(None, "bad-json", "not usable JSON: nested too deeply, or a number too long")
        return None
    _locate(text, objects)
    return data


def _locate(text: str, objects: list[Object]) -> None:
    """The parser made the objects in the order of their closing braces."""
    closing = iter(objects)
    lines: list[int] = []  # One entry in each list for every object that is open.
    spans: list[tuple[int, int] | None] = []
    for token, line in tokens(text, _TOKEN):
        first = text[token.start()]
        if first == "{":
            lines.append(line)
            spans.append(None)
        elif first == "}":
            closed = next(closing)
            closed.line, closed.status_span = lines.pop(), spans.pop()
        elif token.lastindex:
            spans[-1] = token.span(1)


def _cause(error: json.JSONDecodeError) -> str:
    before = error.doc[: error.pos].rstrip()[-1:]
    rest = error.doc[error.pos :]
    at = rest[:1]
    if at == ",":  # Python 3.13 points at a trailing comma, and older ones at what follows it.
        before, at = at, rest[1:].lstrip()[:1]
    if before == "," and at in ("]", "}"):
        return f'remove the comma before "{at}"'
    if not error.doc.strip():
        return "the file is empty"
    if at == "`":
        return "remove the code fence around it"
    if at in ("/", "#"):
        return "JSON has no comments; remove this one"
    if at in ("'", "“", "‘"):
        return f'use straight double quotes (") in place of {at}'
    return f"{error.msg} (column {error.colno})"
