"""Finds the policy of the agent that a hook's event is about."""

from __future__ import annotations

import json
import os

from ...agents import IN_PLUGIN, text_of
from ...errors import UserError
from ...guard import policy, repository
from ...guard.request import Json
from ...names import PLUGIN, SUPPORT
from . import FOLDER, NAME, agents, hooks, user_folder


def find_policy(event: Json, plugin_support: str, started_in: str) -> policy.Policy | None:
    """Return None if the agent is not guarded, or is another hook's to guard. Raises UserError."""
    name = _role(event)
    if name.startswith(IN_PLUGIN):
        if not plugin_support:
            return None
        name = name.removeprefix(IN_PLUGIN)
        if not os.path.exists(f"{plugin_support}/{policy.FILE}"):
            raise UserError(f"{plugin_support}/{policy.FILE} is missing; reinstall the plugin")
        return policy.find(plugin_support, NAME, name, started_in)
    if not name:
        return None
    orphan = None  # A policy with no agent beside it, which may be a stale copy.
    for host_directory, support in _list_agent_locations(started_in, name):
        try:
            found = policy.find(support, NAME, name, started_in)
        except UserError:
            found = None  # The agent's file tells whether it needs the damaged policies.
        if found and os.path.exists(f"{host_directory}/agents/{name}.md"):
            return found
        orphan = orphan or found
        path = agents.in_folder(host_directory).get(name)
        if path:  # This agent hides any of the same name further up.
            is_guarded = hooks.SCRIPT_SUFFIX in text_of(path).partition("\n---")[0]
            return policy.load(support, NAME, name, started_in) if is_guarded else orphan
    return orphan


def _role(event: Json) -> str:
    """A teammate's `agent_type` is its own name. The host notes its role in a file."""
    agent_type: str = event.get("agent_type") or ""
    agent_id = event.get("agent_id") or ""
    if not agent_id.startswith(f"a{agent_type}-"):
        return agent_type
    session = event["transcript_path"].removesuffix(".jsonl")
    try:
        with open(f"{session}/subagents/agent-{agent_id}.meta.json", "rb") as file:
            role: str = json.loads(file.read()).get("customAgentType", "")
    except (OSError, ValueError) as error:
        if not os.environ.get("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"):
            return agent_type
        raise UserError(f"the role of the teammate {agent_type} is unknown: {error}") from None
    return role


def _list_agent_locations(started_in: str, name: str) -> list[tuple[str, str]]:
    """Return each directory that the host loads agents from, nearest first, with its policies'."""
    home = os.path.realpath(os.path.expanduser("~"))
    locations = []
    for directory in repository.ancestors(os.path.realpath(started_in)):
        location = _get_project_location(directory)
        # The home directory has the user's own agents, unless it is the project of this one.
        if directory != home or policy.find(location[1], NAME, name, started_in):
            locations.append(location)
        if directory == home or repository.is_top(directory):
            break
    locations.append((user_folder(), os.path.join(user_folder(), PLUGIN)))
    top = repository.work_tree(started_in)
    main_checkout = repository.get_main_checkout(top)
    if main_checkout != top:
        # A linked worktree without agents gets those of the main checkout, before the user's own.
        index = len(locations) if os.path.isdir(f"{top}/{FOLDER}/agents") else -1
        locations.insert(index, _get_project_location(main_checkout))
    return locations


def _get_project_location(project: str) -> tuple[str, str]:
    return os.path.join(project, FOLDER), os.path.join(project, SUPPORT)
