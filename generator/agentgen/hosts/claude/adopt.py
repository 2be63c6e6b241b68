"""From a Claude Code agent to a definition's rules and fields."""

from collections.abc import Iterator
from typing import Any

from agentgen import tools
from agentgen.findings import Rejected
from agentgen.hosts import claude, stray_limits
from agentgen.hosts.claude import hook_fields
from agentgen.hosts.claude.read import effective_grants
from agentgen.hosts.stray_keys import is_limit
from agentgen.hosts.tool_lists import enforceable, intended_tool, written_rules
from agentgen.model.adoption import Adoption
from agentgen.permissions import close_side_doors
from agentgen.runtime.rules import ALL, Grants, Rule


def fill(adoption: Adoption, root: str) -> None:
    fields = adoption.original.fields
    stray = _ignored_limits(fields)
    # `memory` and `mcpServers` add these, whatever `tools` says.
    added = effective_grants({**fields, "tools": []}).names
    adoption.grants = _grants(adoption, added)
    for key in stray:
        stray_limits.honour(adoption, key, f"Claude Code ignored `{key}`")
    grants = adoption.grants
    withheld = [Rule(tool) for tool in added if not grants.has(tool) and not grants.denies(tool)]
    adoption.grants = grants._replace(deny=(*grants.deny, *withheld))
    if "tools" not in fields and grants.everything:
        adoption.note("with no `tools` it had every tool, so it has `tools: all`; narrow that")
    adoption.fields[claude.NAME] = _own_fields(adoption, stray)
    own_limits = " and ".join(_own_limits(adoption.fields[claude.NAME]))
    if own_limits:
        adoption.why_host_bound = f"{own_limits} would not limit it there"


def _own_limits(fields: dict[str, Any]) -> Iterator[str]:
    """The limits that only Claude Code can hold."""
    if "PreToolUse" in fields.get("hooks", ()):
        yield "its PreToolUse hooks"
    if fields.get("permissionMode") in ("plan", "dontAsk"):
        yield f"`permissionMode: {fields['permissionMode']}`"
    if "isolation" in fields:
        yield "`isolation`"


def _ignored_limits(fields: dict[str, Any]) -> list[str]:
    keys = [key for key in fields if key not in claude.SCHEMA.keys and is_limit(key)]
    if isinstance(fields.get("disallowedTools"), dict):
        keys.append("disallowedTools")
    return keys


def _own_fields(adoption: Adoption, stray: list[str]) -> dict[str, Any]:
    unusable = _unusable_fields(adoption)
    own = {}
    for key, value in adoption.original.fields.items():
        if key in claude.RESERVED or key in stray or value is None:
            continue
        if key in unusable:
            adoption.lose_field(key, unusable[key])
        elif key == "model":
            adoption.fields["model"] = value
        else:
            own[key] = value
    return own


def _unusable_fields(adoption: Adoption) -> dict[str, str]:
    """Why each cannot be carried over. Raises Rejected for a hook that may be meant as a limit."""
    original = adoption.original
    unusable = {}
    for keys, why in claude.SCHEMA.bad_values(original.fields):
        unusable[str(keys[0])] = f"Claude Code ignores it: {why}"
    for keys, why in hook_fields.problems(original.fields):
        if keys[0] == "hooks" or keys[-1] != "hooks":
            raise Rejected(original.finding("not-imported", f"{why}, then import again", *keys))
        unusable[str(keys[0])] = "Claude Code skips an agent that has it"
    model = original.fields.get("model")
    problem = claude.model_problem(model) if isinstance(model, str) else None
    if problem and problem[0] == "bad-model":
        unusable["model"] = problem[1]
    return unusable


def _grants(adoption: Adoption, added: tuple[str, ...]) -> Grants:
    fields = adoption.original.fields
    if isinstance(fields.get("tools"), dict):
        adoption.lose_field("tools", "Claude Code reads a mapping as no tools; list what it needs")
    granted = tuple(_granted(adoption, written_rules(fields.get("tools", ALL))))
    denied = tuple(dict.fromkeys(_denied(adoption, written_rules(fields.get("disallowedTools")))))
    unlisted = [tool for tool in added if not Grants(granted).has(tool)]
    if unlisted:
        adoption.note(
            f"`memory` or `mcpServers` gave it {', '.join(unlisted)}; `tools` now says so"
        )
    grants = Grants(tuple(dict.fromkeys([*granted, *map(Rule, unlisted)])), deny=denied)
    doors = close_side_doors(grants).deny[len(denied) :]
    if doors:
        names = ", ".join(map(str, doors))
        adoption.note(f"its denials now also cover {names}, which do the same", "disallowedTools")
    return grants


def _granted(adoption: Adoption, rules: tuple[Rule, ...]) -> Iterator[Rule]:
    for rule in rules:
        if rule.tool in tools.OLD or rule.tool == "all" or {"(", ")"} & set(rule.tool):
            adoption.lose(f"{rule} in `tools`, since it grants nothing in Claude Code", "tools")
        elif rule.pattern is None:
            yield rule
        elif rule.tool not in tools.KNOWN:
            adoption.lose(f"{rule} in `tools`, since no tool has that name", "tools")
        else:
            limited, why_not = enforceable(rule)
            if why_not:
                adoption.lose(f"{rule}, since it cannot be enforced: {why_not}", "tools")
            else:
                message = f"Claude Code ignored each pattern on {rule.tool}; from now on it holds"
                adoption.note(message, "tools")
            yield from limited


def _denied(adoption: Adoption, rules: tuple[Rule, ...]) -> Iterator[Rule]:
    key = "disallowedTools"
    for rule in rules:
        meant = intended_tool(rule.tool)
        if meant is None:
            adoption.lose(f"{rule} in `{key}`, since no tool has that name", key)
            continue
        if meant != rule.tool:
            adoption.note(f"{rule} denied nothing; from now on {meant} is denied", key)
        elif rule.pattern is not None:
            adoption.lose(f"the pattern in {rule}; all of {rule.tool} stays denied", key)
        yield Rule(meant)
