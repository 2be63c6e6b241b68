"""Importing a limit that its host ignored, such as `allowed-tools` or `readonly: true`."""

import re
from typing import Any

from agentgen.hosts.tool_lists import enforceable, intended_tool, written_rules
from agentgen.model.adoption import Adoption
from agentgen.permissions import close_side_doors, common
from agentgen.runtime.rules import ACTIONS, ALL, ALLOW, ASK, DENY, READING, WRITING, Grants, Rule

_DENYING = re.compile(r"disallow|den[yi]|block|forbid|exclud")
_EVERYTHING = Grants((Rule(ALL),))
_ONLY_READING = Grants(tuple(map(Rule, READING)))
_DENIED_BY_SWITCH = {"readonly": (*WRITING, "Bash", "Agent"), "sandbox": ("Bash",)}


class _Unclear(Exception):
    """Nobody can tell which tools the author meant."""


def honour(adoption: Adoption, key: str, fate: str) -> None:
    """Narrow the agent to what the field was meant to allow. `fate` says what it did before."""
    try:
        limit = _meant(adoption, key, re.sub(r"[-_ ]", "", key.lower()))
        adoption.note(f"{fate}; from now on it limits the agent", key)
    except _Unclear:
        limit = _ONLY_READING
        why = "its meaning is unclear; the agent can only read until you list its `tools`"
        adoption.lose_field(key, why)
    adoption.grants = common(adoption.grants, close_side_doors(limit))


def _meant(adoption: Adoption, key: str, word: str) -> Grants:
    value = adoption.original.fields[key]
    if value in (None, False, {}):
        return _EVERYTHING
    if word in _DENIED_BY_SWITCH:
        return _EVERYTHING._replace(deny=tuple(map(Rule, _DENIED_BY_SWITCH[word])))
    if word.startswith("restrict"):  # These may be the tools that it has, or those that it lacks.
        raise _Unclear
    action = DENY if _DENYING.search(word) else ALLOW
    lists = _lists(value, ASK if word == ASK else action)
    rules = {each: _rules(adoption, key, lists.get(each, []), each) for each in ACTIONS}
    granted = rules[ALLOW] if ALLOW in lists else _EVERYTHING.tools
    return Grants(granted, rules[ASK], rules[DENY])


def _lists(value: object, action: str) -> dict[str, Any]:
    """The tools for each action, from a list, `{deny: [...]}`, or `{edit: deny, read: true}`."""
    if not isinstance(value, dict):
        return {action: value}
    if set(value) <= set(ACTIONS):
        return value
    lists: dict[str, list[str]] = {}
    for name, setting in value.items():
        if setting is True:
            setting = action
        elif setting is False and action == ALLOW:
            setting = DENY
        if setting not in ACTIONS:
            raise _Unclear
        lists.setdefault(setting, []).extend(["Edit", "Write"] if name == "edit" else [name])
    return lists


def _rules(adoption: Adoption, key: str, value: object, action: str) -> tuple[Rule, ...]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise _Unclear
    found: list[Rule] = []
    for written in written_rules(items):
        tool = intended_tool(written.tool)
        if tool is None and action != ALLOW:
            raise _Unclear
        if tool is None:
            adoption.lose(f"{written} in `{key}`, since no tool has that name", key)
            continue
        rules, why_not = enforceable(written._replace(tool=tool))
        if why_not:
            adoption.lose(f"all of {tool}, since {written} cannot be enforced: {why_not}", key)
            rules = [] if action == ALLOW else [Rule(tool)]
        found += rules
    return tuple(found)
