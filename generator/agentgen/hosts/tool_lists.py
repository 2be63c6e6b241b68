"""Lists of tools in hand-written agents, such as `tools: Read, Bash(git diff *)`."""

from functools import cache

from agentgen import patterns, tools
from agentgen.permissions import parse_rule, words_of
from agentgen.runtime.rules import Rule
from agentgen.runtime.text import nearest

_OTHER_NAMES = {
    "shell": "Bash",
    "task": "Agent",
    "subagent": "Agent",
    "patch": "Edit",
    "list": "Glob",
}


def written_rules(value: object) -> tuple[Rule, ...]:
    """The rules in a string or a list, patterns and unknown names included."""
    items = value if isinstance(value, list) else [value]
    return _parse(tuple(item for item in items if isinstance(item, str)))


@cache
def _parse(texts: tuple[str, ...]) -> tuple[Rule, ...]:
    rules = []
    for word in words_of(texts):
        try:
            # Only definitions know `all`.
            rules += [Rule(word)] if word == "all" else parse_rule(word)
        except ValueError:
            rules.append(Rule(word))
    return tuple(rules)


def intended_tool(name: str) -> str | None:
    """The tool that a name stands for, even if it is misspelt or outdated."""
    if tools.is_known(name):
        return name
    meant = tools.OLD.get(name) or _OTHER_NAMES.get(name.lower())
    return meant or nearest(name, sorted(tools.KNOWN))


def enforceable(rule: Rule) -> tuple[list[Rule], str | None]:
    """One rule for each pattern that the rule lists, or none and the reason."""
    if rule.pattern is None:
        return [rule], None
    listed = patterns.listed(rule.tool, rule.pattern) or [rule.pattern]
    for pattern in listed:
        why_not = patterns.problem(rule.tool, pattern)
        if why_not:
            return [], why_not
    return [Rule(rule.tool, pattern) for pattern in listed], None
