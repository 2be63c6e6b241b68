"""Refuses a reading of a Markdown plan that leaves out work, or that the plan contradicts."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from . import markdown, states, units, wording
from .markdown import Line
from .model import Plan, State
from .outline import Node
from .units import Reading
from .wording import Kind

_Doubts = Iterator[tuple[Node, str]]  # Each is a task, and why it may not be open work.
_NO_WORK = re.compile(r"\b(no|none|nothing|not (needed|required)|already|n/a)\b", re.IGNORECASE)
_NOT_WORK = (wording.CRITERIA, wording.CHECKS, wording.RULES, wording.REMARKS)


def check(reading: Reading, plan: Plan) -> None:
    unread = _open_boxes(reading, plan) + _open_sections(reading) + _unmarked_tasks(reading)
    plan.unread.update((line.number, title) for line, title in unread)
    if plan.unread:
        number = min(plan.unread)
        more = f" (and {len(plan.unread) - 1} more)" if len(plan.unread) > 1 else ""
        message = f'"{plan.unread[number][:60]}"{more} looks like work, but would be in no task'
        plan.problem(number, "unread", message)
    odd = _odd_boxes(reading) if reading.is_checklist else _odd_sections(reading)
    for task, doubt in itertools.chain(_unclear_states(reading), _progress_elsewhere(reading), odd):
        if states.state_of(task) in (State.OPEN, None):
            plan.problem(task.line.number, "ambiguous", f'"{task.title[:60]}" {doubt}')
            return


def _open_boxes(reading: Reading, plan: Plan) -> list[tuple[Line, str]]:
    strays, checks, later = [], [], []
    for other in reading.others:
        for box in units.outermost(other, lambda node: node.is_box):
            state = states.state_of(box)
            if state is State.DONE:
                continue
            if state not in (State.OPEN, None):
                later.append(f"line {box.line.number}")
            elif box.is_filed_under(wording.CRITERIA) or box.is_filed_under(wording.CHECKS):
                checks.append(f"line {box.line.number}")
            else:
                strays.append((box.line, box.title))
    plan.left_out(checks, "that only say when the work is done")
    plan.left_out(later, "outside the tasks, as not for now")
    return strays


def _open_sections(reading: Reading) -> list[tuple[Line, str]]:
    """The headings outside the tasks that are named as work, or that stand where work does."""
    known = {node.label.key for node in (*reading.members, *reading.tasks) if node.label}
    return [
        (node.line, node.title)
        for other in reading.others
        for node in other.walk()
        if _is_work(node, reading, known) and _is_open_prose(node)
    ]


def _is_work(section: Node, reading: Reading, known: set[tuple[str, str]]) -> bool:
    is_beside_tasks = section.parent in reading.members
    if section.label and section.has_label(Kind.TASK, Kind.STEP, Kind.PHASE):
        # Beside "Task 1" or boxes with ids, the phases in another chapter only sum up the work.
        first = reading.tasks[0]
        is_certain = not reading.is_checklist if first.is_box else first.has_label(Kind.TASK)
        return section.label.key not in known and (is_beside_tasks or not is_certain)
    if reading.is_checklist and wording.WORK.match(section.topic):
        return True
    return is_beside_tasks and _is_among_tasks(section, reading)


def _is_open_prose(section: Node) -> bool:
    """spec-kit keeps the heading of an empty phase, and says "No setup is needed" under it."""
    if section.has_boxes() or states.state_of(section) is not State.OPEN:
        return False
    prose = [line.text for line in section.body]
    is_long = section.children or any(map(markdown.BULLET.match, prose))
    return bool(is_long or not _NO_WORK.search(" ".join(prose)))


def _is_among_tasks(section: Node, reading: Reading) -> bool:
    first, last = reading.tasks[0], reading.tasks[-1]
    if any(pattern.search(section.topic) for pattern in _NOT_WORK):
        return False
    if first.is_box and not reading.holds_all(section.parent):
        return False  # It tells the boxes of its phase about their work, and they all get it.
    if section.line.number < last.line.number:
        return section.line.number > first.line.number
    parent = section.parent
    return parent is not None and parent is last.parent and bool(wording.WORK.match(parent.topic))


def _labelled_lines(node: Node) -> Iterator[tuple[Line, str, wording.Label]]:
    """The lines of its body that start with a label. In a code fence, only headings count."""
    for line in node.body:
        title = markdown.heading(line.text)[1] if line.is_literal else line.text.strip()
        label = None if title.startswith("|") else wording.label_of(title[:200])
        if label:
            yield line, title, label


def _unmarked_tasks(reading: Reading) -> list[tuple[Line, str]]:
    """The lines that would be tasks, but lack their "###" or box, or follow a stray code fence."""
    known = {node.label.key for node in reading.top.walk() if node.label}
    word = "task" if reading.word is None else reading.word
    found = []
    for node in reading.top.walk():
        for line, title, label in _labelled_lines(node):
            is_new = label.word == word and label.key not in known
            if is_new and _is_missed(label, reading.task_of.get(node)):
                found.append((line, title))
    return found


def _is_missed(label: wording.Label, inside: Node | None) -> bool:
    if label.kind is Kind.NUMBER and "." not in label.number:
        return False  # It is an item of an ordinary list.
    if inside is None or inside.label is None:
        return label.kind not in (Kind.NUMBER, Kind.PHASE)
    # Within a task's text, only the very next number is suspect. Others are examples or parts.
    return label.number == re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), inside.label.number)


def _unclear_states(reading: Reading) -> _Doubts:
    titles = [reading.top, *(node for node in reading.top.children if node.is_title)]
    is_finished = any(node.stated_state is State.DONE for node in titles)
    for task in reading.tasks:
        if states.state_of(task) is None:
            yield (
                task,
                f'could be started or dropped; empty its "[{task.mark}]", or add "(skipped)"',
            )
        elif is_finished:
            yield task, "is open, but the plan's own status says that it is finished"


def _progress_elsewhere(reading: Reading) -> _Doubts:
    for node in reading.top.walk():
        for line in [] if node in reading.task_of else [node.line, *node.body]:
            position = _called_over(line, reading)
            if position is not None:
                yield reading.tasks[position], f"is open, but line {line.number} calls it over"


def _called_over(line: Line, reading: Reading) -> int | None:
    """The position of the task that a line such as "| Task 2 | Done |" is about."""
    first, *cells = line.text.strip().strip("|")[:500].split("|")
    label = wording.label_of(f"{first.strip()}. ")
    if line.is_literal or not label or (label.kind is Kind.NUMBER and not cells):
        return None
    said = {wording.state_in_title(cell.strip(), None) for cell in (first, *cells)}
    return reading.position(*label.key) if said - {None, State.OPEN} else None


def _odd_sections(reading: Reading) -> _Doubts:
    for task in reading.tasks:
        if not task.is_box and task.label and task.label.word != reading.word:
            yield task, "has another style of id than the rest, so it may be no task"


def _odd_boxes(reading: Reading) -> _Doubts:
    phases = {node.label.id for node in reading.members if node.label}
    topics = Counter(node.topic for node in reading.members)
    for box in reading.tasks:
        is_summary = box.label and box.label.kind is Kind.PHASE and box.label.id in phases
        if is_summary or any(_lists_checks(node, topics) for node in (*box.ancestors(), box)):
            yield box, "could be a task, or only a part or a check of other work"


def _lists_checks(node: Node, topics: Counter[str]) -> bool:
    """A heading that comes again and again, like "Review points", is a field of the sections."""
    if not node.topic or node.has_label(Kind.PHASE) or wording.WORK.match(node.topic):
        return False
    return topics[node.topic] > 2 or bool(wording.DOUBTFUL.search(node.topic))
