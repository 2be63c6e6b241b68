"""The shape of a task graph. Nothing here recurses, since a chain can be 10,000 tasks long."""

from __future__ import annotations

from collections.abc import Sequence

from .task import Task


def dependents(tasks: Sequence[Task]) -> dict[str, list[str]]:
    after: dict[str, list[str]] = {task.id: [] for task in tasks}
    for task in tasks:
        for dependency in task.depends:
            after[dependency].append(task.id)
    return after


def levels(tasks: Sequence[Task]) -> dict[str, int]:
    """Each task's depth, from 0, in dependency order. Tasks in or behind a cycle are absent."""
    after = dependents(tasks)
    waiting = {task.id: len(task.depends) for task in tasks}
    order = [task.id for task in tasks if not task.depends]
    level = dict.fromkeys(order, 0)
    for name in order:
        for dependent in after[name]:
            waiting[dependent] -= 1
            if not waiting[dependent]:
                level[dependent] = level[name] + 1
                order.append(dependent)
    return level


def cycles(tasks: Sequence[Task]) -> list[list[str]]:
    """Separate cycles, each as ids that depend on the next, ending where it began."""
    seen = set(levels(tasks))
    stuck = {task.id: task for task in tasks if task.id not in seen}
    found = []
    for name in stuck:
        path = []
        while name not in seen:
            seen.add(name)
            path.append(name)
            name = next(other for other in stuck[name].depends if other in stuck)
        if name in path:
            found.append([*path[path.index(name) :], name])
    return found


def chain_lengths(tasks: Sequence[Task]) -> dict[str, int]:
    """The number of tasks in the longest chain that starts at each task."""
    after = dependents(tasks)
    length: dict[str, int] = {}
    for name in reversed(levels(tasks)):
        length[name] = 1 + max((length[other] for other in after[name]), default=0)
    return length


def critical_path(tasks: Sequence[Task]) -> list[str]:
    after, length = dependents(tasks), chain_lengths(tasks)
    path, choices = [], list(after)
    while choices:
        path.append(max(choices, key=length.__getitem__))
        choices = after[path[-1]]
    return path
