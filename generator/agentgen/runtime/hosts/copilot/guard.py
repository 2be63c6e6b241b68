"""Sends a call that starts an agent to the agent's guarded twin, if it has one.

The twin's own hooks hold it to its limits; see guard/guest/. Where this does not run, the call
reaches the plain agent, which lacks every tool that needs the guard.
"""

from __future__ import annotations

import os

from ...guard import repository
from ...guard.guest.calls import GUARDED
from ...guard.request import Json, serve
from . import FOLDER
from .agents import has_twin, in_folder


def main(step: str, arguments: list[str]) -> int:
    """The hook runs in the plugin's folder."""
    return serve(_route)


def _route(event: Json) -> Json:
    given = event["tool_input"]
    name = given["agent_type"]
    if not has_twin(".", name) or _is_hidden(name, event["cwd"]):
        return {}
    return {"modifiedArgs": {**given, "agent_type": GUARDED + name}}


def _is_hidden(name: str, cwd: str) -> bool:
    """Whether a project further down, in which the host was started, has an agent of this name."""
    project = os.path.realpath("../..")
    for folder in repository.ancestors(os.path.realpath(cwd)):
        if folder == project:
            break
        if any(name in in_folder(f"{folder}/{own}") for own in (FOLDER, ".claude")):
            return True
    return False
