"""How OpenCode gets from a file's text to its fields. Tests compare this with the real host."""

import json
import re

from agentgen import documents
from agentgen.findings import Finding
from agentgen.model.document import Document
from agentgen.model.reading import Entry, repeated_keys
from agentgen.yaml_read import YamlError

_ONLY_SKIPPED = "OpenCode skips it silently"
_WIDE_OPEN = "OpenCode 1 ignores the frontmatter and gives it every tool, and OpenCode 2 skips it"
_OPENING = re.compile(r"---(?:ya?ml)?[ \t]*\n")
_DATE = re.compile(r"^(\w+): +(\d{4}-\d\d-\d\d) *$", re.MULTILINE)
_WITH_COLON = re.compile(r"^(\w+)[ \t]*:[ \t]*([^\s\"'].*:.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


def parse(entry: Entry) -> tuple[Document | None, list[Finding]]:
    """The document is version 1's, and None if neither version loads the agent."""
    path, text = entry.path, entry.text
    without_fields = Document(path, {}, text)
    opening = _OPENING.match(text)
    if opening is None:
        return without_fields, [Finding(path, 1, "no-frontmatter", _why_no_frontmatter(text))]

    head, _, body = text[opening.end() - 1 :].partition("\n---")
    head, body = f"{head[1:]}\n", body.partition("\n")[2]
    try:
        document, findings = _load(path, head, body)
    except YamlError as error:
        # Version 1 skips an agent only if it has tried to repair it.
        is_skipped = _WITH_COLON.search(head) is not None
        outcome = _ONLY_SKIPPED if is_skipped else _WIDE_OPEN
        if "\n\t" in head:
            outcome = "OpenCode stops, or misses these rules"
        message = f"this agent does not parse ({error.problem}), so {outcome}"
        fix = 'indent with spaces, and put such keys and values in quotes, as in "*": deny'
        finding = Finding(path, error.line, error.code, f"{message}; {fix}")
        return (None if is_skipped else without_fields), [finding]
    if document.duplicates:
        return without_fields, repeated_keys(document, f"so {_WIDE_OPEN}")
    for key, date in _DATE.findall(head):
        if key in ("name", "description", "variant"):
            message = f"{date} reads as a date, so OpenCode 1 refuses to start; quote it"
            findings.append(document.finding("bad-value", message, key))
    return document, findings


def _why_no_frontmatter(text: str) -> str:
    if documents.has_text_above_frontmatter(text):
        message = "OpenCode ignores this frontmatter and gives the agent every tool"
        return f"{message}; remove all that stands above the first ---, blank lines too"
    message = "OpenCode makes an agent of each .md file here, and gives this one every tool"
    return f"{message}; add frontmatter, or move the file out of the folder"


def _load(path: str, head: str, body: str) -> tuple[Document, list[Finding]]:
    """Raises YamlError if even the host's repair does not help."""
    try:
        return documents.load(path, head, body), []
    except YamlError as error:
        message = "OpenCode repairs this unquoted colon, but other tools and older versions do not"
        repair = Finding(path, error.line, "fragile-yaml", f"{message}; quote the value")
    return documents.load(path, _WITH_COLON.sub(_quote, head), body), [repair]


def _quote(line: re.Match[str]) -> str:
    value = "\n".join(map(str.strip, line[2].split("\n")))
    return f"{line[1]}: {json.dumps(value, ensure_ascii=False)}" + "\n" * value.count("\n")
