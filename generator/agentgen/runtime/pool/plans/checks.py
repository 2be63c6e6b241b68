"""The checks that need all of a file's tasks."""

from __future__ import annotations

from collections.abc import Collection

from ... import agents
from .. import graph
from ..task import NO_REVIEW, Task
from .model import Plan


def check_tasks(plan: Plan) -> None:
    unique, line_of = _check_ids(plan)
    for line, task in zip(plan.lines, plan.tasks):
        _check_prompt(plan, line, task)
        for name in task.depends:
            if name not in line_of:
                _report_unknown(plan, line, task, name, line_of)
    known = [
        task._replace(depends=tuple(name for name in task.depends if name in line_of))
        for task in unique
    ]
    for cycle in graph.cycles(known):
        message = f"these tasks wait for each other: {' -> '.join(cycle)}; remove one dependency"
        plan.problem(line_of[cycle[0]], "cycle", message)


def _check_ids(plan: Plan) -> tuple[list[Task], dict[str, int | None]]:
    """Return the first task with each id, and the line of each."""
    line_of: dict[str, int | None] = {}
    by_file_name: dict[str, Task] = {}  # Ids name files, and macOS ignores their case.
    for line, task in zip(plan.lines, plan.tasks):
        first = by_file_name.get(task.id.casefold())
        if first:
            message = f'id "{task.id}" is already used on line {line_of[first.id]}; rename one'
            plan.problem(line, "duplicate-id", message)
        else:
            by_file_name[task.id.casefold()] = task
            line_of[task.id] = line
    return list(by_file_name.values()), line_of


def _check_prompt(plan: Plan, line: int | None, task: Task) -> None:
    if task.prompt:
        return
    fix = "add one"
    if plan.format == "Markdown":
        fix = 'add "- prompt: ...", or indent this heading if it is part of a prompt'
    plan.problem(line, "empty-prompt", f'task "{task.id}" has no prompt; {fix}')


def _report_unknown(
    plan: Plan, line: int | None, task: Task, name: str, ids: Collection[str]
) -> None:
    hint = plan.hint(name, (other for other in ids if other != task.id))
    if not hint and len(ids) <= 10:
        hint = f"; the tasks are {', '.join(ids)}"
    message = f'task "{task.id}" depends on "{name}", which is not a task{hint}'
    plan.problem(line, "unknown-dependency", message)


def check_agents(plan: Plan, known: Collection[str]) -> None:
    for line, task in zip(plan.lines, plan.tasks):
        _check_agent(plan, line, f'task "{task.id}"', task.agent, known)
        if task.review != NO_REVIEW:
            _check_agent(plan, line, f'the review of task "{task.id}"', task.review, known)
    if plan.settings.get("review") != NO_REVIEW:
        _check_agent(plan, None, '"review"', plan.settings.get("review"), known)


def _check_agent(
    plan: Plan, line: int | None, user: str, agent: str | None, known: Collection[str]
) -> None:
    if agent and not agents.resolve(agent, known):
        names = sorted({name.removeprefix(agents.IN_PLUGIN) for name in known})
        hint = plan.hint(agent, names) or f"; there are {', '.join(names)}"
        plan.problem(line, "unknown-agent", f'{user}: no agent "{agent}"{hint}')
