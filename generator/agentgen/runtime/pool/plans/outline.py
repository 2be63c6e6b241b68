"""A Markdown plan as a tree of its headings and boxes. Every other line belongs to one of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from . import markdown, wording
from .markdown import Line
from .model import Edit, State, TooLarge
from .wording import Kind

MOST_NODES = 100_000
_BOX_DEPTH = 7  # A box is deeper than any heading, and deeper still by its indentation.


class Node:
    """A heading, a box, or the top of the document."""

    def __init__(self, line: Line, depth: int, title: str) -> None:
        self.line, self.depth, self.title = line, depth, title
        self.is_box = depth >= _BOX_DEPTH
        self.label = wording.label_of(title)
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.body: list[Line] = []  # The lines between this node and the next.
        self.mark: str | None = None  # What is in its box, without spaces.
        self.tick: Edit | None = None  # The edit that ticks its box.
        self.is_starred = False
        self.is_title = False  # Whether it is the document's own title.
        # What the node is filed under: a heading's own words, or those of the line that
        # introduces a list of boxes, such as "Done when:".
        self.topic = ""

    def has_label(self, *kinds: Kind) -> bool:
        return self.label is not None and self.label.kind in kinds

    def walk(self) -> Iterator[Node]:
        """This node and all below it, in the order of the document."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def ancestors(self) -> list[Node]:
        """From the top of the document down to the parent."""
        found = []
        node = self.parent
        while node:
            found.append(node)
            node = node.parent
        return found[::-1]

    @property
    def is_section(self) -> bool:
        """A box such as "- [ ] **Unit 1: Parser**" heads the text below it, as a heading does."""
        return not self.is_box or self.has_label(Kind.TASK, Kind.STEP)

    def details(self) -> list[Line]:
        """The lines of the body that are surely about this node, and not about what follows."""
        if self.is_section:
            return self.body
        margin = self.depth - _BOX_DEPTH
        follows_blank = False
        for index, line in enumerate(self.body):
            if line.text.strip() and follows_blank and markdown.indent(line.text) <= margin:
                return self.body[:index]
            follows_blank = not line.text.strip()
        return self.body

    def own_lines(self) -> list[Line]:
        """This node's line and details, and those of all below it."""
        lines = []
        for node in self.walk():
            lines += [node.line, *(node.body if self.is_section else node.details())]
        return lines

    def has_boxes(self) -> bool:
        return any(node.is_box for node in self.walk())

    def is_filed_under(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(node.topic) for node in (*self.ancestors(), self))

    @cached_property
    def stated_state(self) -> State | None:
        """The state that its title or a "Status:" line gives it, whatever its box holds."""
        state = wording.state_in_title(self.title, self.label)
        for line in self.details():
            if state is None and not line.is_literal:
                state = wording.state_in_status(line.text)
        return state


def parse(lines: list[Line]) -> Node:
    builder = _Builder()
    for line in lines:
        builder.take(line)
    top = builder.open[0]
    # The document's title says nothing about single items, even if it is "Future work".
    headings = [node for node in top.children if not node.is_box]
    if len(headings) == 1 and headings[0].depth == 1:
        headings[0].topic, headings[0].is_title = "", True
    return top


class _Builder:
    def __init__(self) -> None:
        self.last = Node(Line(0, 0, "", False), 0, "")
        self.open = [self.last]  # The nodes that can still get children, outermost first.
        self.topic = ""  # Of the caption above the list that is being read.
        self.follows_blank = True
        self.follows_bullet = False
        self.count = 0

    def take(self, line: Line) -> None:
        node = None if line.is_literal else _node_at(line)
        if node:
            self._add(node)
        else:
            self.last.body.append(line)
            if line.text.strip() and not line.is_literal:
                self._note_prose(line.text)
        self.follows_blank = not line.text.strip()

    def _add(self, node: Node) -> None:
        self.count += 1
        if self.count > MOST_NODES:
            raise TooLarge(f"more than {MOST_NODES:,} headings and boxes")
        while not _holds(self.open[-1], node):
            self.open.pop()
        node.parent = self.open[-1]
        node.parent.children.append(node)
        # A caption is over once its plain bullets have ended.
        if not node.is_box or (self.follows_bullet and self.follows_blank):
            self.topic = ""
        if node.is_box and not node.parent.is_box:
            node.topic = self.topic
        self.follows_bullet = False
        self.open.append(node)
        self.last = node

    def _note_prose(self, text: str) -> None:
        """A paragraph or a bullet ends the boxes that it is not indented under."""
        is_bullet = bool(markdown.BULLET.match(text))
        caption = _caption(text)
        if not (self.follows_blank or is_bullet or caption):
            return
        depth = _BOX_DEPTH + markdown.indent(text)
        while self.open[-1].is_box and self.open[-1].depth >= depth:
            self.open.pop()
        if not self.open[-1].is_box:
            self.follows_bullet = is_bullet and not caption
            if not self.follows_bullet:
                self.topic = caption


def _caption(text: str) -> str:
    """The words of a line that introduces a list, by ending in a colon or by being all bold."""
    text = text.strip()
    is_bold = text.startswith("**") and text.endswith("**")
    if is_bold or text.rstrip("*_ ").endswith((":", "：")):
        return wording.plain_title(text)
    return ""


def _node_at(line: Line) -> Node | None:
    level, title = markdown.heading(line.text)
    if level:
        node = Node(line, level, title)
        node.topic = wording.plain_title(node.label.rest if node.label else title)
        empty_box = re.search(r"\[( )\]", line.text)
        if empty_box:
            node.tick = _tick(line, empty_box.span(1))
        return node
    box = markdown.BOX.match(line.text)
    if not box:
        return None
    node = Node(line, _BOX_DEPTH + markdown.indent(line.text), box["title"].rstrip())
    node.mark = box["mark"].strip().rstrip("\ufe0f")
    node.tick = _tick(line, box.span("mark"))
    node.is_starred = bool(box["star"] or re.match(r"[\d.]+\\?\*\s", node.title))
    return node


def _tick(line: Line, span: tuple[int, int]) -> Edit:
    return Edit(line.offset + span[0], line.offset + span[1], "x")


def _holds(outer: Node, inner: Node) -> bool:
    """A box holds those indented under it, and also "1." holds an unindented "1.1"."""
    if not outer.is_box:
        return outer.depth < inner.depth
    return inner.is_box and (outer.depth + 1 < inner.depth or is_numbered_under(outer, inner))


def is_numbered_under(outer: Node, inner: Node) -> bool:
    if not outer.label or not inner.label or "." in outer.label.number:
        return False
    is_number = outer.label.kind is Kind.NUMBER and inner.label.kind is Kind.NUMBER
    return is_number and inner.label.number.startswith(outer.label.number + ".")
