"""Commands that lint-staged and lefthook give the staged files, even those that the tool skips."""

import re
from collections.abc import Iterator

from agentgen.findings import Finding
from agentgen.tooling.site import Site

_CONFIGS = r"package\.json|\.lintstagedrc.*|lint-staged\.config\..*|\.?lefthook\.ya?ml"
# The commands that fail on a file that they skip, by the option that prevents it.
_FAILING = {
    "--no-warn-ignored": r"\beslint [^\n\"']*--max-warnings[^\n\"']*",
    "--no-errors-on-unmatched": r"\bbiome (?:check|ci|format|lint)\b[^\n\"']*",
}


def warnings(places: list[Site]) -> Iterator[Finding]:
    for site in places:
        yield from _warnings_at(site)


def _warnings_at(site: Site) -> Iterator[Finding]:
    for name in site.find(_CONFIGS):
        commands = _commands(name, site.peek(name))
        for option, pattern in _FAILING.items():
            failing = [found for found in re.findall(pattern, commands) if option not in found]
            if failing:
                message = (
                    f"`{failing[0]}` can stop a commit of agentgen's files, since it is given "
                    f"files that it skips; add {option} to it"
                )
                yield Finding(site.path(name), 1, "tool-settings", message)


def _commands(name: str, text: str) -> str:
    """The part of a file that holds commands for staged files."""
    if name == "package.json":
        return "".join(re.findall(r'"lint-staged"\s*:\s*\{(?:"[^"]*"|[^"}])*', text))
    if "lefthook" in name:
        return "\n".join(line for line in text.splitlines() if "_files}" in line)
    return text
