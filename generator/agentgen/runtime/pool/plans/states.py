"""Whether a heading or a box of a Markdown plan is open, finished or left out."""

from __future__ import annotations

from . import wording
from .model import State
from .outline import Node
from .wording import Kind

TICKS = ("x", "X", "✓", "✔", "✅")


def state_of(unit: Node) -> State | None:
    """Returns None if the mark in its box could mean either started or dropped."""
    around = _state_around(unit)
    if not unit.is_box:
        return _state_of_section(unit, around)
    state = _state_of_box(unit, around)
    return State.OPEN if state is State.DONE and open_boxes(unit) else state


def _state_of_section(section: Node, around: State | None) -> State:
    stated = section.stated_state
    if stated and stated is not State.OPEN:
        return stated
    has_boxes = section.has_boxes()
    if has_boxes and not open_boxes(section):
        return State.DONE
    if around is State.DONE and (has_boxes or stated):
        return State.OPEN  # What a section says of itself beats what its phase says.
    return around or State.OPEN


def open_boxes(unit: Node) -> list[Node]:
    """The boxes in a task, its own included, that still ask for work."""
    return [node for node in unit.walk() if node.is_box and own_state(node) in (State.OPEN, None)]


def own_state(box: Node) -> State | None:
    return _state_of_box(box, None)


def _state_of_box(box: Node, around: State | None) -> State | None:
    if box.mark in TICKS:
        return State.DONE
    if box.title.strip("*_(). ").lower() == "none":  # It keeps the place in an empty list.
        return State.DROPPED
    stated = box.stated_state
    if box.mark:
        stated = stated or wording.state_in_words(box.title)
    for state in (stated, around):
        if state in (State.DROPPED, State.ON_HOLD, State.OPTIONAL):
            return state
    if box.is_starred:
        return State.OPTIONAL
    return _state_of_mark(box, stated)


def _state_of_mark(box: Node, stated: State | None) -> State | None:
    if not box.mark or box.mark == "/" or stated is State.OPEN:
        return State.OPEN
    # Kiro numbers its items, and marks a started one with "-" and a queued one with "~". Other
    # tools use those marks for what was dropped.
    if box.mark in "-~" and box.has_label(Kind.NUMBER):
        return State.OPEN
    return None


def _state_around(unit: Node) -> State | None:
    """The state that the headings or the group above a task give it."""
    for node in reversed((*unit.ancestors(), unit)):
        is_own_heading = node is unit and node.has_label(Kind.TASK, Kind.STEP, Kind.CODE)
        if wording.LATER.match(node.topic) and not (is_own_heading and not node.is_box):
            return State.ON_HOLD
        state = None if node is unit else _state_of_group(node)
        if state not in (None, State.OPEN):
            return state
    return None


def _state_of_group(node: Node) -> State | None:
    if node.is_starred:
        return State.OPTIONAL
    return node.stated_state
