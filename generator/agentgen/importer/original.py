"""Reading a host's file as its author meant it, even where the host would not."""

import json
import posixpath
import re

from agentgen import definitions, documents, markers, schemas
from agentgen.findings import Finding, Rejected
from agentgen.hosts import HOSTS
from agentgen.hosts.stray_keys import is_limit
from agentgen.model.adoption import Adoption
from agentgen.model.document import Document
from agentgen.model.reading import Entry

_HTML_COMMENTS = re.compile(r"(?:\s*<!--.*?-->)*\s*", re.DOTALL)


def is_replaced(entry: Entry) -> bool:
    """Whether `generate` will replace the entry's file."""
    return entry.document is None and entry.path.startswith(f"{HOSTS[entry.host].FOLDER}/")


def start(entry: Entry) -> Adoption:
    """An adoption with its name and description. Raises Rejected."""
    if entry.document:
        adoption = Adoption([entry], entry.document, [])
    else:
        adoption = Adoption([entry], *_parse(entry))
    if entry.under:
        # The file's body is the prompt, and the host's adopter merges the rules.
        skipped = ("prompt", "system")
        below = {k: v for k, v in entry.under.items() if k not in skipped and not is_limit(k)}
        adoption.original = adoption.original._replace(fields=below | adoption.original.fields)
    _set_name(adoption, entry)
    _set_description(adoption)
    return adoption


def _parse(entry: Entry) -> tuple[Document, list[str]]:
    """The document, and the comments above and in its frontmatter."""
    preamble = _HTML_COMMENTS.match(entry.text)
    above = preamble[0] if preamble else ""
    text = "\n" * above.count("\n") + entry.text[len(above) :].replace("\r", "\n")
    parts = documents.split(text.lstrip())
    if parts is None:
        message = "there is no frontmatter between --- lines at the top"
        fix = "add a description and tools"
        raise Rejected(Finding(entry.path, 1, "not-imported", f"{message}; {fix}"))
    head, keys = parts[0], schemas.keys(entry.host)
    try:
        document = documents.parse(entry.path, text, keys, ())
    except Rejected:
        mended = text.replace(head, _mend(head, entry.host), 1)
        document = documents.parse(entry.path, mended, keys, ())
    assert document
    for key, line in document.duplicates:
        message = f"`{key}` appears twice, so what is meant is unclear; keep one"
        raise Rejected(Finding(entry.path, line, "not-imported", message))
    comments = re.findall(r"<!--\s*(.*?)\s*-->", above, re.DOTALL)
    comments += [text for text in _comments(head, document) if not markers.is_marked(text)]
    return document, comments


def _mend(head: str, host: str) -> str:
    """Mend the usual mistakes: tabs, a bare `*`, and a description that runs on unindented."""
    head = _quote_long_description(documents.indent_with_spaces(head), host)
    head = re.sub(r"(?m)^( *)(\*[^:\n]*):", r'\1"\2":', head)
    return re.sub(r"(?m)^( *(?:- )?(?:tools|action|resource)): *(\*.*?) *$", r'\1: "\2"', head)


def _quote_long_description(head: str, host: str) -> str:
    """Take all up to the next known key for the description, <example> blocks included."""
    lines = head.split("\n")
    keys = [documents.key_of(line) or "" for line in lines]
    if "description" not in keys:
        return head
    first = keys.index("description")
    end = first + 1
    while end < len(lines) - 1 and keys[end] not in schemas.keys(host) and not is_limit(keys[end]):
        end += 1
    prose = "\n".join(lines[first:end]).partition(":")[2].strip()
    if not re.match(r"[|>][-+]?\n|\"[^\"]*\"$|'[^']*'$", prose):
        padding = [""] * (end - first - 1)  # The later keys keep their line numbers.
        lines[first:end] = [f"description: {json.dumps(prose, ensure_ascii=False)}", *padding]
    return "\n".join(lines)


def _comments(head: str, document: Document) -> list[str]:
    """Each `#` that did not end up inside a value starts a comment."""
    values = json.dumps(document.fields, ensure_ascii=False)
    comments = []
    for text in re.findall(r"(?m)(?:^|[ \t])(#.*)", head):
        beginning = text.strip().rstrip("\"'")[:20]
        if json.dumps(beginning, ensure_ascii=False)[1:-1] not in values:
            comments.append(text.removeprefix("#").strip())
    return comments


def _set_name(adoption: Adoption, entry: Entry) -> None:
    folder, name = posixpath.split(entry.name)
    declared = adoption.original.fields.get("name")
    if isinstance(declared, str | int) and str(declared).strip():
        name = str(declared).strip()
        if HOSTS[entry.host].name_of(posixpath.join(folder, name)) != name:
            folder = ""  # On this host, a folder would become part of the name.
    adoption.name = _usable(name)
    adoption.folder = "/".join(map(_usable, folder.split("/"))) if folder else ""
    if adoption.name != name:
        adoption.lose(f'the name "{name}", which is now "{adoption.name}"', "name")


def _usable(name: str) -> str:
    if definitions.is_name(name):
        return name
    slug = re.sub(r"[\W_]+", "-", name)[:56].strip("-")
    return slug if definitions.is_name(slug) else f"agent-{slug}"


def _set_description(adoption: Adoption) -> None:
    description = adoption.original.fields.get("description")
    if not isinstance(description, str) or not description.strip():
        if description:
            adoption.lose_field("description", "it is not text")
        description = f"Use when the user asks for {adoption.name} by name."
        adoption.note("it had no description; replace the one that stands in for it")
    adoption.fields["description"] = description
