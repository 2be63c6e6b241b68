"""OpenCode's permission rules, as each of its versions reads them. The last match wins."""

import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from agentgen.files import KeyPath
from agentgen.hosts.opencode import OWN_PERMISSIONS, VERSION_2_FIELDS
from agentgen.hosts.opencode.denies import KEYS
from agentgen.hosts.stray_keys import misspelling
from agentgen.runtime.hosts.opencode.permission import action_of, host_matches
from agentgen.runtime.rules import ACTIONS, ALLOW, DENY

MAX_RULES = 500  # Each is compared with each.
# Permissions that stand for no tool of a definition.
OTHER_KEYS = ("list", "todoread", *OWN_PERMISSIONS)
ONLY_IN_VERSION_1 = ("todowrite", "lsp")
_RENAMED_IN_VERSION_2 = {"bash": "shell", "task": "subagent"}
# Version 2 translates these keys in `permission` and `tools`, though not in `permissions`.
_TRANSLATED = {**_RENAMED_IN_VERSION_2, "write": "edit", "patch": "edit"}
_OTHER_NAMES = {
    **dict.fromkeys(("write", "patch", "multiedit", "apply_patch"), "edit"),
    **dict.fromkeys(("agent", "subagent"), "task"),
    "shell": "bash",
}


class HostRule(NamedTuple):
    key: str
    pattern: str
    action: str
    at: KeyPath = ()
    text: str = ""  # As its author wrote it.

    def __str__(self) -> str:
        return f"`{self.text}`"

    @property
    def is_blanket(self) -> bool:
        return not self.pattern.strip("*")

    @property
    def field(self) -> str:
        return str(self.at[0]) if self.at else ""


Rules = tuple[HostRule, ...]
matches = cache(host_matches)


def is_stricter(action: str, other: str) -> bool:
    return ACTIONS.index(action) > ACTIONS.index(other)


def key_on(version: int, key: str) -> str:
    """What a version calls one of version 1's permissions."""
    return _RENAMED_IN_VERSION_2.get(key, key) if version == 2 else key


@cache
def meant_key(key: str, version: int) -> str | None:
    """The permission that a near miss stands for. Any other key may name an MCP or custom tool."""
    if "*" in key or "?" in key or key in OTHER_KEYS:
        return None
    plain = unicodedata.normalize("NFKC", key).strip().lower()
    meant = _OTHER_NAMES.get(plain) or misspelling(plain, (*KEYS, *OTHER_KEYS))
    meant = key_on(version, plain if plain in KEYS else meant or key)
    return None if meant == key else meant


def of_permission(permission: object, field: str = "permission") -> Rules:
    """The rules of a mapping, in order. Values that the host would reject are left out."""
    found = []
    keyed: dict[str, Any] = permission if isinstance(permission, dict) else {"*": permission}
    for key, value in keyed.items():
        if isinstance(value, dict):
            for pattern, action in value.items():
                text = f"{key}: {pattern}: {action}"
                found.append(HostRule(key, pattern, action, (field, key, pattern), text))
        else:
            found.append(HostRule(key, "*", value, (field, key), f"{key}: {value}"))
    return tuple(rule for rule in found if rule.action in ACTIONS)


def of_tools(switches: object) -> Rules:
    """The rules of the older `tools` mapping."""
    found = []
    for name, is_on in switches.items() if isinstance(switches, dict) else ():
        key = "edit" if name in ("write", "patch") else name
        text = f"{name}: {str(bool(is_on)).lower()}"
        found.append(HostRule(key, "*", ALLOW if is_on else DENY, ("tools", name), text))
    return tuple(found)


def of_list(permissions: object) -> Rules:
    """The rules of version 2's `permissions`. Items that it would reject are left out."""
    found = []
    for index, item in enumerate(permissions if isinstance(permissions, list) else ()):
        if not isinstance(item, dict):
            continue
        key, pattern, action = item.get("action"), item.get("resource", "*"), item.get("effect")
        if isinstance(key, str) and isinstance(pattern, str) and action in ACTIONS:
            text = f"{key}: {action}" if pattern == "*" else f"{key}: {pattern}: {action}"
            found.append(HostRule(key, pattern, action, ("permissions", index), text))
    return tuple(found)


def is_for_version_2(fields: Mapping[str, Any]) -> bool:
    """Whether version 2 reads the agent in its own format, and so ignores the older fields."""
    if "permissions" in fields:
        return isinstance(fields["permissions"], list)
    return any(key in fields for key in VERSION_2_FIELDS)


def on_version_1(*layers: Mapping[str, Any]) -> Rules:
    """Each layer is laid over the one before, as a file is over its entry in opencode.json.

    Within a layer, `permission` is laid over `tools`. A key always keeps its earliest place.
    """
    merged: dict[str, dict[str, HostRule]] = {}
    for layer in layers:
        for key, rules in _by_key(layer).items():
            both = [*merged.get(key, {}).values(), *rules.values()]
            are_mappings = all(len(rule.at) == 3 for rule in both)
            merged[key] = merged.get(key, {}) | rules if are_mappings else rules
    return tuple(rule for rules in merged.values() for rule in rules.values())


def _by_key(fields: Mapping[str, Any]) -> dict[str, dict[str, HostRule]]:
    switched = {rule.key: {"*": rule} for rule in of_tools(fields.get("tools"))}
    permitted: dict[str, dict[str, HostRule]] = {}
    for rule in of_permission(fields.get("permission")):
        permitted.setdefault(rule.key, {})[rule.pattern] = rule
    return switched | permitted


def on_version_2(*layers: Mapping[str, Any]) -> Rules:
    """Each layer's rules come after those of the one before."""
    found: list[HostRule] = []
    for layer in layers:
        if is_for_version_2(layer):
            found += of_list(layer.get("permissions"))
        else:
            found += translated(on_version_1(layer))
    return tuple(found)


@cache
def translated(rules: Rules) -> Rules:
    return tuple(rule._replace(key=_TRANSLATED.get(rule.key, rule.key)) for rule in rules)


def outcome(rules: Rules, key: str) -> tuple[str, list[HostRule]]:
    """The action for whatever no pattern matches, and the patterns that still have a say."""
    blankets: list[tuple[str, str]] = []
    patterned: list[HostRule] = []
    for rule in rules:
        if rule.is_blanket:
            blankets.append((rule.key, rule.action))
        if matches(rule.key, key):
            patterned = [] if rule.is_blanket else [*patterned, rule]
    return action_of(blankets, key), patterned


def is_denied(rules: Rules, key: str) -> bool:
    action, patterned = outcome(rules, key)
    return action == DENY and all(rule.action == DENY for rule in patterned)


def covers(pattern: str, other: str) -> bool:
    """Whether a wildcard pattern matches all that another does."""
    return pattern == other or (matches(pattern, other) and ("*" in pattern or "*" not in other))


def with_winners(rules: Rules) -> Iterator[tuple[HostRule, int | None]]:
    """Each rule, and the place of the last later rule that matches all that it does."""
    for index, rule in enumerate(rules):
        winner = None
        for later in range(index + 1, len(rules)):
            if covers(rules[later].key, rule.key) and covers(rules[later].pattern, rule.pattern):
                winner = later
        yield rule, winner
