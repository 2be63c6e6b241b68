"""What an agent may do. The generator and the guard both answer that question from here."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

ALLOW, ASK, DENY = "allow", "ask", "deny"
ACTIONS = (ALLOW, ASK, DENY)  # From the loosest to the strictest.

ALL = "*"
READING = ("Read", "Grep", "Glob")
WRITING = ("Edit", "Write", "NotebookEdit")
SHELLS = ("Bash", "Monitor", "PowerShell")
# A read-only shell is denied these, whatever its rules grant.
PUSH_COMMANDS = ("git push", "git send-pack", "git http-push", "git lfs push", "git subtree push")


def strictest(*actions: str) -> str:
    return max(actions, key=ACTIONS.index)


def family(tool: str) -> tuple[str, ...]:
    """The tools that share their patterns with this one, itself included."""
    for group in (READING, WRITING, SHELLS):
        if tool in group:
            return group
    return (tool,)


class Rule(NamedTuple):
    """A tool, such as `Bash`, or some uses of it, such as `Bash(git diff *)`."""

    tool: str
    pattern: str | None = None

    def __str__(self) -> str:
        name = "all" if self.tool == ALL else self.tool
        return name if self.pattern is None else f"{name}({self.pattern})"

    @property
    def is_partial(self) -> bool:
        """Whether `*` completes a name, as in `mcp__db__drop*`. A host may not understand that."""
        is_whole = self.tool.endswith("__*") and self.tool.count("__") <= 2
        return self.tool.endswith("*") and self.tool != ALL and not is_whole

    def names(self, tool: str) -> bool:
        """Whether the rule's name stands for the tool. Either may be a whole MCP server."""
        if self.tool.endswith("*"):
            return tool.startswith(self.tool[:-1]) or self.tool == f"{tool}__*"
        is_its_server = self.tool.startswith("mcp__") and tool.startswith(f"{self.tool}__")
        return tool == self.tool or is_its_server

    def covers(self, tool: str) -> bool:
        """Whether the rule bears on the tool. A pattern bears on its tool's whole family."""
        if self.pattern is None:
            return self.names(tool)
        return tool in family(self.tool)


class Grants(NamedTuple):
    """`deny` wins, then a pattern beats a bare name, and then `ask` beats `tools`.

    A call that no rule matches is refused.
    """

    tools: tuple[Rule, ...]
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    shell: str = "writable"  # Or "read-only".

    def rules(self, action: str) -> tuple[Rule, ...]:
        return {ALLOW: self.tools, ASK: self.ask, DENY: self.deny}[action]

    def bare(self, action: str, tool: str) -> bool:
        """Whether a rule with no pattern gives the tool this action."""
        return any(rule.pattern is None and rule.names(tool) for rule in self.rules(action))

    def patterns(self, action: str, tool: str) -> list[tuple[str, str]]:
        """The tool name and the pattern of each rule that gives some uses this action."""
        rules = self.rules(action)
        return [(rule.tool, rule.pattern) for rule in rules if rule.pattern and rule.covers(tool)]

    def has_patterns(self, tool: str) -> bool:
        return any(self.patterns(action, tool) for action in ACTIONS)

    def denies(self, tool: str) -> bool:
        return self.bare(DENY, tool)

    def has(self, tool: str) -> bool:
        """Whether the agent is offered the tool, on whatever conditions."""
        return _has(self, tool)

    def otherwise(self, tool: str) -> str:
        """The action for a call that no pattern matches."""
        if not self.has(tool):
            return DENY
        if self.bare(ASK, tool):
            return ASK
        if not self.bare(ALLOW, tool):
            return DENY
        # With `Edit(src/**), Write`, the bare Write is held to src/ too.
        action = ALLOW
        for other, _ in self.patterns(ALLOW, tool):
            if not self.bare(ALLOW, other):
                action = strictest(action, ASK if self.bare(ASK, other) else DENY)
        return action

    def unconditional(self, tool: str) -> bool:
        """Whether the agent has the tool with no pattern, question or confinement."""
        if tool in SHELLS and self.shell == "read-only":
            return False
        if self.patterns(ASK, tool) or self.patterns(DENY, tool):
            return False
        return self.otherwise(tool) == ALLOW

    @property
    def everything(self) -> bool:
        """Whether the agent also has the tools that no rule names."""
        return Rule(ALL) in self.tools + self.ask and Rule(ALL) not in self.deny

    @property
    def names(self) -> tuple[str, ...]:
        """The tools that are granted by name and not denied outright, in the author's order."""
        named = dict.fromkeys(rule.tool for rule in self.tools + self.ask)
        return tuple(tool for tool in named if tool != ALL and not self.denies(tool))

    @property
    def limits(self) -> tuple[Rule, ...]:
        """The rules that take something away. A pattern does not, beside its tool's bare name."""
        narrow = [rule for rule in self.tools if rule.pattern and not self.bare(ALLOW, rule.tool)]
        return (*narrow, *self.ask, *self.deny)

    @property
    def restricted(self) -> bool:
        """Whether the rules give less than every tool."""
        return not self.everything or bool(self.limits)

    @property
    def confined(self) -> bool:
        """Whether the agent has a shell that must not write."""
        return self.shell == "read-only" and any(map(self.has, SHELLS))

    @property
    def read_restrictions(self) -> list[Rule]:
        """The `deny` and `ask` rules on reading paths. A read-only shell hides their matches."""
        return [rule for rule in self.deny + self.ask if rule.pattern and rule.tool in READING]

    @property
    def guarded(self) -> bool:
        """Whether a plain list of tools says too little, so that the guard has work to do."""
        return _is_guarded(self)


# Many agents have equal grants, and each is asked these questions often.
@cache
def _is_guarded(grants: Grants) -> bool:
    has_pattern = any(rule.pattern is not None for rule in grants.tools + grants.deny)
    denies_in_part = any(rule.is_partial for rule in grants.deny)
    return has_pattern or denies_in_part or bool(grants.ask) or grants.confined


@cache
def _has(grants: Grants, tool: str) -> bool:
    is_named = any(rule.names(tool) for rule in grants.tools + grants.ask)
    return is_named and not grants.denies(tool)
