"""Which of OpenCode's tools an agent gets. https://opencode.ai/docs/permissions/

An agent's file holds denies alone, since its `allow` or `ask` would beat the user's own `deny`.
Denies cannot say "only these tools". So the file denies everything, and the guard's plugin removes
that rule and holds the agent to the lists that are worked out here.
"""

from functools import cache

from agentgen.runtime.hosts.opencode import tools
from agentgen.runtime.rules import ALL, ALLOW, ASK, Grants
from agentgen.tools import is_mcp

KEYS = tools.KEYS
# No definition can name these, and each gets round some limit: they run code, make worktrees,
# schedule commands, open files in a browser or write images.
_HOSTS_OWN = ("opencode_*", "browser_*", "experimental_*")


@cache
def keys(grants: Grants) -> tuple[str, ...]:
    """The permissions that the agent lacks. These hold with the plugin too."""
    return tuple(key for key in KEYS if not tools.granted(grants, key))


@cache
def offered(grants: Grants) -> tuple[str, ...]:
    """The agent's tools on either version. A name that ends in `*` stands for many."""
    names = [name for name, has in _built_in(grants).items() if has]
    if grants.everything:
        # The host cannot ask about a custom tool.
        names.append("*" if grants.bare(ALLOW, ALL) and not grants.bare(ASK, ALL) else "mcp__*")
    else:
        names += [tools.sanitized(name) for name in grants.names if is_mcp(name)]
    return tuple(names)


@cache
def exceptions(grants: Grants) -> tuple[str, ...]:
    """The tools that the wider names of `offered` do not stand for."""
    names = [tools.sanitized(rule.tool) for rule in grants.deny if is_mcp(rule.tool)]
    if "*" in offered(grants):
        names += [name for name, has in _built_in(grants).items() if not has]
        names += _HOSTS_OWN
    return tuple(names)


def _built_in(grants: Grants) -> dict[str, bool]:
    """Whether the agent has each tool that a definition can name."""
    found = {name: tools.key_of(name) not in keys(grants) for name in (*KEYS, *tools.ALIASES)}
    return found | {name: grants.has(tool) for name, tool in tools.RESOURCE_TOOLS.items()}
