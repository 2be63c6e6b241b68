"""Reading rules as people write them, completing them, and combining two sets of them."""

import re
from collections.abc import Iterable
from functools import cache

from agentgen import tools
from agentgen.runtime.rules import ALL, ALLOW, ASK, DENY, Grants, Rule, family, strictest

_RULE = re.compile(r"([^\s(),]+)(?:\((.*)\))?", re.DOTALL)


def default_shell(grants: Grants) -> str:
    return "writable" if grants.has("Edit") or grants.has("Write") else "read-only"


@cache
def close_side_doors(grants: Grants) -> Grants:
    """Under `tools: all`, denying Bash also denies Monitor, unless that is granted by name."""
    doors = [Rule(door) for door in implied_denials(grants) if grants.has(door)]
    return grants._replace(deny=(*grants.deny, *doors))


def implied_denials(grants: Grants) -> list[str]:
    """The tools that would undo a denial, and that the agent is not granted by name."""
    found = []
    for door, fronts in tools.SIDE_DOORS.items():
        if door not in grants.names and all(map(grants.denies, fronts)):
            found.append(door)
    return found


def split_rules(text: str) -> list[str]:
    """Split at the commas and spaces that stand outside parentheses."""
    words, depth, start = [], 0, 0
    for mark in re.finditer(r"[()]|[,\s]+", text):
        if mark[0] == "(":
            depth += 1
        elif mark[0] == ")":
            depth -= 1
        elif depth <= 0:
            words.append(text[start : mark.start()])
            start = mark.end()
    words.append(text[start:])
    return [word for word in words if word]


def parse_rule(word: str) -> list[Rule]:
    """Raises ValueError. One word can hold several rules, as `Agent(qa, reviewer)` does."""
    match = _RULE.fullmatch(word)
    if match is None or word.count("(") != word.count(")"):
        raise ValueError(f'cannot read "{word}"; write a rule as Tool or Tool(pattern)')
    tool, pattern = tools.ALIASES.get(match[1], match[1]), match[2]
    if pattern is None or pattern.strip() == "*":
        return [Rule(tool)]
    if tool == "Agent":
        return [Rule(tool, name.strip()) for name in pattern.split(",")]
    return [Rule(tool, pattern.strip())]


def words_of(value: str | Iterable[str]) -> list[str]:
    """The rules of a comma string or a list, still unparsed."""
    items = [value] if isinstance(value, str) else value
    return [word for item in items for word in split_rules(item)]


@cache
def common(first: Grants, second: Grants) -> Grants:
    """Rules that allow only what both allow. Two different patterns have nothing in common."""
    found: dict[str, list[Rule]] = {ALLOW: [], ASK: [], DENY: [*first.deny, *second.deny]}
    for mine, theirs in ((first, second), (second, first)):
        for rule in mine.tools:
            action = strictest(_action_for(rule, mine), _action_for(rule, theirs))
            if action != DENY:
                found[action].append(rule)
        for rule in mine.ask:
            if _action_for(rule, theirs) != DENY:
                found[ASK].append(rule)
            elif rule.pattern:
                found[DENY].append(rule)
    granted, asked, denied = (tuple(dict.fromkeys(rules)) for rules in found.values())
    return without_idle_denials(Grants(granted, asked, denied))


def _action_for(rule: Rule, grants: Grants) -> str:
    """What the grants do with all that the rule stands for, apart from their own exceptions."""
    if rule.pattern is None or not grants.has(rule.tool):
        return grants.otherwise(rule.tool)
    if rule in grants.ask:
        return ASK
    if rule in grants.tools:
        return ALLOW
    # A pattern also decides for the other tools of its family.
    return strictest(*map(grants.otherwise, filter(grants.has, family(rule.tool))))


def without_idle_denials(grants: Grants) -> Grants:
    """Leave out each denial of a tool that is not granted in the first place."""
    granted = grants.tools + grants.ask
    if Rule(ALL) in granted:
        return grants
    needed = []
    for denial in grants.deny:
        if any(denial.covers(rule.tool) or rule.names(denial.tool) for rule in granted):
            needed.append(denial)
    return grants._replace(deny=tuple(needed))
