"""From OpenCode's rules to Grants that allow nothing less, which `audit` and `validate` describe.

A limit that Grants cannot express is left out, so that none is claimed which does not hold.
"""

import re
from functools import cache

from agentgen.hosts.opencode.convert import TAKES_PATTERNS, mcp_name
from agentgen.hosts.opencode.denies import KEYS
from agentgen.hosts.opencode.last_match import (
    OTHER_KEYS,
    HostRule,
    Rules,
    is_denied,
    key_on,
    meant_key,
    outcome,
)
from agentgen.runtime.rules import ACTIONS, DENY, Grants, Rule

Decided = list[tuple[str, Rule]]  # Each rule with its action.


@cache
def applied(rules: Rules, version: int) -> Grants:
    decided = _mcp(rules)
    for key in KEYS:
        decided += _permission(rules, key, version)
    tools, ask, deny = (
        tuple(dict.fromkeys(rule for action, rule in decided if action == wanted))
        for wanted in ACTIONS
    )
    return Grants(tools, ask, deny)


def _permission(rules: Rules, key: str, version: int) -> Decided:
    otherwise, patterned = outcome(rules, key_on(version, key))
    loosest = _at_most(rules, key_on(version, key))
    # The host's grep returns what a pattern on `read` hides.
    can_grep = key == "read" and not is_denied(rules, "grep")
    if key not in TAKES_PATTERNS or can_grep or loosest == DENY:
        otherwise, patterned = loosest, []
    decided = [(otherwise, Rule(tool)) for tool in KEYS[key] if otherwise != DENY]
    for index, rule in enumerate(patterned):
        later = [r.action for r in patterned[index:] if _may_overlap(r.pattern, rule.pattern)]
        decided.append((_loosest(*later), Rule(TAKES_PATTERNS[key], rule.pattern)))
    return decided


def _mcp(rules: Rules) -> Decided:
    others = _at_most(rules, "server_tool")
    named = [rule for rule in rules if _is_for_a_server(rule)]
    decided = []
    for index, rule in enumerate(named):
        later = [_at_most(rules, r.key) for r in named[index:] if _may_overlap(r.key, rule.key)]
        action = _loosest(*later)
        if action != others:
            decided.append((action, Rule(str(mcp_name(rule.key)))))
    if others != DENY:
        # A question about all servers would cover those that are allowed by name too.
        decided.append((_loosest(others, *dict(decided)), Rule("mcp__*")))
    return decided


def _is_for_a_server(rule: HostRule) -> bool:
    is_hosts_own = rule.key in OTHER_KEYS or meant_key(rule.key, 1)
    return not is_hosts_own and mcp_name(rule.key) not in (None, "mcp__*")


def _at_most(rules: Rules, key: str) -> str:
    otherwise, patterned = outcome(rules, key)
    return _loosest(otherwise, *(rule.action for rule in patterned))


def _loosest(*actions: str) -> str:
    return min(actions, key=ACTIONS.index)


def _may_overlap(first: str, second: str) -> bool:
    """Whether some text could match both patterns, judged by what stands before a wildcard."""
    starts = [re.split(r" ?[*?]", pattern)[0] for pattern in (first, second)]
    return max(starts, key=len).startswith(min(starts, key=len))
