"""What reading a file produces, whatever its format."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ...text import did_you_mean
from ..task import Task
from .fields import FILE_FIELDS, TASK_FIELDS, field_name

MOST_TASKS = 10_000
MOST_DEPENDENCIES = 1_000_000


class Problem(NamedTuple):
    line: int | None
    code: str
    message: str


class TooLarge(Exception):
    """Reading stops at once. The message names the limit."""


class State(enum.Enum):
    """Whether an item of another tool's plan is run. The values are the words for a note."""

    OPEN = "open"
    DONE = "finished"
    DROPPED = "dropped"
    OPTIONAL = "optional"
    ON_HOLD = "on hold"  # What depends on such an item is left out as well.


class Edit(NamedTuple):
    """A replacement in a file's text, as read with its line ends made into newlines."""

    start: int
    end: int
    text: str


class Item(NamedTuple):
    """An item of another tool's plan. It becomes a task if it is open."""

    task: Task
    line: int | None
    state: State = State.OPEN
    ticks: Sequence[Edit] = ()  # The edits that mark it as finished.


class Plan:
    """A task file as it was read. Its tasks are fit to run only if it has no problems."""

    def __init__(self, path: str, tag: str | None = None) -> None:
        self.path = path
        self.tag = tag  # The reader that uses the tag sets this to None.
        self.format = ""
        self.is_foreign = False  # True for another tool's plan.
        self.settings: dict[str, Any] = {}  # The run's options that the file sets for itself.
        self.rules = ""  # What every worker is told beside its own task.
        self.tasks: list[Task] = []
        self.lines: list[int | None] = []  # Where each task starts.
        self.notes: list[str] = []  # What was inferred or left out.
        self.problems: list[Problem] = []
        self.items: list[Item] = []  # Of another tool's plan, finished ones included.
        # A mark that stands for several items, such as a group's box, with the ids of those items.
        self.group_ticks: list[tuple[Edit, list[str]]] = []
        # The line and title of what looks like open work, but is in no task. It is why the plan
        # is refused, and a draft must account for it.
        self.unread: dict[int, str] = {}
        self._dependencies = 0

    def problem(self, line: int | None, code: str, message: str) -> None:
        self.problems.append(Problem(line, code, message))

    def hint(self, name: str, known: Iterable[str]) -> str:
        """Suggest the nearest name. That reads every name, so only the first problems get it."""
        return did_you_mean(name, known) if len(self.problems) < 20 else ""

    def left_out(self, names: Sequence[str], why: str) -> None:
        if names:
            more = " and more" if len(names) > 10 else ""
            self.notes.append(f"Left out {len(names)} {why}: {', '.join(names[:10])}{more}.")

    def add(self, line: int | None, task: Task) -> None:
        limit_tasks(len(self.tasks) + 1)
        self._dependencies += len(task.depends)
        limit_dependencies(self._dependencies)
        self.tasks.append(task)
        self.lines.append(line)

    def add_fields(self, line: int | None, fields: list[tuple[int | None, str, object]]) -> None:
        """Add a task from each (line, key, value) as it was typed, and report what is wrong."""
        parsed: dict[str, Any] = {"prompt": ""}
        seen = set()
        for place, key, value in fields:
            name = field_name(key)
            if name in seen:
                self.problem(place, "duplicate-key", f'"{key}" is given twice; keep one')
            elif name in TASK_FIELDS:
                parsed |= self.parsed(place, key, value)
            elif name != "description":
                hint = self.hint(key, TASK_FIELDS) or f"; the keys are {', '.join(TASK_FIELDS)}"
                self.problem(place, "unknown-key", f'no task key "{key}"{hint}')
            seen.add(name)
        if parsed.get("id"):
            self.add(line, Task(**parsed))
        else:
            self.problem(line, "missing-id", 'this task needs an "id"')

    def set_file_field(self, line: int | None, key: str, value: object) -> None:
        for name, parsed in self.parsed(line, key, value).items():
            if name in self.settings or (name == "rules" and self.rules):
                self.problem(line, "duplicate-key", f'"{key}" is given twice; keep one')
            elif name == "rules":
                self.rules = parsed
            elif parsed is not None:
                self.settings[name] = parsed

    def parsed(self, line: int | None, key: str, value: object) -> dict[str, Any]:
        """Return the one field by its name, or nothing if its value is empty or wrong."""
        if value in (None, ""):
            return {}
        name = field_name(key)
        parse = TASK_FIELDS.get(name) or FILE_FIELDS[name]
        try:
            return {name: parse(value)}
        except ValueError as error:
            self.problem(line, "bad-value", f'"{key}" {error}, not {value!r:.60}')
            return {}


def limit_tasks(count: int) -> None:
    if count > MOST_TASKS:
        raise TooLarge(f"more than {MOST_TASKS:,} tasks")


def limit_dependencies(count: int) -> None:
    if count > MOST_DEPENDENCIES:
        raise TooLarge(f"more than {MOST_DEPENDENCIES:,} dependencies")
