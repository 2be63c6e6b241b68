"""The files that OpenCode gets."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from agentgen import documents
from agentgen.hosts import common
from agentgen.hosts.opencode import NAME, denies, pool
from agentgen.markers import marker
from agentgen.model.agent import Agent
from agentgen.model.output import Edit, Order, Output, Target
from agentgen.runtime.hosts.opencode import LOCK
from agentgen.texts import fill


def files(order: Order) -> Iterator[Output]:
    target = order.target
    yield from _guard(order)
    for agent in order.agents:
        yield _agent_file(target, agent)
    # A plugin adds the guide to the instructions, so AGENTS.md and opencode.json stay the user's.
    by_name = {agent.path: agent for agent in order.agents}
    guide = common.guide(by_name, order.guide, has_teams=False, has_pool=order.has_pool)
    yield Output(f"{target.folder}/plugins/agentgen-guide.md", guide)
    plugin = fill("templates", "opencode/guide.js.jinja")
    yield Output(f"{target.folder}/plugins/agentgen-guide.js", plugin)
    yield common.handoff_command(target)
    if order.has_pool:
        yield from pool.files(target)


def list_policies(agents: Sequence[Agent]) -> dict[str, str]:
    return {
        agent.path: common.format_policy(agent.grants, **_for_the_plugin(agent))
        for agent in filter(_is_limited, agents)
    }


def render_user_plugins(has_pool: bool) -> dict[str, list[Output]]:
    return {}


def edits(root: str, target: Target, agents: Sequence[Agent]) -> list[Edit]:
    return []


def _is_limited(agent: Agent) -> bool:
    return agent.grants.restricted or agent.grants.guarded


def _guard(order: Order) -> Iterator[Output]:
    """Each agent with any limit needs the plugin, since OpenCode cannot hold even a plain list."""
    if not any(map(_is_limited, order.agents)):
        return
    target = order.target
    folder = f"{target.folder}/plugins"
    text = fill(
        "templates",
        "opencode/guard.js.jinja",
        support=json.dumps(posixpath.relpath(target.support, folder)),
        notice=json.dumps(common.describe_missing_runtime(order.source)),
    )
    yield Output(f"{folder}/agentgen-guard.js", text)


def _for_the_plugin(agent: Agent) -> dict[str, Any]:
    """What the plugin knows of an agent without Python. Its common.js explains the fields."""
    return {
        "offered": denies.offered(agent.grants),
        "except": denies.exceptions(agent.grants),
        "guarded": agent.grants.guarded,
        "subagent": "mode" not in agent.hosts[NAME].fields,
    }


def _agent_file(target: Target, agent: Agent) -> Output:
    text = fill(
        "templates",
        "opencode/agent.md.jinja",
        marker=marker(agent.source),
        frontmatter=documents.dump(_frontmatter(target, agent)),
        limited=_is_limited(agent),
    )
    return Output(f"{target.folder}/agents/{agent.path}.md", text, agent.hosts[NAME].prompt)


def _frontmatter(target: Target, agent: Agent) -> dict[str, Any]:
    variant = agent.hosts[NAME]
    # Asked to run a mere subagent, OpenCode 1 runs its default agent instead, with every tool.
    mode = "all" if _is_limited(agent) else "subagent"
    fields: dict[str, Any] = {"description": agent.description, "mode": mode}
    if variant.model:
        fields["model"] = variant.model
    fields |= variant.fields
    # The host would merge a global agent's denies into a project's agent of the same name.
    lacks = () if target.scope == "global" else denies.keys(agent.grants)
    permission = dict.fromkeys(lacks, "deny") | fields.pop("permission", {})
    if _is_limited(agent):
        permission[LOCK] = "deny"
    if permission:
        fields["permission"] = permission
    return fields
