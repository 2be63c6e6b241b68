"""Which agents Claude Code has."""

from __future__ import annotations

import os
import re

from ...agents import agent_files, name_field, text_of
from ...errors import UserError
from . import FOLDER, PROGRAM, user_folder

AGENT_FOLDERS = ("agents",)
GENERAL = "general-purpose"
BUILT_IN = ("Explore", "Plan", GENERAL)


def declared_name(place: str, text: str) -> str | None:
    """The name that a file gives its agent. The file's own name plays no part."""
    return name_field(text)


def in_folder(folder: str) -> dict[str, str]:
    """The path of each agent in a .claude folder, by its name."""
    found = {}
    for below in agent_files(os.path.join(folder, "agents")):
        path = os.path.join(folder, "agents", below)
        if name := declared_name(below, text_of(path)):
            found[name] = path
    return found


def on_disk(project: str) -> dict[str, str]:
    """The path of each agent by its name. The project's agents hide the user's."""
    return in_folder(user_folder()) | in_folder(os.path.join(project, FOLDER))


def listed_in(refusal: str) -> list[str] | None:
    """Claude Code names its agents when it is asked for one that does not exist."""
    match = re.search(r"Available agents: (.*)", refusal)
    return match[1].strip().split(", ") if match else None


def ask_host(project: str, program: str = PROGRAM) -> list[str]:
    """The agents that the host itself loads. Raises UserError."""
    from ...probe import output_of  # The guard uses this module too, and must start fast.

    # No name can start with a colon, so the host lists its agents and exits before any request.
    _, printed = output_of([program, "-p", "list", "--agent", ":list"], project)
    listed = listed_in(printed)
    if listed is None:
        raise UserError(f"Claude Code did not list its agents: {printed[-600:]}")
    return listed
