"""How Claude Code gets from a file's text to its fields. Tests compare this with the real host."""

import json
import re

from agentgen import documents
from agentgen.findings import Finding
from agentgen.hosts.claude import SCHEMA
from agentgen.model.document import Document
from agentgen.model.reading import Entry, repeated_keys
from agentgen.yaml_read import YamlError

_OPENING = re.compile(r"---[ \t]*\n")
_PLAIN_LINE = re.compile(r"^([a-zA-Z_-]+):[ \t]+(.+)$", re.MULTILINE)
_TROUBLE = re.compile(r"[{}\[\]*&#!|>%@`]|: ")


def parse(entry: Entry) -> tuple[Document | None, list[Finding]]:
    """A project agent that does not parse is skipped. A plugin's loads with no fields."""
    path, text = entry.path, entry.text
    fallback = Document(path, {}, text) if entry.plugin else None
    outcome = "gives this plugin agent every tool" if entry.plugin else "skips this agent silently"
    opening = _OPENING.match(text)
    end = text.find("---", opening.end()) if opening else -1
    if opening is None or end < 0:
        fix = "open the file with ---, `name`, `description` and `tools`, and close with ---"
        if documents.has_text_above_frontmatter(text):
            fix = "remove all that stands above the first ---, blank lines too"
        message = f"Claude Code finds no frontmatter, and {outcome}; {fix}"
        return fallback, [Finding(path, 1, "no-frontmatter", message)]

    cut = _cut_short(entry, end)
    try:
        document, repairs = _load(path, text[opening.end() : end], text[end:].partition("\n")[2])
    except YamlError as error:
        message = f"Claude Code cannot parse this ({error.problem}), and {outcome}"
        fix = "put the value in quotes, or indent it under `key: |`"
        return fallback, cut or [Finding(path, error.line, error.code, f"{message}; {fix}")]
    return document, cut + repairs + repeated_keys(document, "and Claude Code takes only the last")


def _load(path: str, head: str, body: str) -> tuple[Document, list[Finding]]:
    """Raises YamlError if even the host's repair does not help."""
    try:
        return documents.load(path, head, body), []
    except YamlError as error:
        message = (
            f"this is not valid YAML ({error.problem}): Claude Code repairs it, "
            "but other tools and older versions do not; quote the value, and indent with spaces"
        )
        repair = Finding(path, error.line, "fragile-yaml", message)
    return documents.load(path, _repaired(head), body), [repair]


def _repaired(head: str) -> str:
    def quote(line: re.Match[str]) -> str:
        value = line[2].rstrip()
        is_quoted = value[:1] in "\"'" and value[-1:] == value[:1]
        is_list = value[:1] + value[-1:] == "[]"
        if is_quoted or is_list or re.fullmatch(r"[|>][-+]?", value) or not _TROUBLE.search(value):
            return line[0]
        return f"{line[1]}: {json.dumps(value, ensure_ascii=False)}"

    return _PLAIN_LINE.sub(quote, documents.indent_with_spaces(head))


def _lost_keys(text: str, end: int) -> list[str]:
    rest = text[end:].partition("\n---")[0].split("\n")[1:]
    return [key for key in map(documents.key_of, rest) if key and key in SCHEMA.keys]


def _cut_short(entry: Entry, end: int) -> list[Finding]:
    """A finding, if the --- at `end` was not meant to close the frontmatter."""
    text = entry.text
    starts_line = text[end - 1] == "\n"
    if starts_line and text[end + 3 : end + 4] in "\n ":
        return []
    lost = _lost_keys(text, end)
    if starts_line and not lost:  # A longer line of dashes that does close it.
        return []
    effect = f"loses {', '.join(f'`{key}`' for key in lost)}" if lost else "loses the rest of it"
    if "tools" in lost:
        effect += ", so the agent gets every tool or does not load"
    message = f"Claude Code ends the frontmatter at this --- and {effect}; remove the dashes"
    return [Finding(entry.path, text.count("\n", 0, end) + 1, "cut-frontmatter", message)]
