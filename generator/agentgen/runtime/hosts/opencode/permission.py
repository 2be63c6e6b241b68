"""Works out an agent's `permission` block on OpenCode 1, from its policy and the user's config.

That version lets an agent's rules beat the user's, and has no hook through which to ask. So the
block is built at start-up to give, for every call, the stricter of the two. It decides when the
user is asked; the guard itself refuses the rest.
"""

from __future__ import annotations

import os
import re
from fnmatch import fnmatch
from typing import Any

from ...guard import commands, globs, paths
from ...guard.policy import Policy
from ...rules import ACTIONS, ALL, ALLOW, ASK, DENY, READING, WRITING, Grants, Rule, strictest
from . import LOCK, tools

Block = dict[str, Any]
Rules = list[tuple[str, str]]  # Patterns and actions. The last that matches wins.

# The host's own rules. The tests compare them with the real ones.
DEFAULTS: Block = {
    "*": ALLOW,
    "doom_loop": ASK,
    "question": DENY,
    "read": {"*": ALLOW, "*.env": ASK, "*.env.*": ASK, "*.env.example": ALLOW},
}
# Under these keys the host takes one action. With patterns there, its screen does not start.
_WITHOUT_PATTERNS = ("todowrite", "question", "webfetch", "websearch")
# A subagent has these tools only if one of its rules names them.
_ONLY_IF_NAMED = ("task", "todowrite")


def host_matches(pattern: str, text: str) -> bool:
    """Like `fnmatch`, the host ignores letter case on Windows alone."""
    forms = globs.spellings(pattern.replace("\\", "/").replace("[", "[[]"))
    return any(fnmatch(text.replace("\\", "/"), form) for form in forms)


def rules_for(key: str, *blocks: Block) -> Rules:
    found: Rules = []
    for block in blocks:
        for key_pattern, value in block.items():
            if host_matches(key_pattern, key):
                found += [("*", value)] if isinstance(value, str) else value.items()
    return found


def action_of(rules: Rules, text: str) -> str:
    for pattern, action in reversed(rules):
        if host_matches(pattern, text):
            return action
    return ALLOW


def block(policy: Policy, merged: Block, config: Block) -> Block:
    """`merged` is the agent's block as the host loaded it, with any of the user's rules for it."""
    own = {key: value for key, value in merged.items() if key != LOCK}
    users = (DEFAULTS, config["permission"], own)
    added: Block = dict(_stricter(_mcp_rules(policy.grants, config["servers"]), _by_key(users)))
    for key in tools.KEYS:
        value = _value(policy, key, rules_for(key, *users), config["worktree"])
        if value:
            added[key] = value
    # Ours must come last, and a key that is merely assigned to would keep its earlier place.
    return {key: value for key, value in own.items() if key not in added} | added


def _value(policy: Policy, key: str, users: Rules, worktree: str) -> str | dict[str, str] | None:
    """What the block says under a tool's key. With None, the user's rules alone decide."""
    granted = tools.granted(policy.grants, key)
    if not granted:
        return DENY
    asks = _asks(policy, key, granted, worktree)
    must_be_named = key in _ONLY_IF_NAMED and not policy.grants.bare(ALLOW, ALL)
    if asks == [("*", ALLOW)] and not must_be_named:
        return None
    rules = _stricter(asks, users)
    return _one_action(key, rules) if key in _WITHOUT_PATTERNS else dict(rules)


def _one_action(key: str, rules: Rules) -> str:
    """One action that is never looser than the rules."""
    if key in ("todowrite", "question"):  # The host matches their calls as "*".
        return action_of(rules, "*")
    actions: list[str] = []
    for pattern, action in rules:
        actions = [action] if pattern == "*" else [*actions, action]
    return strictest(*actions)


def _by_key(blocks: tuple[Block, ...]) -> Rules:
    """Each key with what it says of an MCP call, which the host matches as "*"."""
    found = []
    for block in blocks:
        for key, value in block.items():
            rules = rules_for("*", {"*": value})
            found += [(key, action) for pattern, action in rules if host_matches(pattern, "*")]
    return found


def _stricter(ours: Rules, theirs: Rules) -> Rules:
    """Rules that give each text that ours match the stricter of its two actions."""
    result: dict[str, str] = {}
    for our_pattern, our_action in ours:
        for their_pattern, their_action in theirs:
            for pattern in _both(our_pattern, their_pattern):
                result.pop(pattern, None)
                result[pattern] = strictest(our_action, their_action)
    return list(result.items())


def _both(ours: str, theirs: str) -> list[str]:
    """Patterns for the texts that both patterns match."""
    if ours == "*":
        return [theirs]
    if theirs == "*":
        return [ours]
    theirs = re.sub(r"^(~(?=/|$)|\$HOME)", lambda _: os.path.expanduser("~"), theirs)
    found = []
    for our_form in globs.spellings(ours):
        for their_form in globs.spellings(theirs.replace("\\", "/")):
            found += globs.intersection(our_form, their_form)
    # A second star keeps the host from reading the end as optional once more.
    return [f"{pattern}*" if pattern.endswith(" *") else pattern for pattern in found]


def _mcp_rules(grants: Grants, servers: list[str]) -> Rules:
    """Rules whose patterns are permission keys. A denied server's instructions are left out too."""
    found = []
    # Shorter names come first, since `git_*` also matches `git_hub_*`.
    for server in sorted(map(tools.sanitized, servers), key=len):
        prefix = f"mcp__{server}__"
        found.append((f"{server}_*", DENY))
        for action in ACTIONS:
            for rule in grants.rules(action):
                if Rule(rule.tool).names(prefix):
                    found.append((f"{server}_*", action))
                elif rule.tool.startswith(prefix):
                    found.append((f"{server}_{rule.tool.removeprefix(prefix)}", action))
    return found


def _asks(policy: Policy, key: str, granted: list[str], worktree: str) -> Rules:
    """When the host should ask, as nearly as its patterns can say. The guard checks each call."""
    grants = policy.grants
    if key in tools.SEARCHES:  # The host matches these on what is searched for, not where.
        return [("*", ASK if grants.bare(ASK, granted[0]) else ALLOW)]
    asks_by_default = any(grants.otherwise(tool) == ASK for tool in granted)
    found = [("*", ASK if asks_by_default else ALLOW)]
    for action in (ALLOW, ASK) if asks_by_default else (ASK,):
        for tool, pattern in grants.patterns(action, granted[0]):
            forms = _host_patterns(Rule(tool, pattern), action, policy.root, worktree)
            found += [(form, action) for form in forms]
    return found


def _host_patterns(rule: Rule, action: str, root: str, worktree: str) -> list[str]:
    pattern = rule.pattern or "*"
    if rule.tool in (*READING, *WRITING):
        return _path_patterns(pattern, root, worktree)
    if rule.tool != "Bash":
        return [pattern, f"*/{pattern}"]
    if action == ALLOW:
        return [commands.normal(pattern)]
    return list(commands.restricted_forms(pattern))


def _path_patterns(pattern: str, root: str, worktree: str) -> list[str]:
    """The host matches a path from the work tree, and its `*` spans folders."""
    anchor, parts = paths.split(pattern)
    start = anchor or root
    while parts and "*" not in parts[0]:
        start = os.path.join(start, parts.pop(0))
    forms = [tools.relative(os.path.abspath(paths.native(start)), worktree)]
    for part in parts:
        if part == "**":
            forms += [f"{form}/*" for form in forms]
        else:
            forms = [f"{form}/{part}" for form in forms]
    return list(dict.fromkeys(text for form in forms for text in _with_contents(form)))


def _with_contents(form: str) -> list[str]:
    """Patterns for a path and for all that is in it. The host has no `[abc]`."""
    text = "*" if form == "." else re.sub(r"\[.+?\]", "?", form.removeprefix("./"))
    return [text] if text.endswith("*") else [text, f"{text}/*"]
