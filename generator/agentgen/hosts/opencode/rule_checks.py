"""What is wrong with the permission rules of a hand-written OpenCode agent."""

from collections.abc import Iterator
from functools import cache

from agentgen.files import KeyPath
from agentgen.hosts.opencode.denies import KEYS
from agentgen.hosts.opencode.last_match import (
    ONLY_IN_VERSION_1,
    HostRule,
    Rules,
    covers,
    is_denied,
    is_stricter,
    key_on,
    matches,
    meant_key,
    outcome,
    translated,
    with_winners,
)
from agentgen.runtime.rules import ALLOW, DENY, strictest

Problem = tuple[str, str, KeyPath]  # A finding's code, message and place.


@cache
def problems(
    rules: Rules, switches: Rules, users: Rules, version: int, is_subagent: bool
) -> tuple[Problem, ...]:
    """`switches` are the agent's `tools` as written, and `users` the rules in opencode.json."""
    replaced = tuple(rule for rule in switches if rule not in rules)
    return (
        *_unknown_keys(rules, version),
        *_cancelled(replaced + rules),
        *_half_a_list(rules, switches),
        *_overrides(rules, users, version),
        *_ways_round(rules, version, is_subagent),
    )


@cache
def looser_on(version: int, first: Rules, second: Rules) -> tuple[str, ...]:
    """The permissions that one version limits less, given the rules as 1 and 2 read them."""
    found = []
    for key in KEYS:
        limits = {1: _limits(first, key), 2: _limits(second, key_on(2, key))}
        action, exceptions = limits.pop(version)
        [(other_action, other_exceptions)] = limits.values()
        lacks_limit = any(is_stricter(a, action) for _, a in other_exceptions - exceptions)
        has_more = any(is_stricter(other_action, a) for _, a in exceptions - other_exceptions)
        is_looser = is_stricter(other_action, action) or lacks_limit or has_more
        if is_looser and key not in ONLY_IN_VERSION_1:
            found.append(key_on(version, key))
    return tuple(found)


def _limits(rules: Rules, key: str) -> tuple[str, set[tuple[str, str]]]:
    action, patterned = outcome(rules, key)
    return action, {(rule.pattern, rule.action) for rule in patterned}


def _unknown_keys(rules: Rules, version: int) -> Iterator[Problem]:
    for rule in {rule.key: rule for rule in rules}.values():
        meant = meant_key(rule.key, version)
        if meant is None:
            continue
        message = f"{_who_ignores(rule, version)} has no permission `{rule.key}`"
        wanted = strictest(*(other.action for other in rules if other.key == rule.key))
        if is_stricter(wanted, outcome(rules, meant)[0]):
            yield "lost-denial", f"{message}, so this limits nothing; write `{meant}`", rule.at[:2]
        else:
            yield "ignored-value", f"{message}, and ignores this; it reads `{meant}`", rule.at[:2]


def _who_ignores(rule: HostRule, version: int) -> str:
    if version == 2:
        return "OpenCode 2"
    [on_version_2] = translated((rule,))
    return "OpenCode" if meant_key(on_version_2.key, 2) else "OpenCode 1"


def _cancelled(rules: Rules) -> Iterator[Problem]:
    for rule, place in with_winners(rules):
        if place is None or rules[place].action == rule.action:
            continue
        winner = rules[place]
        if is_switched_on_then_narrowed(rule, winner):
            continue
        if winner.field == rule.field == "tools" and winner.key == rule.key:
            why, fix = "OpenCode has one switch for edit, write and patch", "make them agree"
        else:
            why, fix = "in OpenCode the last match wins", "put the broader rule first"
        code = "cancelled-denial" if is_stricter(rule.action, winner.action) else "cancelled-rule"
        yield code, f"{rule} does nothing, since {why}, and that is {winner}; {fix}", rule.at


def is_switched_on_then_narrowed(rule: HostRule, winner: HostRule) -> bool:
    """That is how `tools` and `permission` are meant to combine."""
    return rule.field == "tools" and rule.action == ALLOW and winner.field == "permission"


def _half_a_list(rules: Rules, switches: Rules) -> Iterator[Problem]:
    unlisted = [key for key in ("edit", "bash") if not any(matches(r.key, key) for r in rules)]
    listed = {rule.key for rule in switches if rule.action == ALLOW}
    if unlisted and listed & {"read", "grep", "glob", "edit", "bash"}:
        only_grants = all(rule.action == ALLOW for rule in switches)
        code = "ignored-restriction" if only_grants else "weak-limit"
        message = f"OpenCode leaves unlisted tools on, so the agent has {' and '.join(unlisted)}"
        yield code, f"{message}; deny them under `permission`, or list them as true", ("tools",)


def _overrides(rules: Rules, users: Rules, version: int) -> Iterator[Problem]:
    beaten = list(_beaten(rules, users, version))
    for ours, theirs in beaten:
        code = "overrides-user" if theirs.action == DENY else "weak-limit"
        message = f"{ours} beats {theirs} in opencode.json; remove it, or repeat that rule after it"
        yield code, message, ours.at
    allowing = [rule for rule in rules if rule.action == ALLOW]
    if allowing and not beaten:
        message = (
            "an agent's `allow` also beats a user's own `deny` and `ask`, and the prompt for .env "
            "files; `agentgen import` rewrites such rules as denies"
        )
        yield "may-override-user", message, allowing[0].at


def _beaten(rules: Rules, users: Rules, version: int) -> Iterator[tuple[HostRule, HostRule]]:
    """Each rule of the agent's that loosens one of the user's, and that rule."""
    for key in (key_on(version, key) for key in KEYS):
        for theirs in _in_force(users, key):
            over = [r for r in rules if covers(r.key, key) and covers(r.pattern, theirs.pattern)]
            if over and is_stricter(theirs.action, over[-1].action):
                yield over[-1], theirs


def _in_force(rules: Rules, key: str) -> list[HostRule]:
    blankets = [rule for rule in rules if rule.is_blanket and covers(rule.key, key)]
    return blankets[-1:] + outcome(rules, key)[1]


def _ways_round(rules: Rules, version: int, is_subagent: bool) -> Iterator[Problem]:
    task = key_on(version, "task")
    if is_denied(rules, "edit") and not is_subagent and not is_denied(rules, task):
        message = f"the agent can still edit through `{task}`, whose agents have their own rules"
        yield "host-advice", f"{message}; deny `{task}`", rules[-1].at[:1]
    hidden = [rule for rule in outcome(rules, "read")[1] if rule.action == DENY]
    if hidden and not is_denied(rules, "grep"):
        message = f"grep still returns what {hidden[0]} hides; `agentgen import` closes that"
        yield "host-advice", message, hidden[0].at
