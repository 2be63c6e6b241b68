"""OpenCode's tools on both of its versions: what a definition calls them, and what they act on."""

from __future__ import annotations

import os
import re
from typing import Any

from ...guard.paths import in_patch
from ...rules import Grants

# Each permission key, and the tools of a definition that grant it.
KEYS: dict[str, tuple[str, ...]] = {
    "read": ("Read",),
    "glob": ("Glob",),
    "grep": ("Grep",),
    "edit": ("Edit", "Write"),
    "bash": ("Bash",),
    "task": ("Agent",),
    "skill": ("Skill",),
    "webfetch": ("WebFetch",),
    "websearch": ("WebSearch",),
    "todowrite": ("TodoWrite", "TaskCreate"),
    "question": ("AskUserQuestion",),
    "lsp": ("LSP",),
}
# The tools that go by another's permission key.
ALIASES = {
    "write": "edit",
    "apply_patch": "edit",
    "patch": "edit",
    "shell": "bash",
    "subagent": "task",
}
RESOURCE_TOOLS = {
    "list_mcp_resources": "ListMcpResourcesTool",
    "list_mcp_resource_templates": "ListMcpResourcesTool",
    "read_mcp_resource": "ReadMcpResourceTool",
    "opencode_list_mcp_resources": "ListMcpResourcesTool",
    "opencode_read_mcp_resource": "ReadMcpResourceTool",
}
SEARCHES = ("grep", "glob")
PATCHES = ("apply_patch", "patch")

# On each version, the field of a call that says what it acts on.
_SUBJECT_FIELDS = {
    1: {"bash": "command", "task": "subagent_type", "read": "filePath", "edit": "filePath"},
    2: {"bash": "command", "task": "agent", "read": "path", "edit": "path"},
}
_POSIX_DRIVE = r"^(?:/cygdrive|/mnt)?/([a-zA-Z]):?(?:[/\\]|$)"


def key_of(name: str) -> str:
    return ALIASES.get(name, name)


def sanitized(name: str) -> str:
    """A name as it appears in an MCP tool's."""
    return re.sub(r"[^a-zA-Z0-9_*-]", "_", name)


def granted(grants: Grants, key: str) -> list[str]:
    """The agent's tools behind a permission key. Denying one of them denies the key."""
    if any(map(grants.denies, KEYS[key])):
        return []
    return [tool for tool in KEYS[key] if grants.has(tool)]


def definition_name(grants: Grants, name: str) -> str:
    """What a definition calls a tool. The plugin has already renamed MCP tools."""
    key = key_of(name)
    if key not in KEYS:
        return RESOURCE_TOOLS.get(name, name)
    tools = granted(grants, key) or KEYS[key]
    return "Write" if name == "write" and "Write" in tools else tools[0]


def subjects(name: str, arguments: dict[str, Any], version: int) -> list[str]:
    """The command, the agent or the paths that a call acts on."""
    key = key_of(name)
    if name in PATCHES:
        patch = str(arguments.get("patchText"))
        return [_opened(path, version) for path in in_patch(patch)]
    if name in SEARCHES:
        return [_opened(str(arguments.get("path") or "."), version)]
    value = arguments.get(_SUBJECT_FIELDS[version].get(key, ""))
    if not isinstance(value, str):
        return []
    return [value] if key in ("bash", "task") else [_opened(value, version)]


def _opened(path: str, version: int) -> str:
    """The path that the host opens when a model gives it this one."""
    if os.name == "nt":
        path = re.sub(_POSIX_DRIVE, r"\1:/", path)
    if version == 2 and (path == "~" or path.startswith("~/")):
        return os.path.expanduser(path)
    return path


def relative(path: str, folder: str) -> str:
    """A path as the host's rules see it. One on another Windows drive stays absolute."""
    if (
        os.path.splitdrive(path)[0].lower()
        == os.path.splitdrive(os.path.abspath(folder))[0].lower()
    ):
        path = os.path.relpath(path, folder)
    return path.replace(os.sep, "/")
