"""Reading and writing Markdown with frontmatter."""

import json
import re
from collections.abc import Collection
from typing import Any

from frontmatter.default_handlers import YAMLHandler

from agentgen import yaml_read, yaml_write
from agentgen.findings import Finding, Rejected
from agentgen.model.document import Document
from agentgen.yaml_read import Fields, YamlError

_DESCRIPTION = re.compile(r"^description:[ \t]+(\S.*(?:\n+[ \t]+\S.*)*)", re.MULTILINE)
_KEY = re.compile(r"[ \t]*([\w-]+)[ \t]*:")


class Handler(YAMLHandler):
    """python-frontmatter's handler, with YAML as the hosts read it.

    Its methods are called directly, since `frontmatter.loads` would strip a prompt's whitespace.
    """

    # The library's own boundary would swallow the blank lines that open a prompt.
    FM_BOUNDARY = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)

    def load(self, fm: str, first_line: Any = 2, **kwargs: object) -> Fields:
        return yaml_read.read_fields(fm, first_line)

    def export(self, metadata: dict[str, object], **kwargs: object) -> str:
        return yaml_write.dump(metadata)


_HANDLER = Handler()


def split(text: str) -> tuple[str, str] | None:
    """The frontmatter and the body, if the text opens with a closed frontmatter."""
    try:
        return _HANDLER.split(text) if _HANDLER.detect(text) else None
    except ValueError:
        return None


def load(path: str, head: str, body: str, first_line: int = 2) -> Document:
    """Raises YamlError."""
    fields = _HANDLER.load(head, first_line)
    body_line = first_line + head.count("\n") + 1
    return Document(path, dict(fields), body, fields.lines, body_line, fields.duplicates)


def dump(fields: dict[str, Any]) -> str:
    """The lines that stand between a frontmatter's two `---`."""
    return _HANDLER.export(fields)


def parse(
    path: str, text: str, keys: Collection[str], sure_keys: Collection[str]
) -> Document | None:
    """Read a file as its author meant it; None if it has no frontmatter.

    A line that starts with a key is never taken for prose, since that could lose a restriction:
    in a description, any of `keys`; in a file with no frontmatter, any of `sure_keys`.
    """
    text = text.replace("\r", "\n")
    trimmed = text.lstrip()
    first_line = text.count("\n", 0, len(text) - len(trimmed)) + 2
    parts = split(trimmed)
    if parts is None:
        line = _first_line_that_sets(sure_keys, text)
        if line:
            message = "this looks like frontmatter, which must open the file, between --- lines"
            raise Rejected(Finding(path, line, "no-frontmatter", message))
        return None
    head, body = parts[0].replace("\xa0", " "), parts[1]  # As text pasted from a web page has.
    try:
        return load(path, _quote_description(head, keys), body, first_line)
    except YamlError as error:
        fix = "shorten it" if error.code == "too-large" else "check the quotes and indentation"
        raise Rejected(Finding(path, error.line, error.code, f"{error.problem}; {fix}")) from None


def _first_line_that_sets(keys: Collection[str], text: str) -> int | None:
    """The first line, outside code fences, that sets one of `keys`."""
    fenced = False
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith("```"):
            fenced = not fenced
        elif not fenced and key_of(line) in keys:
            return number
    return None


def has_text_above_frontmatter(text: str) -> bool:
    return not text.startswith("---") and bool(re.search(r"(?m)^---\s*\n[\w#]", text[:5000]))


def indent_with_spaces(head: str) -> str:
    return re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), head)


def key_of(line: str) -> str | None:
    match = _KEY.match(line)
    return match[1] if match else None


def _quote_description(head: str, keys: Collection[str]) -> str:
    """People write a description as prose, where `: ` is no mapping and ` #` is no comment."""
    match = _DESCRIPTION.search(head)
    if match is None or _reads_as_written(match[1]):
        return head
    lines = match[1].split("\n")
    if any(key_of(line) in keys for line in lines[1:]):
        return head
    # As in YAML, a line break is a space and a blank line is a line break.
    folded = re.sub(r" ?\n ?", "\n", " ".join(line.strip() or "\n" for line in lines))
    padding = "\n" * (len(lines) - 1)  # The later keys keep their line numbers.
    quoted = json.dumps(folded, ensure_ascii=False)
    return head[: match.start(1)] + quoted + padding + head[match.end(1) :]


def _reads_as_written(value: str) -> bool:
    if value[0] in "|>":
        return True
    if value[0] not in "\"'&":
        return value[0].isalpha() and ":" not in value and "#" not in value
    try:
        return isinstance(_HANDLER.load(f"value: {value}")["value"], str)
    except YamlError:
        return False
