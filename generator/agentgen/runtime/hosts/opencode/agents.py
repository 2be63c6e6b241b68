"""Which agents OpenCode has."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from ...agents import agent_files, name_field, resolve, text_of
from ...errors import UserError
from ...probe import output_of
from . import FOLDER, PROGRAM, user_folders
from .tools import key_of

AGENT_FOLDERS = ("agents", "agent")
CONFIG_FILES = ("opencode.json", "opencode.jsonc")
# The keys of a config file that hold agents: in version 1's format, and in version 2's.
SECTIONS = ("agent", "agents")
GENERAL = "general"
BUILT_IN = ("build", "plan", GENERAL, "explore")

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_HEADING = re.compile(r"^(\S.*) \((primary|subagent|all)\)\s+(?=\[)", re.MULTILINE)


class Listed(NamedTuple):
    mode: str
    rules: list[dict[str, str]]  # Each has "permission", "pattern" and "action".


def declared_name(place: str, text: str) -> str | None:
    """The name that a file gives its agent. `place` is its path, such as "team/x"."""
    return name_field(text) or place


def resolve_agent(name: str | None, known: Collection[str]) -> str:
    """Return the host's name for a task's agent: its own, or that of the bundled role."""
    return resolve(name, known) or name if name else GENERAL


def plain_json(text: str) -> str:
    """A config file without its comments and trailing commas. Each line keeps its number."""
    text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    return _LAST_COMMA.sub(lambda match: match[1] or "", text)


def config_files(folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in CONFIG_FILES]
    return [path for path in paths if os.path.isfile(path)]


def on_disk(project: str) -> dict[str, str]:
    """The path of each agent by its name: a Markdown file, or else a config file."""
    found: dict[str, str] = {}
    folders = [*user_folders(), os.path.join(project, FOLDER)]
    for folder in [project, *folders]:
        for path in config_files(folder):
            found.update(dict.fromkeys(_agents_in_config(path), path))
    for folder in folders:
        for agents in (os.path.join(folder, name) for name in AGENT_FOLDERS):
            for below in agent_files(agents):
                path = os.path.join(agents, below)
                found[declared_name(below.removesuffix(".md"), text_of(path)) or below] = path
    return found


def _agents_in_config(path: str) -> dict[str, Any]:
    try:
        config = json.loads(plain_json(text_of(path)))
        return {name: agent for key in SECTIONS for name, agent in config.get(key, {}).items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return {}  # The host would not start, which `agentgen validate` explains.


def version(project: str, program: str = PROGRAM) -> int:
    """1 or 2. Both install the same command."""
    _, printed = output_of([program, "--version"], project)
    major = re.search(r"(\d+)\.\d+\.\d+", printed)
    return 2 if major and int(major[1]) >= 2 else 1


def ask_host(project: str, program: str = PROGRAM) -> dict[str, Listed]:
    """The agents that the host itself loads, with their rules. Raises UserError."""
    is_2 = version(project, program) == 2
    # Without --standalone, version 2 would start a service that stays.
    words = ["api", "--standalone", "GET", "/api/agent"] if is_2 else ["agent", "list"]
    code, printed = output_of([program, *words], project)
    answer = re.search(r'^\{"location".*', printed, re.MULTILINE)
    if code or (is_2 and not answer):
        raise UserError(f"OpenCode did not list its agents: {printed[-600:]}")
    if answer:
        return listed_by_2(json.loads(answer[0])["data"])
    decode = json.JSONDecoder().raw_decode
    return {
        heading[1]: Listed(heading[2], decode(printed, heading.end())[0])
        for heading in _HEADING.finditer(printed)
    }


def listed_by_2(agents: list[dict[str, Any]]) -> dict[str, Listed]:
    """Version 2's list of agents, in the words of version 1."""
    found = {}
    for agent in agents:
        rules = [
            {"permission": key_of(r["action"]), "pattern": r["resource"], "action": r["effect"]}
            for r in agent["permissions"]
        ]
        found[agent["id"]] = Listed(agent["mode"], rules)
    return found
