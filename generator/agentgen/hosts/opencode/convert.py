"""From OpenCode's rules to Grants that allow nothing more."""

import re
from functools import cache
from typing import NamedTuple

from agentgen import patterns, tools
from agentgen.hosts.opencode import host_patterns
from agentgen.hosts.opencode.denies import KEYS
from agentgen.hosts.opencode.last_match import (
    OTHER_KEYS,
    HostRule,
    Rules,
    is_stricter,
    key_on,
    matches,
    meant_key,
    outcome,
)
from agentgen.permissions import close_side_doors, without_idle_denials
from agentgen.runtime.rules import ALL, ALLOW, ASK, DENY, Grants, Rule, strictest

TAKES_PATTERNS = {"bash": "Bash", "read": "Read", "edit": "Edit", "task": "Agent"}
# Version 2's own tools, which a definition can have only as part of `tools: all`.
_UNNAMED = re.compile(r"execute|browser|opencode_.*")
# Names that no rule would spell out, to learn what the rules do with all other tools.
_SOME_OTHER_TOOLS = ("server_tool", "sometool")


class Converted(NamedTuple):
    grants: Grants
    losses: tuple[str, ...]  # Where the Grants are narrower than the rules.


@cache
def convert(rules: Rules, version: int = 1) -> Converted:
    converter = _Converter(rules, version)
    for key in KEYS:
        converter.add_permission(key)
    own_keys = {"*", *OTHER_KEYS, *(key_on(version, key) for key in KEYS)}
    for rule in rules:
        if rule.key not in own_keys and not meant_key(rule.key, version):
            converter.add_other_tool(rule)
    return Converted(converter.grants(), tuple(converter.losses))


class _Converter:
    def __init__(self, rules: Rules, version: int) -> None:
        self.rules, self.version = rules, version
        self.by_action: dict[str, list[Rule]] = {ALLOW: [], ASK: [], DENY: []}
        self.losses: list[str] = []
        # `tools: all` cannot say "only these commands", nor deny a tool that has no name here.
        self.needs_a_list = False

    def add_permission(self, key: str) -> None:
        action, patterned = outcome(self.rules, key_on(self.version, key))
        limited = self._patterns(key, action, patterned)
        if limited is None or {action, *dict(limited)} == {DENY}:
            self.by_action[DENY] += map(Rule, KEYS[key])
            return
        for its_action, rule in limited:
            self.by_action[its_action].append(rule)
        if action == DENY:
            self.needs_a_list = True
        else:
            self.by_action[action] += map(Rule, ["TodoWrite"] if key == "todowrite" else KEYS[key])

    def _patterns(
        self, key: str, otherwise: str, patterned: list[HostRule]
    ) -> list[tuple[str, Rule]] | None:
        """Each action and rule. None if a restriction has no equivalent, so the tool must go."""
        found: list[tuple[str, Rule]] = []
        for index, rule in enumerate(patterned):
            ours, why_not = _equivalents(key, rule, otherwise)
            if ours:
                found += [(rule.action, each) for each in ours]
                self._note_lost_exception(rule, patterned[:index])
            elif why_not and any(is_stricter(rule.action, a) for a in (otherwise, *dict(found))):
                name = key_on(self.version, key)
                self.losses.append(f"all of `{name}`, since {rule} cannot be enforced: {why_not}")
                return None
            elif why_not and rule.action != otherwise:
                self.losses.append(f"{rule}, since {why_not}")
        return found

    def _note_lost_exception(self, rule: HostRule, earlier: list[HostRule]) -> None:
        for other in reversed(earlier):
            if is_stricter(other.action, rule.action) and matches(other.pattern, rule.pattern):
                self.losses.append(f"{rule} no longer makes an exception to {other}")
                return

    def add_other_tool(self, rule: HostRule) -> None:
        """Add a rule for an MCP tool, a custom tool or one of version 2's own."""
        tool = mcp_name(rule.key)
        if tool is None and rule.action != ALLOW:
            self.needs_a_list = True
            return
        tool = tool or rule.key
        if tool in tools.KNOWN or _UNNAMED.fullmatch(tool) or not re.fullmatch(r"[\w.-]+\*?", tool):
            return
        action, patterned = outcome(self.rules, rule.key)
        self.by_action[strictest(action, *(each.action for each in patterned))].append(Rule(tool))

    def grants(self) -> Grants:
        granted, asked, denied = (tuple(dict.fromkeys(rules)) for rules in self.by_action.values())
        others = {outcome(self.rules, name)[0] for name in _SOME_OTHER_TOOLS}
        if others == {ALLOW} and not self.needs_a_list:
            # Beside `all`, a granted pattern matters only as an exception to `ask`.
            exceptions = [rule for rule in granted if rule.pattern and asked]
            return close_side_doors(Grants((Rule(ALL), *exceptions), asked, denied))
        if others != {DENY}:
            self.losses.append("MCP and custom tools; add those that it needs to `tools`")
        return without_idle_denials(Grants(granted, asked, denied))


def _equivalents(key: str, rule: HostRule, otherwise: str) -> tuple[list[Rule], str | None]:
    """Our rules for one of the host's, or why there are none. Some rules need none."""
    tool = TAKES_PATTERNS.get(key)
    if tool is None:
        return [], f"a definition has no patterns for `{key}`"
    # Where all else is denied, an `ask` grants something.
    restricts = rule.action == DENY or (rule.action == ASK and otherwise != DENY)
    forms = host_patterns.translate(tool, rule.pattern, restricts)
    if forms is None:
        return [], "its wildcards have no equivalent"
    for form in forms:
        why_not = patterns.problem(tool, form)
        if why_not:
            return [], why_not
    return [Rule(tool, form) for form in forms], None


def mcp_name(key: str) -> str | None:
    """What a definition calls an MCP tool. The first underscore ends the server's name."""
    if key == "*_*":
        return "mcp__*"
    match = re.fullmatch(r"([a-zA-Z\d-]+)(?:_?\*|_([\w-]+\*?))", key)
    if match is None or _UNNAMED.fullmatch(key):
        return None
    if match[2]:
        return f"mcp__{match[1]}__{match[2]}"
    return f"mcp__{match[1]}" if "_" in key else f"mcp__{key}"
