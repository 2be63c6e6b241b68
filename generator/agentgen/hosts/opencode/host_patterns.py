"""From one of OpenCode's patterns to a definition's.

A restriction may come out wider than it was, and a grant narrower, but never the reverse.
"""

import re

from agentgen import patterns

_MAX_FORMS = 16
_JOINS_COMMANDS = r"\|\||&&|[|;&`]|[$<>]\(|\)|\n"


def translate(tool: str, pattern: str, restricts: bool) -> list[str] | None:
    """None if the pattern's wildcards have no equivalent."""
    # The host takes a comma as it stands, so a list never matched, and may only take away now.
    listed = patterns.listed(tool, pattern) if restricts else [pattern]
    found = []
    for each in listed or [pattern]:
        if tool == "Bash":
            forms = _restricted_commands(each) if restricts else _granted_commands(each)
        else:
            forms = [each] if tool == "Agent" else _paths(each, restricts)
        if forms is None:
            return None
        found += forms
    return found


def _granted_commands(pattern: str) -> list[str] | None:
    return None if "?" in pattern else [pattern]


def _restricted_commands(pattern: str) -> list[str]:
    """The guard judges each command and redirection alone, so a rule must name just one."""
    pattern = pattern.replace("?", "*")
    if patterns.problem("Bash", pattern) is None:
        return [pattern]
    pieces = [piece.strip() for piece in re.split(_JOINS_COMMANDS, pattern)]
    # Of `curl * | sh`, the last command does the harm. `* && *` names none, and needs no rule.
    named = [piece for piece in pieces if re.search(r"[\w>]", piece)]
    if not named:
        return []
    command, arrow, target = named[-1].rpartition(">")
    if arrow:
        return [f"> {target.strip() or '*'}"]
    command = re.sub(r"\$\{?\w+\}?|<", "*", target)
    if re.search(r"\.\*", command):
        # `.*` may be meant as in a regular expression or as in the shell. This covers both.
        command = command.replace(".*", "*")
    return [f"* {command}" if command.startswith("-") else command]


def _paths(pattern: str, restricts: bool) -> list[str] | None:
    """OpenCode's `*` spans folders and its patterns start at the root; ours are gitignore's."""
    pattern = re.sub(r"^\$HOME(?=/)", "~", pattern)
    first, *pieces = re.split(r"\*+", re.sub(r"([\[,|])", r"\\\1", pattern))
    forms = ["/" + first if first.startswith("/") else first]
    for index, after in enumerate(pieces):
        is_last = index == len(pieces) - 1
        stars = _stars(forms[0], after, is_last, restricts)
        forms = [form + star + after for form in forms for star in stars]
        if len(forms) > _MAX_FORMS:
            return None
    return list(map(_anchored, forms))


def _stars(before: str, after: str, is_last: bool, restricts: bool) -> list[str]:
    """What stands for one `*` between two texts."""
    starts_name = before == "" or before.endswith("/")
    if is_last and not after:
        return ["**" if starts_name else "*"]  # A pattern covers all that is below it.
    if after.startswith("/"):
        # The host's `**/x` misses an x at the root, which its author meant to restrict too.
        return ["**" if restricts and not before else "*/**"]
    return ["**/*"] if starts_name else ["*", "*/**/*"]


def _anchored(form: str) -> str:
    """In a definition, a pattern with no slash matches at any depth."""
    form = re.sub(r"(?<![^/])(\*\*/)+(?=\*\*(/|$))", "", form)
    if "/" not in form.rstrip("/"):
        return f"./{form}"
    return re.sub(r"^\*\*/(?=[^/]+$)", "", form)
