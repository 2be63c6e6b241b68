"""Decides which headings or boxes of a Markdown plan are its tasks.

The tasks are the first of these that the plan has:
1. sections called "Task 1";
2. boxes with ids of their own;
3. sections with another label, if they are written as tasks;
4. the outermost boxes.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from . import statements, wording
from .outline import Node, is_numbered_under
from .wording import Kind


class Reading:
    """The tasks that were chosen, and where the other nodes stand to them."""

    def __init__(self, top: Node, tasks: list[Node]) -> None:
        self.top, self.tasks, self.ids = top, tasks, _ids(tasks)
        self.word = main_word(tasks)
        self.is_checklist = tasks[0].is_box and not have_ids(tasks)
        self.task_of = {node: task for task in tasks for node in task.walk()}
        self.members: dict[Node, list[str]] = {}  # The tasks under each heading and group.
        for name, task in zip(self.ids, tasks):
            for node in task.ancestors():
                self.members.setdefault(node, []).append(name)
        # The outermost nodes that neither are tasks nor hold any.
        rest = outermost(top, lambda node: node not in self.members)
        self.others = [node for node in rest if node not in self.task_of]
        self._positions = {task.label.key: n for n, task in enumerate(tasks) if task.label}

    def holds_all(self, node: Node | None) -> bool:
        return node in self.members and len(self.members[node]) == len(self.tasks)

    def position(self, word: str, number: str) -> int | None:
        """Each of "Task 3", "T3" and "3" names task 3, whatever the plan's own word is."""
        number = wording.plain_number(number)
        own = self.word or ""
        if word in ("", "t", "task"):
            word = own
        return self._positions.get((word, number), self._positions.get((own, word + number)))


def choose(top: Node, has_waves: bool) -> list[Node]:
    named = _sections(top, Kind.TASK)
    boxes = _task_boxes(top, has_waves)
    if named or have_ids(boxes):
        return named or boxes
    for kinds in ((Kind.STEP, Kind.CODE), (Kind.PHASE,), (Kind.NUMBER,)):
        sections = _sections(top, *kinds)
        written = [one for one in sections if _is_written_as_task(one)]
        if _is_series(sections) and len(written) * 2 > len(sections):
            return sections
    return boxes or _phases_of_prose(top)


def outermost(top: Node, is_wanted: Callable[[Node], bool]) -> list[Node]:
    found, pending = [], [top]
    while pending:
        node = pending.pop()
        if is_wanted(node):
            found.append(node)
        else:
            pending += reversed(node.children)
    return found


def main_word(nodes: list[Node]) -> str | None:
    """The word that most of the labels have. It is "" for numbers, and None without labels."""
    words = Counter(node.label.word for node in nodes if node.label)
    return words.most_common(1)[0][0] if words else None


def have_ids(boxes: list[Node]) -> bool:
    """Labels that start again in each section, and "AC1", name the parts of tasks."""
    ids = [box.label.id for box in boxes if box.label]
    are_parts = len(set(ids)) < len(ids) or main_word(boxes) == "ac"
    return any(map(is_spec_kit, boxes)) or (len(ids) * 2 > len(boxes) and not are_parts)


def is_spec_kit(node: Node) -> bool:
    return node.is_box and node.label is not None and bool(re.match(r"T-?\d\d", node.label.id))


def _ids(tasks: list[Node]) -> list[str]:
    """Steps that start again keep their ids, so that they are refused as duplicates."""
    keeps_labels = not tasks[0].is_box or have_ids(tasks) or main_word(tasks) == "step"
    return [
        task.label.id if task.label and keeps_labels else f"task-{number}"
        for number, task in enumerate(tasks, 1)
    ]


def _sections(top: Node, *kinds: Kind) -> list[Node]:
    def is_wanted(node: Node) -> bool:
        if node.is_box or not node.has_label(*kinds):
            return False
        # A document's own title may be "Task 2: plan" or "JIRA-123: plan".
        is_title = node.is_title and any(one.label for one in node.walk() if one is not node)
        return not is_title and not (Kind.PHASE in kinds and wording.CRITERIA.match(node.topic))

    return outermost(top, is_wanted)


def _phases_of_prose(top: Node) -> list[Node]:
    """The phases of spec-kit's plan.md are those of its design. Its tasks are in tasks.md."""
    phases = _sections(top, Kind.PHASE)
    is_design = any(node.topic.lower() == "constitution check" for node in top.walk())
    return phases if phases[1:] and _is_under_plan(phases[0]) and not is_design else []


def _is_under_plan(section: Node) -> bool:
    return section.parent is not None and bool(wording.PLAN.search(section.parent.title))


def _is_series(sections: list[Node]) -> bool:
    """A lone "Phase 1" or "UTF-8 support" is a subject. A lone "US-001" is a task."""
    label = sections[0].label if len(sections) == 1 else None
    return not label or (label.kind in (Kind.STEP, Kind.CODE) and label.number == "1")


def _is_written_as_task(section: Node) -> bool:
    """A phase with plain boxes is a list of tasks, and a step of mere prose may only describe."""
    is_step = section.has_label(Kind.STEP, Kind.CODE)
    if is_step and _is_under_plan(section):
        return True
    for node in section.walk():
        if node.is_box and (is_step or node.is_filed_under(wording.CRITERIA)):
            return True
        if not node.is_box and statements.has_field(node.body):
            return True
    return False


def _task_boxes(top: Node, has_waves: bool) -> list[Node]:
    """The boxes that are tasks if the plan's tasks are boxes."""
    boxes = outermost(top, lambda node: node.is_box)
    if any(map(is_spec_kit, boxes)):
        return list(filter(is_spec_kit, boxes))
    work = _not_under(boxes, wording.CRITERIA)
    if have_ids(work):
        no_checks = set(_not_under(work, wording.CHECKS))
        work = [box for box in work if box.label or box in no_checks]
    return [task for box in work for task in _members(box, has_waves)]


def _not_under(boxes: list[Node], topic: re.Pattern[str]) -> list[Node]:
    return [box for box in boxes if not box.is_filed_under(topic)]


def _members(box: Node, has_waves: bool) -> list[Node]:
    """A box "1." is only a heading for "1.1" and "1.2", unless it lists work of its own."""
    is_group = box.children and all(is_numbered_under(box, child) for child in box.children)
    if is_group and (has_waves or not statements.lists_work(box.details())):
        return box.children
    return [box]
