"""Finding definition files and reading each one alone."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from agentgen import conflict_markers, documents, files, schemas
from agentgen.findings import Finding, Rejected
from agentgen.hosts import HOSTS
from agentgen.model.document import Document
from agentgen.runtime.names import ROLES

_NEAR_MISS = re.compile(r"(?i)base[-_ ].*\.(md|markdown|md\.txt)")
_LIMITS = ("description", "tools", "ask", "deny", "shell", "extends")


def path_of(folder: str, name: str) -> str:
    """Where the definition of "team/x" goes."""
    team, slash, last = name.rpartition("/")
    return f"{folder}/{team}{slash}base-{last}.md"


def is_definition(path: str) -> bool:
    return path.endswith(".md") and path.rpartition("/")[2].startswith("base-")


def name_of(document: Document) -> str:
    name = document.fields.get("name", _stem(document.path))
    return unicodedata.normalize("NFC", name)


def role_text(role: str) -> str:
    return files.read_bundled("agents", f"base-{role}.md")


@cache
def role(name: str) -> Document:
    return parse(f"<bundled>/base-{name}.md", role_text(name))


def read_all(
    root: str, folder: str, extra: Iterable[str] = ()
) -> tuple[dict[str, Document | None], list[Finding]]:
    try:
        files.require_inside(root, folder)
    except Rejected as rejected:
        return {}, list(rejected.findings)
    findings: list[Finding] = []
    links = dict.fromkeys(extra, False) | dict(files.walk(root, folder))
    found: dict[str, Document | None] = dict.fromkeys(filter(is_definition, links))
    for path in links:
        if path not in found:
            findings += _skipped(root, folder, path, links[path])
    # Parsing is a third faster when no system calls come between the files.
    texts = _texts(root, {path: links[path] for path in found}, findings)
    for path in list(texts):
        try:
            text = texts.pop(path)
            if conflict := conflict_markers.find_fenced_conflict(root, path, text):
                raise Rejected(conflict)
            found[path] = parse(path, text)
        except Rejected as rejected:
            findings += rejected.findings
    return found, findings


def _texts(root: str, links: Mapping[str, bool], findings: list[Finding]) -> dict[str, str]:
    """`links` says of each path whether it is a link."""
    texts = {}
    for path, is_link in links.items():
        try:
            if is_link:
                files.require_inside(root, path)
            texts[path] = files.read_text(root, path)
        except Rejected as rejected:
            findings += rejected.findings
    return texts


def _skipped(root: str, folder: str, path: str, is_link: bool) -> Iterator[Finding]:
    if _NEAR_MISS.fullmatch(os.path.basename(path)):
        message = "this file is skipped; name it base-NAME.md to make it a definition"
        yield Finding(path, 1, "not-a-definition", message)
    elif is_link and os.path.isdir(os.path.join(root, path)):
        message = f"linked folders are skipped; move its definitions into {folder}/"
        yield Finding(path, 1, "not-a-definition", message)


def parse(path: str, text: str) -> Document:
    """A document whose keys are known and whose values have the right types. Raises Rejected."""
    if conflict := conflict_markers.find_conflict(path, text):
        raise Rejected(conflict)
    document = documents.parse(path, text, schemas.keys("definition"), _LIMITS)
    if document is None:
        if _stem(path) not in ROLES:
            message = (
                "there is no frontmatter; open the file with these lines:\n"
                "---\ndescription: Use when ...\ntools: Read, Glob, Grep\n---"
            )
            raise Rejected(Finding(path, 1, "no-frontmatter", message))
        return Document(path, role(_stem(path)).fields, text.replace("\r", "\n"))
    # A key with nothing after it is as good as absent.
    fields = {key: value for key, value in document.fields.items() if value is not None}
    if "tools" in document.fields:
        fields.setdefault("tools", "")  # An error, rather than whatever `extends` would give.
    if isinstance(fields.get("hosts"), str):
        fields["hosts"] = fields["hosts"].replace(",", " ").split()
    document = document._replace(fields=fields)
    problems = list(_problems(document))
    if problems:
        raise Rejected(*problems)
    return document


def _stem(path: str) -> str:
    return path.rpartition("/")[2].removeprefix("base-").removesuffix(".md")


def _problems(document: Document) -> Iterator[Finding]:
    known = schemas.keys("definition")
    for key, line in document.duplicates:
        yield Finding(document.path, line, "duplicate-key", f"`{key}` appears twice; keep one")
    for key in document.fields:
        if key not in known:
            yield document.finding("unknown-key", _unknown_key(key), key)
    for keys, message in schemas.bad_values("definition", document.fields):
        yield document.finding("bad-value", message, *keys)


def _unknown_key(key: str) -> str:
    for host in HOSTS.values():
        if key in host.RESERVED or key == host.LIMITS_KEY:
            return f"`{key}` is a host's own field; use {host.RESERVED.get(key, 'tools')} here"
    owners = [f"`{name}:`" for name in HOSTS if key in schemas.keys(name)]
    if owners:
        return f"`{key}` is a host's own field; indent it under {' or '.join(owners)}"
    return schemas.unknown_key(key, schemas.keys("definition"))
