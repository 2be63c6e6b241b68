"""The rules that the author of an OpenCode agent meant, where the host reads something looser.

Each step here only takes away from what the rules spell out.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from agentgen.hosts.opencode import last_match
from agentgen.hosts.opencode.last_match import HostRule, Rules, is_stricter, meant_key
from agentgen.hosts.opencode.rule_checks import is_switched_on_then_narrowed
from agentgen.model.adoption import Adoption
from agentgen.runtime.rules import ALLOW, ASK, DENY

_READING = {"read", "grep", "glob", "list"}


def older_rules(adoption: Adoption, layers: list[Mapping[str, Any]], stray: Rules) -> Rules:
    """From `tools` and `permission`, and the `stray` rules under keys that the host ignores."""
    written: Rules = ()
    for layer in layers:
        written += last_match.of_tools(layer.get("tools"))
        written += last_match.of_permission(layer.get("permission"))
    closing = _closing_a_list(adoption, [rule for rule in written if rule.field == "tools"])
    ignored = _as_meant(stray, 1)
    rules = closing + ignored + _misspelt_first(adoption, written, 1)
    return _uncancelled(adoption, _asking_beyond_lists(adoption, rules, 1))


def newer_rules(adoption: Adoption, layers: list[Mapping[str, Any]]) -> Rules:
    """From version 2's `permissions`."""
    written: Rules = ()
    for layer in layers:
        written += last_match.of_list(layer.get("permissions"))
    rules = _misspelt_first(adoption, written, 2)
    return _uncancelled(adoption, _asking_beyond_lists(adoption, rules, 2))


def _closing_a_list(adoption: Adoption, switches: list[HostRule]) -> Rules:
    """`tools: {read: true}` is meant as the whole list, although the host leaves the rest on.

    `{write: false, bash: true}` is not, nor is a mapping that only switches MCP tools on.
    """
    on = {_renamed(rule, 1).key for rule in switches if rule.action == ALLOW}
    only_grants = all(rule.action == ALLOW for rule in switches)
    is_list = on & _READING or (only_grants and on & {"edit", "bash", "webfetch", "task"})
    if not is_list or "*" in on:
        return ()
    message = "OpenCode left the tools that `tools` does not list on; from now on they are off"
    adoption.note(message, "tools")
    closing = [HostRule("*", "*", DENY, ("tools",), "tools")]
    if "edit" in on:  # No file can be edited without being read.
        closing.append(HostRule("read", "*", ALLOW, ("tools",), "read: true"))
    return tuple(closing)


def _asking_beyond_lists(adoption: Adoption, rules: Rules, version: int) -> Rules:
    """`edit: {"*.md": allow}` says nothing of other files, and the host allows those too.

    Its author expected them to be refused or asked about, or the rule would have no point.
    """
    for key in (last_match.key_on(version, name) for name in ("bash", "edit", "task")):
        written = [r for r in rules if r.field != "tools" and last_match.matches(r.key, key)]
        if last_match.outcome(rules, key)[0] == ALLOW and _is_open_list(written):
            first = written[0]
            at = rules.index(first)
            rules = (*rules[:at], HostRule(key, "*", ASK, first.at, f"{key}: ask"), *rules[at:])
            message = f"OpenCode allowed `{key}` beyond the listed patterns; from now on it asks"
            adoption.note(message, first.field)
    return rules


def _is_open_list(rules: list[HostRule]) -> bool:
    """Whether there is no catch-all, and some `allow` is no exception to a restriction."""
    if any(rule.is_blanket for rule in rules):
        return False
    restricted = [rule.pattern for rule in rules if rule.action != ALLOW]
    allowed = [rule.pattern for rule in rules if rule.action == ALLOW]
    return any(not any(last_match.matches(r, each) for r in restricted) for each in allowed)


def _renamed(rule: HostRule, version: int) -> HostRule:
    return rule._replace(key=meant_key(rule.key, version) or rule.key)


def _misspelt_first(adoption: Adoption, rules: Rules, version: int) -> Rules:
    """Give misspelt keys their real names. Placed first, they cannot loosen another rule."""
    misspelt = [rule for rule in rules if meant_key(rule.key, version)]
    for rule in misspelt:
        if rule.action != ALLOW:
            meant = meant_key(rule.key, version)
            adoption.note(f"rules for `{rule.key}` now hold as rules for `{meant}`", rule.field)
    others = [rule for rule in rules if rule not in misspelt]
    return (*_as_meant(misspelt, version), *others)


def _as_meant(ignored: Iterable[HostRule], version: int) -> Rules:
    """The host never applied these, so a catch-all among them can be taken for the default."""
    renamed = [_renamed(rule, version) for rule in ignored]
    return tuple(sorted(renamed, key=lambda rule: (rule.key != "*", not rule.is_blanket)))


def _uncancelled(adoption: Adoption, rules: Rules) -> Rules:
    """Move each restriction that a later rule cancels to just behind that rule."""
    places: list[list[HostRule]] = [[] for _ in rules]
    overruled: dict[HostRule, list[HostRule]] = {}
    for index, (rule, place) in enumerate(last_match.with_winners(rules)):
        if place is None:
            places[index].insert(0, rule)
            continue
        winner = rules[place]
        if is_stricter(rule.action, winner.action):
            places[place].append(rule)
            _explain_move(adoption, rule, winner)
            continue
        if rule.action != winner.action and not is_switched_on_then_narrowed(rule, winner):
            overruled.setdefault(winner, []).append(rule)
        if places[place] and not _is_same_scope(rule, winner):
            # This was an exception to a rule that has moved. It gets no more than its winner.
            places[place].append(rule._replace(action=winner.action))
    for winner, looser in overruled.items():
        listed = ", ".join(map(str, looser))
        message = f"{listed}, which the later {winner} overruled; grant what is meant"
        adoption.lose(message, winner.field)
    return tuple(chain.from_iterable(places))


def _is_same_scope(rule: HostRule, other: HostRule) -> bool:
    return rule.key == other.key and rule.pattern == other.pattern


def _explain_move(adoption: Adoption, rule: HostRule, winner: HostRule) -> None:
    if winner.field == "tools" and rule.field != "tools":
        return  # The tool is switched on, and narrowed elsewhere.
    if _is_same_scope(rule, winner):
        message = f"{winner}, since {rule} contradicts it; grant it if it is meant"
        adoption.lose(message, winner.field)
    else:
        adoption.note(f"the later {winner} cancelled {rule}; from now on it holds", rule.field)
