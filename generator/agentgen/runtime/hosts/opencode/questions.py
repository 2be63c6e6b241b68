"""Whether OpenCode will really ask the user about a call. A plugin cannot ask by itself.

Version 2 lets the plugin turn any of its permission checks into a question, so there it is enough
that the call has one. Version 1 asks only where the agent's `permission` block says so.
"""

from __future__ import annotations

import os
import re

from ...guard.request import Json
from ...guard.shell import assigned_name, parse
from ...guard.words import Unclear
from ...rules import ALLOW
from . import tools
from .permission import Rules, action_of, rules_for

# The host does not check these commands against its rules.
_UNCHECKED = {
    *("cd", "chdir", "popd", "pushd", "push-location", "set-location", "[", "[["),
    *("declare", "export", "local", "readonly", "typeset", "unset", "unsetenv"),
}


def host_will_ask(call: Json, subjects: list[str]) -> bool:
    name = call["tool"]
    key = tools.key_of(name)
    if not (key in tools.KEYS or name in tools.RESOURCE_TOOLS or name.startswith("mcp__")):
        return False  # A custom tool has no permission check.
    if call["version"] == 2:
        return key != "bash" or any(map(_checked_commands, subjects))
    rules = rules_for(tools.key_of(call["hostTool"]), call["permission"])
    return any(action_of(rules, text) != ALLOW for text in _checked_texts(call, subjects, rules))


def _checked_texts(call: Json, subjects: list[str], rules: Rules) -> list[str]:
    """What version 1 is sure to match against the rules."""
    key = tools.key_of(call["tool"])
    if key == "bash":
        return [text for line in subjects for text in _checked_lines(line, rules)]
    if call["tool"] in tools.PATCHES:  # The host does not check where a file is moved to.
        patch = re.sub(r"(?m)^\s*\*\*\* Move to:.*", "", call["arguments"]["patchText"])
        subjects = tools.subjects(call["tool"], {"patchText": patch}, version=1)
    if key in ("read", "edit"):
        paths = [os.path.abspath(os.path.join(call["directory"], path)) for path in subjects]
        return [tools.relative(path, call["worktree"]) for path in paths]
    return subjects if key == "task" else ["*"]


def _checked_lines(line: str, rules: Rules) -> list[str]:
    """The host may match a command together with its redirections, so both forms must ask."""
    commands = _checked_commands(line)
    if "<" in line or ">" in line:
        return [text for text in commands if action_of(rules, f"{text} >x") != ALLOW]
    return commands


def _checked_commands(line: str) -> list[str]:
    """The commands of a line that the host's own parser is sure to find and check."""
    try:
        commands = parse(line)
    except Unclear:
        return []
    found = []
    for command in commands:
        words = [word for word in command.words if not assigned_name(word)]
        if words and words[0] not in _UNCHECKED and not command.writes and not command.is_obscure:
            found.append(command.text)
    return found
