"""The kinds of limit that a definition can set, and what to do where a host cannot hold one."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import Literal, NamedTuple

from agentgen.runtime.rules import ALL, SHELLS, Grants, Rule, family

Enforcer = Literal["host", "guard", "os"]


class Limit(Enum):
    TOOL_LIST = "a list of tools"
    EXCEPTIONS = "`deny` beside `tools: all`"
    ASK = "`ask`"
    COMMAND_PATTERNS = "a pattern on commands"
    PATH_PATTERNS = "a pattern on paths"
    AGENT_PATTERNS = "a pattern on agents"
    READ_ONLY_SHELL = "a read-only shell"


class Narrowed(NamedTuple):
    grants: Grants
    reasons: tuple[str, ...] = ()  # One for each thing that was taken away.


def limit_of(rule: Rule) -> Limit:
    """The kind of a rule that has a pattern."""
    if rule.tool in SHELLS:
        return Limit.COMMAND_PATTERNS
    if rule.tool == "Agent":
        return Limit.AGENT_PATTERNS
    return Limit.PATH_PATTERNS


def narrow(grants: Grants, enforced: Mapping[Limit, Enforcer], tools: Collection[str]) -> Narrowed:
    """Withhold each tool whose limit is not among `enforced`. `tools` are all that the host has."""
    if len(enforced) == len(Limit):
        return Narrowed(grants)
    withheld = []
    reasons = []
    for limit, rules in _limited(grants).items():
        if rules and limit not in enforced:
            withheld += rules
            names = ", ".join(dict.fromkeys(map(str, rules)))
            reasons.append(f"cannot enforce {limit.value}, so the agent goes without {names} there")
    grants = _without(grants, withheld)
    if grants.everything and grants.deny and Limit.EXCEPTIONS not in enforced:
        listed = [Rule(tool) for tool in sorted(tools) if grants.bare("allow", tool)]
        named = [rule for rule in grants.tools if rule.tool != ALL]
        grants = _without(grants._replace(tools=(*listed, *named)), [])
        reasons.append(f"cannot enforce {Limit.EXCEPTIONS.value}, so it gets no MCP tools unnamed")
    return Narrowed(grants, tuple(reasons))


def _limited(grants: Grants) -> dict[Limit, list[Rule]]:
    """For each kind of limit, the whole tools that depend on it."""
    found: dict[Limit, list[Rule]] = {limit: [] for limit in Limit}
    for rule in grants.limits:
        if rule.pattern is not None:
            found[limit_of(rule)] += [Rule(tool) for tool in family(rule.tool) if grants.has(tool)]
    for rule in grants.ask:
        if rule.pattern is not None:
            found[Limit.ASK] += [Rule(tool) for tool in family(rule.tool) if grants.has(tool)]
        else:
            found[Limit.ASK].append(rule)
    if grants.confined:
        found[Limit.READ_ONLY_SHELL] += [Rule(tool) for tool in SHELLS if grants.has(tool)]
    return found


def _without(grants: Grants, withheld: list[Rule]) -> Grants:
    """Deny these tools outright, and drop every grant that a denial leaves with no effect."""
    denying = grants._replace(deny=tuple(dict.fromkeys((*grants.deny, *withheld))))
    tools = tuple(rule for rule in grants.tools if not denying.denies(rule.tool))
    ask = tuple(rule for rule in grants.ask if not denying.denies(rule.tool))
    deny = tuple(rule for rule in denying.deny if not rule.pattern or denying.has(rule.tool))
    return Grants(tools, ask, deny, grants.shell)
