"""A guest's calls: what a definition calls each tool, and what the call acts on."""

from __future__ import annotations

import os
from typing import Any

from ...rules import READING, WRITING
from ..paths import in_patch

# The start of the name of an agent that exists only where its hooks run.
GUARDED = "guarded:"

# The guest's own agents. Each gets its caller's tools, and none of its caller's hooks.
OWN_AGENTS = (
    "general-purpose",
    "code-review",
    "explore",
    "research",
    "rubber-duck",
    "security-review",
    "task",
)

# In a hook, the other tools already have a definition's names.
_RENAMED = {"skill": "Skill", "lsp": "LSP"}


def definition_name(name: str) -> str:
    if "-" in name:  # Only an MCP tool has one, after its server's name.
        return f"mcp__{name}"
    return _RENAMED.get(name, name)


def spelled(tool: str) -> str:
    """A rule's tool, in the form that `definition_name` gives."""
    if not tool.startswith("mcp__") or tool.endswith("*") and tool.count("__") == 1:
        return tool
    server, _, own = tool.removeprefix("mcp__").partition("__")
    return f"mcp__{server}-{own or '*'}"


def subjects(tool: str, given: Any) -> list[str]:
    """The command, the agent or the paths that a call acts on."""
    fields = given if isinstance(given, dict) else {"patch": given}
    if tool == "Bash":
        return _texts(fields.get("command"))
    if tool == "Agent":
        return [name.removeprefix(GUARDED) for name in _texts(fields.get("agent_type"))]
    if tool in READING or tool in WRITING:
        return list(map(os.path.expanduser, _paths(tool, fields)))
    return []


def _paths(tool: str, fields: dict[str, Any]) -> list[str]:
    paths = [*_texts(fields.get("path")), *_texts(fields.get("paths"))]
    if paths:
        return paths
    if tool in WRITING:
        return [path for text in fields.values() for path in in_patch(str(text))]
    return ["."] if tool in ("Grep", "Glob") else []


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item]
