"""Reads another tool's Markdown plan.

`units` chooses the tasks, `accounting` refuses a reading that leaves work out, and `order` says
what waits for what. `texts` gathers what the workers are told. This module joins them.
"""

from __future__ import annotations

import re

from ..task import Task
from . import accounting, items, markdown, order, outline, statements, states, texts, units, wording
from .model import Edit, Item, Plan, State, limit_tasks
from .outline import Node
from .wording import Kind


def read(text: str, plan: Plan) -> None:
    plan.is_foreign = True
    lines = _lines(text, plan)
    top = outline.parse(lines)
    waves = order.find_waves(lines)
    tasks = units.choose(top, waves is not None)
    if not tasks:
        _refuse(top, plan)
        return
    limit_tasks(len(tasks))
    plan.format = "Markdown plan"
    if tasks[0].is_box:
        plan.format = "spec-kit" if units.is_spec_kit(tasks[0]) else "checklist"
    reading = units.Reading(top, tasks)
    accounting.check(reading, plan)
    items.add(plan, _items(reading, waves, plan))
    plan.rules = texts.rules(reading)
    for node, members in reading.members.items():
        if node.tick and node.mark not in states.TICKS:
            plan.group_ticks.append((node.tick, members))


def _lines(text: str, plan: Plan) -> list[markdown.Line]:
    fences = markdown.Fences()
    # Text that was pasted from a web page has no-break spaces.
    lines = markdown.lines(text.replace("\xa0", " "), fences)
    if fences.closer:
        message = "this is never closed, so it hides what follows"
        plan.problem(fences.opened_on, "unclosed-fence", message)
    coloured = [line for line in lines if "\x1b" in line.text and not line.is_literal]
    if coloured:
        message = "this has a terminal's colour codes, which hide what the line is; remove them"
        plan.problem(coloured[0].number, "bad-value", message)
    return lines


def _refuse(top: Node, plan: Plan) -> None:
    expected = '"### id" with "- prompt:" under it, "### Task 1: title", "- [ ] item" or JSON'
    message = f"no tasks found; expected {expected}"
    if top.has_boxes():
        message = "no tasks found; its boxes only say when the work is done"
    plan.problem(None, "no-tasks", message)
    for node in top.walk():
        if node.title and not node.is_box and any(line.text.strip() for line in node.body):
            plan.unread[node.line.number] = node.title


def _items(reading: units.Reading, waves: order.Waves | None, plan: Plan) -> list[Item]:
    named = list(zip(reading.ids, reading.tasks))
    state_of = {unit: states.state_of(unit) or State.OPEN for unit in reading.tasks}
    runs = {name: unit for name, unit in named if state_of[unit] is State.OPEN}
    depends = order.of(runs, reading, waves, plan)
    contexts = texts.contexts(reading)
    found = []
    for name, unit in named:
        task = Task(name, "", title=_title(unit))
        if state_of[unit] is State.OPEN:
            prompt = texts.prompt(unit, contexts)
            task = task._replace(prompt=prompt, depends=tuple(depends[name]), files=_files(unit))
            task = task._replace(**statements.options(unit.own_lines(), plan))
        found.append(Item(task, unit.line.number, state_of[unit], _ticks(unit)))
    return found


def _ticks(unit: Node) -> list[Edit]:
    boxes = [unit, *states.open_boxes(unit)]
    edits = [box.tick for box in boxes if box.tick and box.mark not in states.TICKS]
    for line in unit.details():
        status = wording.STATUS.match(line.text)
        if status and not line.is_literal and wording.state_in_status(line.text):
            start, end = status.span("value")
            edits.append(Edit(line.offset + start, line.offset + end, "done"))
    return edits


def _title(unit: Node) -> str | None:
    """The title without its label, its marks such as "[P]", and its emphasis."""
    # In a box such as "UTF-8 support", what looks like a label is part of the title.
    is_doubtful = unit.is_box and unit.has_label(Kind.CODE) and not units.is_spec_kit(unit)
    title = unit.label.rest if unit.label and not is_doubtful else unit.title
    title = re.sub(r"\[(P|US\d+|[ xX])\]|\(P\)|\*\*", "", title)
    return " ".join(title.split()).lstrip(":.)]-–— ") or None


def _files(unit: Node) -> tuple[str, ...]:
    """spec-kit has each item name its files, and so does a plan that marks items as parallel."""
    lines = unit.own_lines()
    listed = statements.listed_files(lines)
    if (
        not listed
        and unit.is_box
        and (units.is_spec_kit(unit) or statements.is_parallel(unit.title))
    ):
        return statements.paths_in("\n".join(line.text for line in lines))
    return listed
