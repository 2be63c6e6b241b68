"""What the workers of a Markdown plan are told: each task's own text, and the plan's rules."""

from __future__ import annotations

from collections.abc import Iterable

from . import markdown, states, wording
from .markdown import Line
from .model import State
from .outline import Node
from .units import Reading

# In characters. Every worker is paid to read these, and can find the rest in the plan.
MOST_RULES = 8000
MOST_CONTEXT = 2000  # From each heading or group above a task.
_RULES_INTRO = (
    "The plan says this of all its tasks. Skip what it says of carrying out the whole plan or of "
    "tracking progress: the pool does that."
)


def prompt(unit: Node, contexts: dict[Node, str]) -> str:
    above = [node for node in unit.ancestors() if node.title]
    path = "Section: " + " > ".join(node.title[:200] for node in above) if above else ""
    return "\n\n".join(filter(None, [_own_text(unit), path, *map(contexts.get, above)]))


def _own_text(unit: Node) -> str:
    """All of a task's text but the boxes in it that are dropped, on hold or optional."""
    lines = []
    for node in unit.walk():
        is_inner_box = node.is_box and node is not unit
        if is_inner_box and states.own_state(node) not in (State.OPEN, State.DONE, None):
            lines += node.body[len(node.details()) :]
        else:
            lines += [node.line, *node.body]
    if unit.is_box and unit.mark not in states.TICKS:  # A tick shows what not to do again.
        lines[0] = lines[0]._replace(text=unit.title)
    return _text(lines)


def contexts(reading: Reading) -> dict[Node, str]:
    """What each heading or group that holds only some of the tasks says beside them."""
    lines = {node: list(node.body) for node in reading.members if not reading.holds_all(node)}
    for other in reading.others:
        if other.parent in lines:
            lines[other.parent] += [one for node in other.walk() for one in (node.line, *node.body)]
    return {node: _cut(_text(own), MOST_CONTEXT) for node, own in lines.items()}


def rules(reading: Reading) -> str:
    """What stands above the first task, and any later section that sets rules or criteria."""
    stated, preface = [], []
    for node in _shared_nodes(reading):
        text = _text([node.line, *node.body])
        if node.is_filed_under(wording.RULES) or node.is_filed_under(wording.CRITERIA):
            stated.append(text)
        elif node.line.number < reading.tasks[0].line.number:
            preface.append(text)
    # If there is too much, the preface is cut before the stated rules are.
    kept = _cut("\n".join(stated), MOST_RULES - MOST_CONTEXT)
    opening = _cut("\n".join(preface), MOST_RULES - len(kept))
    return "\n\n".join(filter(None, (_RULES_INTRO, opening, kept))) if kept or opening else ""


def _shared_nodes(reading: Reading) -> list[Node]:
    """The nodes whose text is about the whole plan, in the order of the document."""
    nodes = []
    for node in reading.tasks[0].ancestors():
        # The first "### Task" may follow "## Constraints" with no other "##" between them.
        is_about_all = reading.holds_all(node) or wording.RULES.search(node.topic)
        if is_about_all and not node.is_box and _text(node.body):
            nodes.append(node)
    for other in reading.others:
        if reading.holds_all(other.parent) or wording.RULES.search(other.topic):
            nodes += other.walk()
    return sorted(nodes, key=lambda node: node.line.number)


def _text(lines: Iterable[Line]) -> str:
    kept = (line for line in lines if line.is_literal or not markdown.is_rule(line.text))
    return "\n".join(line.text.rstrip() for line in kept).strip("\n")


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return text[:most].rsplit("\n", 1)[0] + "\n[The plan has more.]"
