"""Turns the items of another tool's plan into tasks, and says which were left out."""

from __future__ import annotations

import os

from ...names import project_root
from ..task import Task
from .model import Item, Plan, State


def add(plan: Plan, items: list[Item]) -> None:
    plan.items = items
    by_state: dict[State, list[str]] = {state: [] for state in State}
    for item in items:
        by_state[item.state].append(item.task.id)
    waiting = _waiting_for_held(items)
    closed = {item.task.id for item in items}.difference(by_state.pop(State.OPEN))
    path = path_for_workers(plan.path)
    for item in items:
        if item.state is State.OPEN and item.task.id not in waiting:
            plan.add(item.line, _as_run(item.task, closed, path))
    for state, names in by_state.items():
        plan.left_out(names, state.value)
    plan.left_out(list(waiting), "waiting for what is on hold")


def _as_run(task: Task, closed: set[str], path: str) -> Task:
    depends = tuple(dict.fromkeys(name for name in task.depends if name not in closed))
    text = "\n".join(line.rstrip() for line in task.prompt.strip().split("\n"))
    prompt = (
        f"{text}\n\nThis is task {task.id} of the plan in {path}, which you can read for "
        "context. Do this task only, and leave the plan file as it is."
    )
    return task._replace(prompt=prompt, depends=depends)


def path_for_workers(path: str) -> str:
    """A path from the project's root leads to the same file in any worktree."""
    folder, name = os.path.split(os.path.abspath(path))
    real = os.path.join(os.path.realpath(folder), name)
    return real.removeprefix(os.path.join(os.path.realpath(project_root()), ""))


def _waiting_for_held(items: list[Item]) -> dict[str, None]:
    """The open items that depend, directly or not, on one that is on hold."""
    queue = [item.task.id for item in items if item.state is State.ON_HOLD]
    dependents: dict[str, list[str]] = {}
    for item in items:
        if queue and item.state is State.OPEN:
            for name in item.task.depends:
                dependents.setdefault(name, []).append(item.task.id)
    waiting: dict[str, None] = {}
    for name in queue:
        for dependent in dependents.pop(name, []):
            waiting[dependent] = None
            queue.append(dependent)
    return waiting
