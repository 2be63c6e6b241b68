"""Which agents Copilot has."""

from __future__ import annotations

import os
import re

from ...agents import agent_files, name_field, text_of
from ...errors import UserError
from ...probe import output_of
from . import FOLDER, PROGRAM, TITLE, user_folder

SUFFIX = ".agent.md"
GENERAL = "general-purpose"
BUILT_IN = (GENERAL,)


def place_of(below: str) -> str:
    """A file's path from its agents' folder, without its ending. A plain .md loads too."""
    return below.removesuffix(".md").removesuffix(".agent")


def declared_name(place: str, text: str) -> str | None:
    return name_field(text) or place.replace("/", "--")


def in_folder(folder: str) -> dict[str, str]:
    """The path of each agent in a project's .github folder or the user's own, by its name."""
    found = {}
    for below in agent_files(os.path.join(folder, "agents")):
        path = os.path.join(folder, "agents", below)
        found[str(declared_name(place_of(below), text_of(path)))] = path
    return found


def on_disk(project: str) -> dict[str, str]:
    """The user's agents hide the project's."""
    return in_folder(os.path.join(project, FOLDER)) | in_folder(user_folder())


def has_twin(plugin: str, name: str | None) -> bool:
    """Whether the name stands for an agent in the plugin, and for none of the user's own."""
    is_there = f"{name}{SUFFIX}" in agent_files(os.path.join(plugin, "agents"))
    return is_there and name not in in_folder(user_folder())


def ask_host(project: str, program: str = PROGRAM) -> list[str]:
    """The agents that the host itself loads, without its own. Raises UserError."""
    # No name can start with a colon, so the host lists its agents and exits before any request.
    _, printed = output_of([program, "--prompt", "list", "--agent", ":list"], project)
    match = re.search(r"No such agent: :list, available:(.*)", printed)
    if match is None:
        raise UserError(f"{TITLE} did not list its agents: {printed[-600:]}")
    return [name for name in match[1].strip().split(", ") if name]
