"""What has changed in a task file, or in the project's settings, since a run last read them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UserError
from .events import WORKER_STEPS
from .scheduler import Progress, Scheduler
from .settings import Settings
from .task import Task
from .wording import brief, rows

# After a change to one of these, what the worker was told is no longer its task.
_WORDING = ("prompt", "agent", "depends")


class Edits(NamedTuple):
    tasks: list[Task]  # All of the run's tasks from now on.
    edited: list[str]
    reworded: list[str]
    removed: list[Progress]
    notes: list[str]


def none() -> Edits:
    return Edits([], [], [], [], [])


def of_settings(
    settings: Settings, before: Mapping[str, Any], now: Mapping[str, Any], notes: list[str]
) -> Settings:
    """A setting that was edited replaces the run's. The others may have come from options."""
    for key in Settings._fields:
        if before.get(key) == now.get(key) or key in ("signal_dir", "host"):
            continue
        value = now.get(key, Settings._field_defaults[key])
        if key == "allow":
            others = [rule for rule in settings.allow if rule not in before.get(key, ())]
            value = [*others, *value]
        settings = settings._replace(**{key: value})
        notes.append(f"The setting {key} is now: {brief(str(value or 'none'))}")
    return settings


def of_check(scheduler: Scheduler, edits: Edits, notes: list[str]) -> None:
    """The run's `check` is being replaced, which is an edit to each task that failed it."""
    check = scheduler.settings.check
    for name, progress in scheduler.progress.items():
        has_failed_it = progress.attempt.has_run(check) and check not in progress.attempt.passed
        if has_failed_it and not _is_finished(progress) and name not in edits.edited:
            edits.edited.append(name)
            notes.append(f"{name} failed the earlier check, and is tried again.")


def of_tasks(scheduler: Scheduler, current: Sequence[Task], is_foreign: bool) -> Edits:
    """The reading of another tool's plan leaves out the items that are marked done."""
    if is_foreign:
        current = _with_earlier_ids(scheduler, current)
    known, names = scheduler.progress, {task.id for task in current}
    names.update(scheduler.added)  # The journal defines these.
    gone = [progress for name, progress in known.items() if name not in names]
    finished = {one.task.id: one.task for one in gone if _is_finished(one)}
    edits = Edits(list(finished.values()), [], [], _removed(gone), [])
    for task in current:
        if task.id in known:
            _take_up(edits, known[task.id], task, finished if is_foreign else {})
        else:
            edits.tasks.append(task)
            edits.notes.append(f"{task.id} is new.")
    return edits._replace(notes=rows([*edits.notes, *map(_left_out, edits.removed)]))


def _left_out(progress: Progress) -> str:
    return f"{progress.task.id} is no longer in the file, and is left out."


def _with_earlier_ids(scheduler: Scheduler, current: Sequence[Task]) -> Sequence[Task]:
    """A plan's items are often numbered by their place. Once they move, titles identify them."""
    earlier = _by_title([one.task for one in scheduler.progress.values()])
    ids = {name: earlier[key] for key, name in _by_title(current).items() if key in earlier}
    if all(name == old for name, old in ids.items()):
        return current
    taken = set(scheduler.progress)
    for task in current:
        if task.id not in ids:
            ids[task.id] = task.id
            while ids[task.id] in taken:
                ids[task.id] += "-new"
            taken.add(ids[task.id])
    return [_renamed(task, ids) for task in current]


def _by_title(tasks: Sequence[Task]) -> dict[tuple[str, int], str]:
    """Each id, under its task's title and the number of times that this title has come so far."""
    ids, seen = {}, Counter[str]()
    for task in tasks:
        seen[task.headline] += 1
        ids[task.headline, seen[task.headline]] = task.id
    return ids


def _renamed(task: Task, ids: Mapping[str, str]) -> Task:
    prompt = task.prompt.replace(f"task {task.id} of", f"task {ids[task.id]} of")
    depends = tuple(ids[name] for name in task.depends)
    return task._replace(id=ids[task.id], prompt=prompt, depends=depends)


def _take_up(edits: Edits, progress: Progress, task: Task, finished: Mapping[str, Task]) -> None:
    task, fields = _compared(progress, task, finished)
    edits.tasks.append(progress.task if _is_finished(progress) else task)
    if not fields:
        return
    if _is_finished(progress):
        edits.notes.append(f"{task.id} is done, so its edit is not taken up.")
        return
    edits.edited.append(task.id)
    if set(fields).intersection(_WORDING):
        edits.reworded.append(task.id)
    edits.notes.append(f"{task.id} has a new {', '.join(fields)}.")


def _is_finished(progress: Progress) -> bool:
    return progress.state == "done" or progress.attempt.has_landed


def _compared(
    progress: Progress, task: Task, finished: Mapping[str, Task]
) -> tuple[Task, list[str]]:
    """The task as it is to be, and the fields that were edited."""
    old = progress.task
    depends = (*task.depends, *(name for name in old.depends if name in finished))
    task = task._replace(depends=old.depends if set(depends) == set(old.depends) else depends)
    if progress.spans:  # Its work so far is where it is.
        task = task._replace(isolation=old.isolation)
    fields = [name for name in Task._fields if getattr(task, name) != getattr(old, name)]
    return task, [name for name in fields if name != "isolation"]


def _removed(gone: Sequence[Progress]) -> list[Progress]:
    removed = [progress for progress in gone if not _is_finished(progress)]
    for progress in removed:
        if progress.attempt.step in WORKER_STEPS:
            raise UserError(
                f'task "{progress.task.id}" has left the task file, but its worker may still be '
                "going; cancel the run, then resume it"
            )
    return removed
