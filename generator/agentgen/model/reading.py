"""A host's agent before and after it is read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agentgen.findings import Finding
from agentgen.model.document import Document
from agentgen.runtime.rules import Grants, Rule


class Entry(NamedTuple):
    """An agent's own file, or one agent in a host's config file."""

    host: str
    path: str
    name: str  # The name that its place suggests, such as "team/x".
    group: str  # Names must differ within a group.
    text: str = ""
    plugin: bool = False
    document: Document | None = None  # An agent in a config file comes parsed.
    under: Mapping[str, Any] = {}  # The same agent in a config file, which the host merges in.
    absorbed: bool = False  # Whether this is the config file's half of such a pair.
    section: str = ""  # The key of the config file under which it stands.


class Found(NamedTuple):
    """What a search for agents has turned up so far."""

    entries: list[Entry]
    findings: list[Finding]
    settings: dict[str, dict[str, Any]]  # What each host's config files hold, by host.


class Context(NamedTuple):
    """What the project says that bears on every agent."""

    extra_tools: frozenset[str] = frozenset()
    settings: Mapping[str, Mapping[str, Any]] = {}


class Reading(NamedTuple):
    """`document` and `grants` are what the host makes of the entry: None if it does not load."""

    entry: Entry
    findings: list[Finding]
    name: str = ""
    document: Document | None = None
    grants: Grants | None = None
    ignored: tuple[Rule, ...] = ()  # Grants whose pattern the host drops, giving the whole tool.
    is_skipped: bool = False  # Whether a fault keeps the host from seeing an agent in the file.
    caveat: str = ""  # How another version of the host gives the agent more.


def repeated_keys(document: Document, outcome: str) -> list[Finding]:
    return [
        Finding(document.path, line, "duplicate-key", f"`{key}` appears twice, {outcome}; keep one")
        for key, line in document.duplicates
    ]
