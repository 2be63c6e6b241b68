"""What a run is to do, as run.json stores it, and the loading of a run's state."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UserError
from ..names import project_root
from . import events, findings, legacy, store
from .children import read_end
from .git import GitError
from .run_branch import RunBranch
from .scheduler import Scheduler
from .task import Task

FORMAT = 3


class Definition(NamedTuple):
    source: str  # The task file's absolute path.
    project: str
    cwd: str  # Where the workers start, unless they have a worktree.
    tasks: Sequence[Task]
    rules: str = ""  # What the plan says to every task.
    tag: str | None = None
    is_foreign: bool = False  # Whether the task file is another tool's plan.
    digest: str = ""  # Of the task file, when it was last read.
    configured: Mapping[str, Any] = {}  # The settings that it and the project had then.
    base: str = ""  # The commit that was checked out when the run began.
    missing: Sequence[str] = ()  # Its files that the user had deleted by then.
    is_upgraded: bool = False  # Whether release 0.1.0 began the run.

    def moved_to(self, project: str) -> Definition:
        def moved(path: str) -> str:
            is_inside = f"{path}/".startswith(f"{self.project}/")
            return project + path.removeprefix(self.project) if is_inside else path

        return self._replace(source=moved(self.source), project=project, cwd=moved(self.cwd))

    def as_json(self) -> str:
        tasks = [task._asdict() for task in self.tasks]
        return json.dumps({"format": FORMAT, **self._asdict(), "tasks": tasks})


def read(run: store.Run, with_tasks: bool = True) -> Definition:
    try:
        fields = json.loads(store.read_text(run.path(store.DEFINITION)))
        stored_format = fields.pop("format")
        if stored_format not in (1, 2, FORMAT):
            raise UserError(f"run {run.id} was made by a later version of agentgen")
        fields["tasks"] = [_task(one) for one in fields["tasks"] if with_tasks]
        return Definition(**{"is_upgraded": stored_format == 1, **fields})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(run, error) from None


def _task(fields: dict[str, Any]) -> Task:
    task = Task(**fields)
    return task._replace(depends=tuple(task.depends), files=tuple(task.files))


def new_events(run: store.Run) -> Iterator[tuple[float, events.Event]]:
    """Those since the last call on this Run, each with its time."""
    for record in run.new_records():
        for event in legacy.decode(record) or [events.decode(record)]:
            yield record["at"], event


def has_finished(run: store.Run) -> bool:
    """Whether its last driver left nothing to do. This is far quicker than a replay."""
    last_line = read_end(run.path(store.JOURNAL), 200).rstrip().rpartition("\n")[2]
    try:
        last = events.decode(json.loads(last_line))
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
    return isinstance(last, events.Close) and not last.reason


def replay(run: store.Run, tasks: Sequence[Task]) -> Scheduler:
    run.rewind()
    try:
        return Scheduler(tasks, new_events(run))
    except (ValueError, LookupError, TypeError, AssertionError) as error:
        raise _damaged(run, error) from None


def load(run: store.Run) -> tuple[Scheduler, Definition]:
    definition = read(run)
    scheduler = replay(run, definition.tasks)
    refresh_tip(run, scheduler)
    return scheduler, definition


def refresh_tip(run: store.Run, scheduler: Scheduler) -> None:
    """Make the claims of `scheduler` refer to the run's branch as it is now, if it still exists."""
    if not findings.has_branch_result(scheduler):
        return
    branch = RunBranch(project_root(), run)
    with contextlib.suppress(GitError):
        state = branch.read_state()
        if state.commit:
            problem = branch.describe_lost_commits(state)
            scheduler.fresh.tip = events.TipRead(
                events.WHOLE_RUN, state.commit, state.tree, problem
            )


def _damaged(run: store.Run, error: Exception) -> UserError:
    return UserError(f"the files of run {run.id} are damaged: {error!r}")
