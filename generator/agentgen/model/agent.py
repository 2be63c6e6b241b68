"""A definition, resolved and ready to render."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agentgen.runtime.rules import Grants


class Variant(NamedTuple):
    """The part of an agent that differs by host."""

    prompt: str
    model: str | None
    fields: Mapping[str, Any]


class Agent(NamedTuple):
    name: str
    path: str  # The name below its folders: "team/x".
    source: str
    description: str
    grants: Grants
    hosts: Mapping[str, Variant]
    imported: Mapping[str, str]  # Hand-written files that it replaces, with their hashes.
