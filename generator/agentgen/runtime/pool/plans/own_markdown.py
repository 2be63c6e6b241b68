"""Our own Markdown format: a heading for each task, with `- key: value` lines under it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import markdown, wording
from .fields import FILE_FIELDS, OPTIONS, TASK_FIELDS, field_name, is_meant_as_field, unquoted
from .model import Plan, limit_tasks

_FIELD = re.compile(
    r"\s*(?P<dash>[-*+•–]\s*)?[*_`]{0,2}(?P<key>[A-Za-z][A-Za-z _-]{0,20}?)[*_`]{0,2}\s?[:：]"
)
_BLOCK_MARKS = ("|", "|-", "|+", ">", ">-", ">+")
_LISTS = ("depends", "files")
_COMMANDS = ("verify", "setup", "check")
# A section of prose may well have a "- Review:" or a "- Title:" line.
_MAKE_A_TASK = set(TASK_FIELDS) - {"review", "title"}
_TEXTS = ("prompt", "rules", "description")


class _Field:
    def __init__(self, line: int, key: str, first: str, indent: int) -> None:
        self.line, self.key, self.indent = line, key, indent
        self.name = field_name(key)
        self.block_mark = first if first in _BLOCK_MARKS else ""
        self.first = "" if self.block_mark else first
        self.rest: list[str] = []
        self.has_text = bool(self.first)
        self.is_unindented = False
        self.margin: int | None = None  # The indentation of the first line below the key.

    @property
    def takes_any_line(self) -> bool:
        """A prompt whose text is not indented goes on until the next field or task."""
        return self.name == "prompt" and (self.is_unindented or not self.has_text)

    def add(self, text: str, is_literal: bool = False) -> None:
        if self.margin is None and text.strip():
            self.margin = len(text) - len(text.lstrip())
        margin = 0 if is_literal else self.margin or 0
        self.rest.append(text[:margin].lstrip() + text[margin:].rstrip())
        self.has_text = self.has_text or bool(text.strip())

    def is_continued_by(self, text: str) -> bool:
        """Whether an unindented line carries on a wrapped prompt or a list of names."""
        if self.name in _LISTS:
            return not self.first and bool(markdown.BULLET.match(text))
        follows_text = not self.rest or bool(self.rest[-1].strip())
        return self.takes_any_line or (self.name in ("prompt", "rules") and follows_text)

    def value(self) -> str:
        if self.name in _LISTS:
            names = [re.sub(r"^\s*[-*+]\s+", "", line) for line in self.rest]
            return "\n".join([self.first, *names]).strip()
        rest = "\n".join(self.rest)
        if not rest.strip():
            return unquoted(self.first)
        text = f"{self.first}\n{rest}".strip()
        if self.name not in _COMMANDS:
            return text
        if self.block_mark.startswith(">"):
            return text.replace("\n", " ")
        fenced = re.fullmatch(r"```\w*\n(.*)\n```", text, re.DOTALL)
        return fenced[1] if fenced else text


class _Section:
    def __init__(self, line: int, level: int, title: str) -> None:
        self.line, self.level, self.title = line, level, title
        self.fields: list[_Field] = []
        self.prose: list[tuple[int, str]] = []

    def names(self) -> set[str]:
        return {field.name for field in self.fields}

    def first_prose_line(self) -> int | None:
        return next((number for number, text in self.prose if text.strip()), None)


class _Parser:
    """Sorts the lines into sections, and within those into fields and prose."""

    def __init__(self, plan: Plan, has_dashes: bool) -> None:
        self.plan = plan
        self.has_dashes = has_dashes  # Whether the file writes "- prompt:" and not "prompt:".
        self.sections = [_Section(0, 0, "")]
        self.fences = markdown.Fences()
        self.field: _Field | None = None
        self.prompts = 0

    def take(self, number: int, text: str) -> None:
        if self.field and not self.fences.closer and self._is_indented(number, text, self.field):
            self.field.add(text)
            return
        is_comment = self.fences.closer == "-->" or (
            not self.fences.closer and text.lstrip().startswith("<!--")
        )
        if not self.fences.is_literal(number, text):
            self._take_outside_fence(number, text)
        elif self.field and not is_comment:
            self.field.add(text, is_literal=True)
        elif not is_comment:
            self.sections[-1].prose.append((number, text))

    def _is_indented(self, number: int, text: str, field: _Field) -> bool:
        """Whether a line is part of the field above it by its indentation."""
        if not text.strip():
            return True
        if markdown.indent(text) <= field.indent + 1:
            return False
        match = _FIELD.match(text)
        if not match or match["key"] not in ("depends", "prompt", *OPTIONS):
            return True
        if field.block_mark:
            return markdown.indent(text) >= (field.margin or 0)
        if field.name not in _TEXTS:
            return False
        if match["dash"]:
            message = (
                f'"{match["key"]}" is indented under "{field.key}"; unindent it to make it a '
                f'field, or write "- {field.key}: |" above the text to keep it as text'
            )
            self.plan.problem(number, "ambiguous", message)
            return True
        # As in a YAML list: "- prompt: Go." above "  agent: qa".
        return not field.first or markdown.indent(text) > field.indent + 3

    def _take_outside_fence(self, number: int, text: str) -> None:
        section = self.sections[-1]
        in_prompt = self.field is not None and self.field.takes_any_line
        level, title = markdown.heading(text)
        match = _FIELD.match(text)
        if level and not (in_prompt and level > section.level):
            self.sections.append(_Section(number, level, title))
            self.field = None
        elif match and self._starts_field(match, in_prompt):
            self._start_field(number, match)
        else:
            self._take_text(number, text, in_prompt)

    def _starts_field(self, match: re.Match[str], in_prompt: bool) -> bool:
        name = field_name(match["key"])
        if not self.field and markdown.indent(match.string) > 3:
            return False
        if in_prompt:
            # Without the file's dash, this is a line of the prompt that starts with "Files:".
            is_marked = match["dash"] or not self.has_dashes or markdown.indent(match.string) > 1
            return name in TASK_FIELDS and name != "title" and bool(is_marked)
        if match["dash"]:
            return True
        if name in ("title", "review", "setup", "check", "rules"):
            return match["key"].islower()  # With a capital, these often start a sentence.
        return name in TASK_FIELDS

    def _start_field(self, number: int, match: re.Match[str]) -> None:
        first = re.sub(r"^(\*\*|__)(?=\s|$)", "", match.string[match.end() :]).strip()
        self.field = _Field(number, match["key"], first, markdown.indent(match.string))
        self.sections[-1].fields.append(self.field)
        if self.field.name == "prompt":
            self.prompts += 1
            limit_tasks(self.prompts)

    def _take_text(self, number: int, text: str, in_prompt: bool) -> None:
        if markdown.is_rule(text):
            if not in_prompt:
                self.field = None
        elif self.field and self.field.is_continued_by(text):
            self.field.is_unindented = True
            self.field.add(text)
        else:
            self.field = None
            self.sections[-1].prose.append((number, text))


def matches(text: str) -> bool:
    """Whether the text is in this format. Other plans also say "Prompt:" and "Depends on:"."""
    if not re.search("prompt|dep", text, re.IGNORECASE):
        return False
    if _has_dashed_prompt(text):
        return True
    lines = _plain_lines(text)
    if any(markdown.BOX.match(line) or wording.is_task_heading(line) for line in lines):
        return False
    for match in _keys(lines):
        if field_name(match["key"]) == "prompt" or match["key"] in ("depends", "Depends"):
            return True
    return False


def _has_dashed_prompt(text: str) -> bool:
    lines = _plain_lines(text)
    prompts = [m for m in _keys(lines) if m["dash"] and field_name(m["key"]) == "prompt"]
    return bool(prompts) and not _are_remarks(prompts, lines)


def _are_remarks(prompts: list[re.Match[str]], lines: list[str]) -> bool:
    """In a checklist, "- Prompt:" may stand under an item, or once among the notes."""
    unindented = [match.string for match in prompts if not markdown.indent(match.string)]
    if len(unindented) > 1 or "prompt" in {match["key"] for match in prompts}:
        return False
    if unindented and any(line.startswith("- depends:") for line in lines):
        return False
    return _has_checklist(lines)


def _has_checklist(lines: list[str]) -> bool:
    return any(markdown.BOX.match(line) and not markdown.indent(line) for line in lines)


def _plain_lines(text: str) -> list[str]:
    return [line.text for line in markdown.lines(text, markdown.Fences()) if not line.is_literal]


def _keys(lines: list[str]) -> Iterator[re.Match[str]]:
    """The lines below the first heading that look like fields."""
    is_under_heading = False
    for line in lines:
        is_under_heading = is_under_heading or bool(markdown.heading(line)[0])
        match = _FIELD.match(line)
        if match and is_under_heading and markdown.indent(line) <= 3:
            yield match


def read(text: str, plan: Plan) -> None:
    plan.format = "Markdown"
    parser = _Parser(plan, _has_dashed_prompt(text))
    for number, line in enumerate(text.split("\n"), 1):
        parser.take(number, line)
    if parser.fences.closer:
        message = f"this is never closed with {parser.fences.closer}"
        plan.problem(parser.fences.opened_on, "unclosed-fence", message)
    top, *sections = parser.sections
    _read_file_fields(top, plan)
    level = next((section.level for section in sections if "prompt" in section.names()), 3)
    for section in sections:
        _read_section(section, level, plan)


def _read_section(section: _Section, task_level: int, plan: Plan) -> None:
    names = section.names()
    is_preface = not plan.tasks and section.level < task_level
    if is_preface and names.isdisjoint(("prompt", "depends")):
        _read_file_fields(section, plan)
    elif not names.isdisjoint(_MAKE_A_TASK):
        _add_task(section, plan)
    elif section.level < task_level:
        _report_misplaced(section, plan)
    elif not plan.tasks and section.first_prose_line():
        plan.notes.append(f'Line {section.line}: "{section.title}" has no prompt; not a task.')
    else:
        _add_task(section, plan)


def _read_file_fields(section: _Section, plan: Plan) -> None:
    """Above the first task there may also be prose, such as "- Owner: me"."""
    for field in section.fields:
        if field.name == "prompt":
            plan.problem(field.line, "missing-id", 'put a "### id" heading above this prompt')
        elif field.name in FILE_FIELDS and is_meant_as_field(field.key, field.value()):
            plan.set_file_field(field.line, field.key, field.value())
        elif field.name in FILE_FIELDS:
            fix = f'to set it for the file, write "- {field.name}:" and a value'
            plan.notes.append(f'Line {field.line}: "{field.key}" is read as prose; {fix}.')
        elif field.key in OPTIONS and section.level:
            fix = "set it on each task, or as an option of the run"
            plan.problem(field.line, "unknown-key", f'no key "{field.key}" above the tasks; {fix}')


def _report_misplaced(section: _Section, plan: Plan) -> None:
    for field in section.fields:
        if field.key in FILE_FIELDS:
            plan.problem(field.line, "unknown-key", f'move "{field.key}" above the first task')


def _add_task(section: _Section, plan: Plan) -> None:
    fields: list[tuple[int | None, str, object]] = []
    fields += [(field.line, field.key, field.value()) for field in section.fields]
    names = section.names()
    if "id" not in names:
        title = re.sub(r"^\*\*(.*)\*\*$", r"\1", section.title)
        fields.append((section.line, "id", unquoted(title)))
    prose = section.first_prose_line()
    if prose and "prompt" in names:
        plan.notes.append(f'Line {prose} is not indented under "prompt", so it is not sent.')
    elif prose and not names.isdisjoint(_MAKE_A_TASK):
        fields.append((prose, "prompt", "\n".join(text for _, text in section.prose)))
    plan.add_fields(section.line, fields)
