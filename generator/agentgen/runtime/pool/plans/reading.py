"""Chooses the reader for a file."""

from __future__ import annotations

import re
import shlex

from . import checks, json_plans
from .model import Plan, TooLarge

MOST_BYTES = 20_000_000
MOST_LINES = 1_000_000  # Of Markdown.

# The problems that mean that a plan cannot be read as it stands, and that a draft can solve.
_NEEDS_DRAFT = (
    "ambiguous",
    "unclosed-fence",
    "unread",
    "no-tasks",
    "duplicate-id",
    "unknown-dependency",
    "cycle",
)


def read_file(path: str, tag: str | None = None) -> tuple[Plan, str]:
    """Return the plan, and the file's text with its byte order mark and line ends unchanged."""
    plan = Plan(path, tag)
    try:
        with open(path, "rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) <= MOST_BYTES:
            text = data.decode()
            return load_text(text, path, tag), text
        plan.problem(None, "too-large", f"larger than {MOST_BYTES // 10**6} MB; split the file")
    except UnicodeDecodeError:
        plan.problem(None, "unreadable", "not UTF-8 text; save it as UTF-8")
    except OSError as error:
        plan.problem(None, "unreadable", f"cannot be read: {error.strerror}")
    return plan, ""


def normalized(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def load_text(text: str, path: str, tag: str | None = None) -> Plan:
    plan = Plan(path, tag)
    try:
        _read(normalized(text), plan)
    except TooLarge as limit:
        plan.problem(None, "too-large", f"{limit}; split the file")
        return plan
    if plan.tag not in (None, "master") and not plan.problems:
        plan.problem(None, "unknown-tag", "this file has no tags; leave out --tag")
    checks.check_tasks(plan)
    plan.problems.sort(key=lambda problem: problem.line or 0)
    if plan.is_foreign:
        _name_draft(plan)
    return plan


def _read(text: str, plan: Plan) -> None:
    if "\0" in text:
        plan.problem(None, "unreadable", "not UTF-8 text; save it as UTF-8")
    elif plan.path.lower().endswith(".json") or re.match(r'\s*(\{|\[\s*[{"]|\[\]\s*$)', text):
        json_plans.read(text, plan)
    elif text.count("\n") > MOST_LINES:
        raise TooLarge(f"more than {MOST_LINES:,} lines")
    else:
        from . import markdown_plans, own_markdown  # Their many patterns are slow to compile.

        reader = own_markdown if own_markdown.matches(text) else markdown_plans
        reader.read(text, plan)


def needs_draft(plan: Plan) -> bool:
    """Whether this is another tool's plan that was refused, and that a draft can stand in for."""
    return plan.is_foreign and any(problem.code in _NEEDS_DRAFT for problem in plan.problems)


def _name_draft(plan: Plan) -> None:
    for index, problem in enumerate(plan.problems):
        if problem.code in _NEEDS_DRAFT:
            command = f"agentgen pool draft {shlex.quote(plan.path)}"
            message = f"{problem.message}. `{command}` has the planner write a task file from it"
            plan.problems[index] = problem._replace(message=message)
            return
