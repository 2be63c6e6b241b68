"""From a Copilot agent to a definition's rules and fields."""

from typing import Any

from agentgen import tools
from agentgen.hosts import copilot, stray_limits
from agentgen.hosts.copilot import TITLE, tool_names
from agentgen.hosts.copilot.read import written_names
from agentgen.hosts.stray_keys import is_limit
from agentgen.model.adoption import Adoption
from agentgen.runtime.rules import Grants, Rule


def fill(adoption: Adoption, root: str) -> None:
    fields = adoption.original.fields
    adoption.grants = _grants(adoption)
    stray = [key for key in fields if key not in copilot.SCHEMA.keys and is_limit(key)]
    for key in stray:
        stray_limits.honour(adoption, key, f"{TITLE} ignored `{key}`")
    if "tools" not in fields and adoption.grants.everything:
        adoption.note("with no `tools` it had every tool, so it has `tools: all`; narrow that")
    own = adoption.fields[copilot.NAME] = _own_fields(adoption, stray)
    if "pretooluse" in map(str.lower, own.get("hooks", ())):
        adoption.why_host_bound = "its PreToolUse hooks would not limit it there"


def _grants(adoption: Adoption) -> Grants:
    if not isinstance(adoption.original.fields.get("tools", []), str | list):
        adoption.lose_field("tools", "it is no list; list what the agent needs")
    granted: list[str] = []
    unknown = []
    for name in written_names(adoption.original.fields):
        meant = tool_names.meaning(name)
        if meant is None or not all(map(tools.is_known, meant)):
            unknown.append(name)
        else:  # Whoever names an MCP tool does not mean the host's own tool of that name.
            granted += meant[:1] if any(map(tools.is_mcp, meant)) else meant
    if unknown:
        adoption.lose(f"{', '.join(unknown)} in `tools`, for which {TITLE} grants nothing", "tools")
    return Grants(tuple(map(Rule, dict.fromkeys(granted))))


def _own_fields(adoption: Adoption, stray: list[str]) -> dict[str, Any]:
    """The model stays among these, since its name means nothing on another host."""
    fields = adoption.original.fields
    unusable = {str(keys[0]): why for keys, why in copilot.SCHEMA.bad_values(fields)}
    own = {}
    for key, value in fields.items():
        if key in copilot.RESERVED or key in stray or value is None:
            continue
        if key in unusable:
            adoption.lose_field(key, f"{TITLE} cannot use it: {unusable[key]}")
        elif key == "model" and not isinstance(value, str):
            adoption.lose_field(key, "a definition has one model for each host")
        else:
            own[key] = value
    return own
