"""The tasks whose dependencies are done, in the order in which they should start."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import globs, graph
from .task import Task


class _Obstacle(NamedTuple):
    """The broader of two globs that overlap, since that is the one that many tasks wait for."""

    glob: str
    is_running_tasks: bool  # Otherwise it is the waiting task's own.

    def still_blocks(self, held: list[str]) -> bool:
        if self.is_running_tasks:
            return self.glob in held
        return any(globs.overlap(self.glob, other) for other in held)


class ReadyQueue:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.chain_length = graph.chain_lengths(tasks)
        # The longest chain comes first, and then the order of the file.
        self._tasks = sorted(tasks, key=lambda task: -self.chain_length[task.id])
        self.rank = {task.id: rank for rank, task in enumerate(self._tasks)}
        self._ready = [self.rank[task.id] for task in self._tasks if not task.depends]
        # A task waits under the glob that stopped it, so that a long queue is not read again.
        self._parked: dict[_Obstacle, list[int]] = {}

    def add(self, name: str) -> None:
        heapq.heappush(self._ready, self.rank[name])

    def append(self, task: Task) -> None:
        """Add a new task that has no dependencies and no dependents."""
        self.chain_length[task.id], self.rank[task.id] = 1, len(self._tasks)
        self._tasks.append(task)
        self.add(task.id)

    def first(self, held: list[str], is_pending: Callable[[str], bool]) -> Task | None:
        """The best task whose `files` overlap none of the globs that running tasks hold."""
        self._parked = {obstacle: queue for obstacle, queue in self._parked.items() if queue}
        queues = [self._ready]
        queues += [queue for key, queue in self._parked.items() if not key.still_blocks(held)]
        return self._first_free(queues, held, is_pending)

    def _first_free(
        self, queues: list[list[int]], held: list[str], is_pending: Callable[[str], bool]
    ) -> Task | None:
        while any(queues):
            queue = min(filter(None, queues), key=lambda ranks: ranks[0])
            task = self._tasks[queue[0]]
            if not is_pending(task.id):
                heapq.heappop(queue)
                continue
            obstacle = _obstacle(task, held)
            if not obstacle:
                return task
            heapq.heappush(self._parked.setdefault(obstacle, []), heapq.heappop(queue))
        return None


def _obstacle(task: Task, held: list[str]) -> _Obstacle | None:
    for own in task.files:
        for other in held:
            if globs.overlap(own, other):
                is_broad = "*" in own or own.endswith("/")
                return _Obstacle(own, False) if is_broad else _Obstacle(other, True)
    return None
